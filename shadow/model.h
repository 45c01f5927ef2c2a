#pragma once

#include <optional>
#include <vector>

#include "shadow/access.h"
#include "shadow/allocations.h"
#include "shadow/copy_ledger.h"
#include "shadow/driver_event.h"
#include "shadow/dropped_arrays.h"
#include "shadow/markers.h"
#include "shadow/operations.h"
#include "shadow/release_log.h"
#include "shadow/shadow.h"
#include "shadow/stale_host_data.h"
#include "shadow/unmapped_copies.h"

namespace mapsan {

struct UnsetLoad {
  Access access;
  Mapped mapped;
  HostAddress address;
  // The serial number that the next mapping would have had.
  std::uint64_t next_serial;
};

// All that mapsan knows of a process's offloading, and how events other than constructs change it.
struct Model {
  explicit Model(const Environment& environment) : shadow(environment) {}

  // Before the runtime acts, since another thread may be given a freed address before it returns.
  void apply_call(const ApiCall& call);
  void apply_result(const ApiCall& call);
  // Before the plan is settled: device copies whose address the program knows become freed blocks.
  void retire_copies(const Plan& plan);

  // Keeps `named_before_association`, and marks the mappings of arrays in a declare directive.
  void note_descriptors(const Plan& plan);
  // Adds the plan's items to `mapped_in_place`, if that is set.
  void note_mapped_in_place(const Plan& plan);
  // Whether the address is in, or at the end of, storage that is noted there.
  [[nodiscard]] bool was_mapped_in_place(HostAddress address) const;

  // The program has called the driver itself.
  void apply_driver_call(const DriverEvent& event);
  void thread_exits(HostRange stack);

  // A kernel also gets at globals, and at whatever pointers on the device lead to.
  [[nodiscard]] bool may_reach_unnamed_mappings(const Plan& kernel) const;
  // The mappings that it names, and those that it may reach and no other construct is using. `variables` are the
  // declare-target variables that it may use, if that is known.
  [[nodiscard]] std::vector<Mapping*> reachable_by(
      const Plan& kernel, std::optional<std::span<const HostRange>> variables) const;

  // The mapping, on any device, whose device copy has the address in it.
  [[nodiscard]] const Mapping* copy_holding(DeviceAddress address) const;
  // The mappings that the program still holds of this storage.
  [[nodiscard]] std::vector<Mapping*> mappings_of(HostRange storage) const;
  static void mark_released(Mapping& mapping, const StorageRelease& release, Counts counts);

  Shadow shadow;
  Allocations allocations;
  Operations operations;
  ReleaseLog releases;
  // With --transfers.
  CopyLedger ledger;
  // Set if the runtime has chosen zero-copy, which the program has not required. The tables then stay
  // empty, so this holds all storage that any construct has mapped, as the end of each range by its start.
  std::optional<absl::btree_map<HostAddress, HostAddress>> mapped_in_place;
  // The descriptors of Fortran arrays that were neither associated nor allocated when a data directive named them.
  absl::btree_map<HostAddress, const Site*> named_before_association;
  // The host's own device number, which is also the number of devices.
  int host_device = 0;

  // The rest is for levels data and access.

  // Rises whenever a kernel starts or ends.
  std::uint64_t kernel_events = 0;
  // Of the declare-target variables, as they were registered.
  absl::btree_map<HostAddress, std::unique_ptr<Contents>> initial_contents;
  // Null below level access.
  Words* words = nullptr;
  DroppedArrays dropped;
  StaleHostData stale_host;
  UnmappedCopies unmapped;
  // The latest load of unset device memory whose value may have been discarded.
  std::optional<UnsetLoad> unset_load;
  // Unset data in mappings with a lower serial number may follow from an error that has been reported.
  std::uint64_t unset_reported_below = 0;
  // On a GPU: the mappings whose device address a use_device_ptr or use_device_addr region has now.
  std::vector<DeviceAddress> lent_copies;
  // By the serial number of their mapping.
  absl::btree_map<std::uint64_t, Markers> markers;
};

}  // namespace mapsan
