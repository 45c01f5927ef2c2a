#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "interpose/gomp/abi.h"
#include "interpose/gomp/devices.h"
#include "interpose/session.h"
#include "plugins/virtual_devices.h"
#include "shadow/range_set.h"

namespace mapsan::gomp {

bool has_kernels(const LoadedModule& module);

// The libgomp in this process. Without a device it runs kernels on the host and ignores maps; every
// device number then stands for a discrete device of its own, which only the shadow has, unless the
// options ask for virtual devices.
class GompRuntime final : public HookedRuntime {
 public:
  // Null if none is loaded, if mapsan does not understand its version or the program's, or if the process has another
  // runtime. The first call starts the session.
  static GompRuntime* get();
  // Null unless its devices are virtual. It starts no session in a process that does not offload.
  static GompRuntime* if_virtual();
  // Before the program runs, unless it is likely to have a GPU.
  static void start_if_virtual();
  // For a call of the program's: 0 unless the devices are virtual.
  static int virtual_device_count();

  [[nodiscard]] std::string name() const override;
  std::string device_kind() override;
  [[nodiscard]] Environment environment() const override;
  int host_device() override;
  bool offloads() override { return true; }
  void switch_off_pool() override {}
  DeviceAddress device_address(int device, HostAddress host) override;
  bool maps_in_place(int device) override;
  void drop_mapping(int device, HostAddress host) override;
  bool read(int device, DeviceAddress address, std::span<std::byte> into) override;
  [[nodiscard]] Session& session() const override { return *session_; }
  const Site* site_at(std::uintptr_t pc) override { return site_at(pc, Language::openmp); }
  const Site* site_at(std::uintptr_t pc, Language language, DirectiveNotes notes = {});
  bool interpret(ApiCall& call) override;
  std::optional<std::uintptr_t> answer(const ApiCall& call) override;
  int number_for_runtime(int device) override;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] bool simulated() const { return devices_.empty() && virtual_count_ == 0; }
  [[nodiscard]] bool has_real_devices() const { return !devices_.empty(); }
  [[nodiscard]] VirtualDevices* virtual_devices() const { return virtual_.get(); }
  [[nodiscard]] bool is_virtual(int device) const { return device >= 0 && device < virtual_count_; }
  int resolve_device(int device);
  // Null for the host, for a virtual device, and in a simulation.
  [[nodiscard]] const Device* device_at(int number) const;
  // The host's number if there is no such device.
  int number_of(DeviceType type, int ordinal);
  // Whether it is in a declare directive. False with a real device.
  bool is_declared(HostRange variable);
  // The descriptors of the allocatable arrays among those variables, if the debug information shows them.
  std::vector<HostRange> declared_allocatables();
  const Name* name_of_declared(const Item& array);
  bool has_code(const Device& device, const void* kernel);

  // Runs a call of dlclose, and forgets the declare-target variables that it has taken away.
  static int close_library(int (*close)(void*), void* handle);

  // Registration comes before libgomp may be asked anything, so these only take note.
  static void register_image(unsigned version, const Table& table, const void* data);
  static void unregister_image(const Table& table);

 private:
  explicit GompRuntime(void* handle);
  void start();
  void start_virtual_devices();
  void require_shared_memory();
  void lacks_variable_table(const LoadedModule& module);
  void read_plugins_list(const LoadedModule& module, HostRange list);
  void follow_images();
  void examine_new_modules();
  void note_concurrent_loops(const Site& site);
  void read_variable_tables();
  void add_globals(std::span<const Variable> variables, const void* library);

  int version_;
  const Traits& traits_;
  int (*default_device_)() = nullptr;
  void* (*mapped_pointer_)(const void*, int) = nullptr;
  void (*begin_region_)(int, std::size_t, void**, std::size_t*, std::uint16_t*) = nullptr;
  void (*end_region_)() = nullptr;
  std::vector<Device> devices_;
  int virtual_count_ = 0;
  std::unique_ptr<VirtualDevices> virtual_;
  std::atomic<bool> answers_are_compiled_in_ = false;
  Session* session_ = nullptr;

  // The rest is guarded by the lock `gomp_tables`.
  boost::unordered_flat_map<std::uintptr_t, Site*> site_at_;
  std::deque<Site> sites_;
  std::deque<Name> names_;
  RangeSet<HostSide> globals_;
  std::vector<HostRange> allocatables_;
  // Those that have the size of a descriptor, and have not been looked up yet.
  std::vector<HostRange> unexamined_globals_;
  std::set<const Table*> followed_images_;
  // With their sizes.
  std::map<std::uintptr_t, std::size_t> read_modules_;
  std::uint64_t modules_read_ = 0;
  std::uint64_t modules_examined_ = 0;
  // Some module has the table of a GCC that can offload.
  bool has_tables_ = false;
  // For DO CONCURRENT.
  std::set<std::string> searched_files_;
  bool has_concurrent_loops_ = false;
};

}  // namespace mapsan::gomp
