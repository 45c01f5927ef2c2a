#include "interpose/mpi/windows.h"

#include <mutex>
#include <vector>

#include "interpose/session.h"

namespace mapsan::mpi::windows {
namespace {

struct Part {
  Handle window;
  HostRange memory;
  bool is_shared;
  // The program has promised, with MPI_MODE_NOPUT, that no rank puts into it for now.
  bool gets_no_puts = false;
  // Only a construct makes the host's bytes stale, so one synchronisation after each is enough.
  std::uint64_t constructs_seen = 0;
};

// Never destroyed, since MPI may be called to the very end.
constinit std::atomic<std::vector<Part>*> all_parts = nullptr;

Lock& parts_lock() { return lock_named(LockName::pending_transfers); }

// Whether this process may learn from the call that another has finished its stores.
bool may_synchronise(const Call& call) {
  using enum Action;
  const Action action = call.routine.action;
  if (call.has('g') && *pointer<int>(call.word('g')) == 0) return false;
  if (action == complete) return true;
  if (call.has('q') || call.has('f')) return false;
  if (action != direct) {
    constexpr std::array kLocal = {pack,          unpack,     send_partitions,
                                   expose_window, initialize, finalize};
    return std::ranges::count(kLocal, action) == 0;
  }
  return !call.has('h') &&
         (call.has('B') || call.has('x') || call.routine.name.view() == "MPI_Ssend");
}

// Returns whether other ranks may have stored into the part, and notes what the call promises for later.
bool follow_promises(Part& part, const Call& call) {
  if (part.is_shared) return true;
  const bool could_get_puts = !part.gets_no_puts;
  if (!call.has('h') || call.handle('h') != part.window) return could_get_puts;
  const Implementation& mpi = implementation();
  const int promises = call.number('e');
  if (call.has('e') || call.routine.action == Action::end_exposure)
    part.gets_no_puts = (promises & mpi.no_put) != 0;
  return could_get_puts && (promises & mpi.no_precede) == 0;
}

}  // namespace

void add(Handle window, std::span<const HostRange> memory, bool is_shared) {
  const std::scoped_lock held(parts_lock());
  if (!all_parts) all_parts = new std::vector<Part>;
  for (const HostRange range : memory) all_parts.load()->push_back({window, range, is_shared});
}

void remove(Handle window, std::optional<HostAddress> part) {
  if (!all_parts) return;
  const std::scoped_lock held(parts_lock());
  std::erase_if(*all_parts.load(), [&](const Part& each) {
    return each.window == window && each.memory.begin == part.value_or(each.memory.begin);
  });
}

void after_call(const Call& call) {
  const bool synchronises = all_parts && may_synchronise(call);
  if (!synchronises && !(all_parts && call.has('e'))) return;
  Session* session = Session::running();
  const std::uint64_t constructs = session ? session->finished_constructs.load() : 0;
  std::vector<HostRange> memory;
  {
    const std::scoped_lock held(parts_lock());
    for (Part& part : *all_parts.load()) {
      if (follow_promises(part, call) && synchronises &&
          std::exchange(part.constructs_seen, constructs) != constructs)
        memory.push_back(part.memory);
    }
  }
  if (session && !memory.empty())
    session->emit(event::OthersMayHaveStored{memory, call.routine.name.view(), call.pc});
}

}  // namespace mapsan::mpi::windows
