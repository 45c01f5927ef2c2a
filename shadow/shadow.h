#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "shadow/counting.h"

namespace mapsan {

// A declare-target variable. `library` identifies the registration that brought it.
struct Global {
  HostRange range;
  const Name* name = nullptr;
  const void* library = nullptr;
};

// A question for the runtime: where on the device is this mapping, if it is there at all?
struct Probe {
  Mapping* mapping = nullptr;
  std::uint32_t stamp = 0;
  HostAddress host;
  DeviceAddress answer;
};
using Probes = absl::InlinedVector<Probe, 4>;

// The runtime's mapping tables, as they must be after the events seen so far. Not thread-safe.
//
// A construct is applied before it is forwarded and settled after it returns. Others may be applied
// in between, and the runtime may take them in another order; where that can matter, the mapping is
// in doubt, and probes bring it back in step.
class Shadow {
 public:
  explicit Shadow(const Environment& environment) : environment_(environment) {}

  // For a kernel this is the entering half, and `leave_kernel` the other.
  void apply(Plan& plan);
  void leave_kernel(Plan& plan);
  [[nodiscard]] Probes probes(const Plan& plan) const;
  // Kernels use globals without naming them in any item. These probes are for `locate` alone.
  void probe_globals(int device, Probes& probes) const;
  // Takes in the device addresses early, while the construct is still running.
  void locate(const Plan& plan, std::span<const Probe> answered);
  void settle(Plan& plan, std::span<const Probe> answered);

  void require_unified_shared_memory() { environment_.unified_shared_memory = true; }
  // The runtime has turned out to have no device.
  void simulate() { environment_.simulated = true; }
  void add_global(const Global& global);
  void drop_unloaded_globals(const void* library);
  [[nodiscard]] std::span<const Global> globals() const { return globals_; }
  [[nodiscard]] bool is_global(HostAddress address) const;
  // Whether the variable changes places with its device copy while a kernel runs.
  [[nodiscard]] bool is_exchanged(HostAddress address) const {
    return environment_.is_virtual && is_global(address);
  }
  // The runtime maps globals on a device when it first needs them.
  void load_globals(int device);

  // The runtime has shut down. Only what unfinished constructs still use stays.
  void reset(const Environment& environment);

  // Both return whether the runtime accepts the call.
  bool associate(int device, HostRange host, DeviceAddress address, const Site* site);
  bool disassociate(int device, HostAddress host);
  // Removes a mapping that no construct is using, whatever its count.
  void drop(Mapping& mapping);
  // The mapping that omp_target_is_present finds.
  [[nodiscard]] const Mapping* holder(int device, HostAddress address) const;

  // Something has changed the tables unseen, so the absence of a mapping proves nothing any more.
  void allow_unseen_mappings() { doubt_.add(Doubt::Reason::unseen_mappings); }
  [[nodiscard]] bool knows_all_mappings() const { return !doubt_.about_counts(); }
  // The same for some storage only. Every step on that storage is in doubt.
  void allow_unseen_mappings(HostRange range);
  [[nodiscard]] bool may_have_unseen_mapping(HostRange range) const;
  // The runtime's table differs from the shadow's here, or may. The mappings that the storage has on
  // the device, and all that it gets later, are in doubt for good.
  void distrust(int device, HostRange range);

  [[nodiscard]] const Environment& environment() const { return environment_; }
  [[nodiscard]] const Traits& traits() const { return *environment_.traits; }
  [[nodiscard]] const MappingTable& table(int device) const;
  [[nodiscard]] std::vector<int> devices() const;
  [[nodiscard]] std::uint64_t next_serial() const { return next_serial_; }

 private:
  struct Device {
    MappingTable table;
    std::size_t globals_loaded = 0;
  };

  Device& device_at(int number);
  void enter(MappingTable& table, Plan& plan) const;
  void exit(MappingTable& table, Plan& plan) const;
  void note_races(const MappingTable& table, Plan& plan);
  static void resynchronise(MappingTable& table, const Probe& probe);

  Environment environment_;
  absl::btree_map<int, std::unique_ptr<Device>> devices_;
  std::vector<Global> globals_;
  absl::btree_map<HostAddress, std::size_t> unseen_;
  MappingTable no_mappings_;
  std::uint64_t next_serial_ = 1;
  // Constructs that have been applied and not yet settled.
  std::size_t unfinished_ = 0;
  Doubt doubt_;
};

}  // namespace mapsan
