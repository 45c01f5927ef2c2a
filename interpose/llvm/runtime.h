#pragma once

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "interpose/llvm/abi.h"
#include "interpose/llvm/dialect.h"
#include "interpose/llvm/strings.h"
#include "interpose/next.h"
#include "interpose/session.h"
#include "process/modules.h"

namespace mapsan::llvm {

// The libomptarget in this process.
class LlvmRuntime final : public HookedRuntime {
 public:
  // Null if none is loaded, or the process has another runtime. The first call that finds one starts the session.
  static LlvmRuntime* get();

  [[nodiscard]] std::string name() const override;
  std::string device_kind() override;
  [[nodiscard]] Environment environment() const override;
  int host_device() override;
  bool offloads() override;
  void switch_off_pool() override;
  DeviceAddress device_address(int device, HostAddress host) override;
  bool maps_in_place(int device) override;
  bool read(int device, DeviceAddress address, std::span<std::byte> into) override;
  [[nodiscard]] Session& session() const override { return *session_; }
  const Site* site_at(std::uintptr_t pc) override { return site_at(pc, nullptr); }
  const Site* site_at(std::uintptr_t pc, const char* source);
  bool interpret(ApiCall& call) override {
    return !lacks_device() || interpret_without_device(call);
  }
  // The program has code for a device that this machine does not have.
  bool lacks_device() { return host_device() == kSimulatedDevices; }

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  Strings& strings() { return strings_; }
  [[nodiscard]] int resolve_device(std::int64_t device) const;

  // The runtime lives while it has users: registered libraries, and callers of __tgt_rtl_init.
  void add_user();
  void drop_user();
  void before_registering(const Descriptor& descriptor);
  void register_library(const Descriptor& descriptor);
  void before_unregistering();
  void unregister_library(const Descriptor& descriptor);
  void register_requirements(std::int64_t flags);
  // libomp's routine that allocates an ordinary task.
  [[nodiscard]] void* task_allocator() const { return task_allocator_; }

 private:
  LlvmRuntime(const LoadedModule& module, void* handle);
  void start();
  [[nodiscard]] bool is_disabled() const;

  const Dialect dialect_;
  int (*count_devices_)();
  int (*default_device_)();
  int (*offload_policy_)();
  void* (*mapped_pointer_)(const void*, int);
  int (*copy_)(void*, const void*, std::size_t, std::size_t, std::size_t, int, int);
  void (*enter_data_)(const Ident*, std::int64_t, std::int32_t, void**, void**, std::int64_t*,
                      std::int64_t*, const char**, Mapper*);
  Session* session_ = nullptr;
  void* task_allocator_ = nullptr;
  Strings strings_;
  std::set<std::string_view> device_kinds_;
  std::atomic<int> host_device_ = -1;
  std::atomic<int> users_ = 0;
};

}  // namespace mapsan::llvm
