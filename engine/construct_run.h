#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "checks/data/checks.h"
#include "checks/finding.h"
#include "checks/map/waits.h"
#include "observe/pages/closed_pages.h"
#include "observe/rebuilt/device_memory.h"
#include "shadow/copy_ledger.h"
#include "shadow/driver_event.h"
#include "shadow/plan.h"

namespace mapsan {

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
  // Whether fingerprints follow its mappings, and whether they can be taken around this construct.
  bool is_fingerprinted = false;
  bool can_compare = false;
  // Other threads may be running the program's code.
  bool has_company = false;
  // For the exact check: whether its code is rebuilt, and whether its kernel's accesses go into `uses`.
  bool is_rebuilt = false;
  bool notes_uses = false;
  std::vector<std::shared_ptr<const KernelUses>> uses;
  // Mappings with this serial number or a higher one were not there when it began.
  std::uint64_t first_new_mapping = 0;
  bool arguments_unchecked = false;
  bool kernel_started = false;
  // Set if the kernel has started on a device that runs in this process.
  const void* code = nullptr;
  bool kernel_ended = false;
  // A finding has shown its kernel to use an address that it must not, which would explain a crash.
  bool has_bad_address = false;
  // Its storage was gone when it began, so that nothing more is worth saying about it.
  bool storage_released = false;
  // Whether `driver_events` has all that the driver does for the construct.
  bool driver_traced = false;
  std::vector<DriverEvent> driver_events;
  // What was found of a GPU kernel before it ran, in case it dies.
  std::vector<Finding> suspicions;
  // What the kernel's mappings held when it started.
  std::vector<HostPointer> host_pointers;
  std::vector<rebuilt::DeviceMemory::Request> new_blocks;
  // The declare-target variables that its kernel may use, if that is known.
  std::optional<std::span<const HostRange>> variables;
  // On a GPU: the host's storage that the driver copies.
  std::vector<pages::Held> held;
  // 0 if no other construct could race with it.
  OperationId operation = 0;
  std::vector<Race> races;
  // With --transfers: the copies that the runtime is making with their sizes, and since when.
  std::vector<std::pair<Account, std::size_t>> copies;
  std::chrono::steady_clock::time_point copies_began;
  std::vector<Fetched> fetched;
  // Likewise: the mappings of which the kernel's first read is awaited.
  std::vector<const Mapping*> awaiting_read;
  // Likewise, for a rebuilt kernel that has run alone: what it has done to each mapping that the ledger asks about.
  bool has_seen_uses = false;
  std::vector<std::pair<const Mapping*, std::shared_ptr<const KernelUses>>> awaited_uses;
  std::vector<BytesBefore> bytes_before;
  Plan plan;
};

}  // namespace mapsan
