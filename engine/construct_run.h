#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "checks/finding.h"
#include "checks/map/waits.h"
#include "observe/device_traps.h"
#include "shadow/copy_ledger.h"
#include "shadow/driver_event.h"
#include "shadow/plan.h"

namespace mapsan {

// What one construct has asked of the traps.
struct TrapRequests {
  std::vector<DeviceTraps::Request> new_blocks;
  std::vector<Armed> blocks;
  // For each of `blocks`: its mapping's first byte.
  std::vector<HostAddress> armed_as;
  // The first bytes of the mappings that the kernel has not read, and whether it has overwritten each.
  std::vector<std::pair<HostAddress, bool>> unread;
  // The model's count when the kernel started.
  std::uint64_t kernel_events = 0;
};

// Some storage as a construct has found it.
struct BytesBefore {
  // Among the uses of its operation.
  std::size_t use;
  // Null for the host's storage.
  const Mapping* copy;
  std::vector<std::byte> bytes;
};

// A copy back that has brought the host new bytes.
struct Fetched {
  Account account;
  Mapped mapped;
  HostRange range;
};

// One run of a construct, from its first event to its last. The engine fills it in.
struct ConstructRun {
  explicit ConstructRun(const Construct& construct) : plan(construct) {}

  // The construct in whose kernel this one runs, if any.
  ConstructRun* outer = nullptr;
  // False if the construct concerns no device. It then has no further events.
  bool on_device = false;
  // Whether its kernel is code that runs in this process.
  bool runs_here = true;
  // Whether the contents of its mappings are compared.
  bool within_budget = false;
  // On the virtual device: no host thread can run beside its kernel.
  bool runs_alone = false;
  // Other threads may be running the program's code.
  bool has_company = false;
  // For the exact check: whether its code is rebuilt, whether its data is searched for host pointers, whether
  // large arrays too are compared for the stores of libraries, and whether its kernel's accesses go into `uses`.
  bool is_rebuilt = false;
  bool looks_for_pointers = false;
  bool compares_all = false;
  bool notes_uses = false;
  std::vector<std::shared_ptr<const KernelUses>> uses;
  // Mappings with this serial number or a higher one were not there when it began.
  std::uint64_t first_new_mapping = 0;
  bool arguments_unchecked = false;
  bool kernel_started = false;
  bool kernel_ended = false;
  // Its storage was gone when it began, so that nothing more is worth saying about it.
  bool storage_released = false;
  // Whether `driver_events` has all that the driver does for the construct.
  bool driver_traced = false;
  std::vector<DriverEvent> driver_events;
  // What was found of a GPU kernel before it ran, in case it dies.
  std::vector<Finding> suspicions;
  TrapRequests traps;
  // 0 if no other construct could race with it.
  OperationId operation = 0;
  std::vector<Race> races;
  // With --transfers: the copies that the runtime is making with their sizes, and since when.
  std::vector<std::pair<Account, std::size_t>> copies;
  std::chrono::steady_clock::time_point copies_began;
  std::vector<Fetched> fetched;
  std::vector<BytesBefore> bytes_before;
  Plan plan;
};

}  // namespace mapsan
