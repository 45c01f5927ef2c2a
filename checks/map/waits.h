#pragma once

#include <span>
#include <string>
#include <vector>

#include "checks/context.h"
#include "checks/finding.h"

// missing-wait, racing-copy and pending-transfer. All judge by the order that the program guarantees.
namespace mapsan {

// How the program may keep apart the tasks that nothing orders.
struct ThreadHabits {
  // It calls locks, critical sections, MPI or the like.
  bool synchronises = false;
  // So the tasks of one thread may share storage that no other thread uses.
  bool asks_thread_number = false;
};

struct Race {
  OperationId other;
  HostRange storage;
  // The two disagree on whether the storage is present, for certain.
  bool decides_presence;
};

// Holds a construct against those that began before it: when it begins, and again once it is known what
// it has changed. Races that the first call has returned are left out of the second.
std::vector<Race> check_races(const Context& context, const Operation& operation,
                              std::span<const Race> known, const ThreadHabits& habits,
                              bool with_racing_copy, Results& results);

void check_program_end(const Operation& operation, Results& results);
// Which side's bytes the construct writes: the host's by a copy back, or the device's.
enum class Filled : std::uint8_t { on_host, on_device };
// `what` is a clause such as "the host reads a[3]".
Finding used_before_wait(const Site* construct, const Mapped& mapped, const std::string& what,
                         std::vector<std::uintptr_t> calls, Filled side = Filled::on_host);
// The host's bytes have changed between the construct's end and the wait at `calls`.
void check_host_write(const Operation& operation, const StorageUse& use,
                      const std::vector<std::uintptr_t>& calls, Results& results);
// Returns whether the construct copies to or from the released storage.
bool check_pending_transfer(const Operation& operation, const StorageRelease& release,
                            Results& results);

}  // namespace mapsan
