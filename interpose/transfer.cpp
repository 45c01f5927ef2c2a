#include "interpose/transfer.h"

#include <pthread.h>

#include "interpose/interruptions.h"
#include "interpose/session.h"
#include "interpose/tasks.h"
#include "process/modules.h"

namespace mapsan {
namespace {

void tell(const Buffer& buffer) {
  Session* session = Session::running();
  if (!session || session->options.level == Level::map || buffer.ranges.empty()) return;
  const HookScope scope;
  // The program's call may be cancelled, but not the writing of a finding.
  int state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  session->emit(event::BufferPassed{buffer, tasks::running ? tasks::running->past : nullptr});
  pthread_setcancelstate(state, nullptr);
}

void name_unknown_layout() {
  static constinit std::atomic<bool> is_in_summary = false;
  if (is_in_summary.exchange(true)) return;
  Session::running()->leave_unchecked(cap_reached(
      "some of the buffers that go to MPI",
      "their datatype is a distributed array, is of an unknown kind, or has too many pieces"));
}

}  // namespace

bool buffers_matter() {
  const Session* session = inside_hook ? nullptr : Session::running();
  return session && session->options.level != Level::map;
}

bool follows_buffers() { return buffers_matter() && !interruptions::must_postpone(); }

bool may_concern(HostRange range, bool is_only_read) {
  return !range.empty() && !range.wraps() &&
         Session::running()->engine.may_concern(range, is_only_read);
}

Transfer::Transfer(CallBuffers of_call, std::uintptr_t pc)
    : buffers(std::move(of_call)), pc_(pc), began_unseen_(!Session::running()) {
  if (began_unseen_) return;
  if (buffers.has_unknown_layout) name_unknown_layout();
  if (buffers.use != Buffer::Use::lent) tell({buffers.use, buffers.routine, buffers.outgoing, pc});
  hold_pages();
}

void Transfer::hold_pages() {
  if (!pages::are_in_use()) return;
  for (const auto* ranges : {&buffers.outgoing, &buffers.incoming, &buffers.other}) {
    // The pieces of a derived type are many, and close to each other.
    AnyRange run;
    for (const HostRange range : *ranges) {
      const AnyRange more = any_side(pages_around(range));
      if (!run.empty() && !AnyRange{run.begin, run.size + 1}.contains(more.begin))
        held_.emplace_back(std::exchange(run, {}));
      run = run.empty() ? more : run.hull(more);
    }
    if (!run.empty()) held_.emplace_back(run);
  }
}

void Transfer::arrived(std::size_t bytes, std::uintptr_t pc) const {
  std::vector<HostRange> stored;
  for (const HostRange range : buffers.incoming) {
    if (bytes == 0) break;
    stored.push_back({range.begin, std::min(bytes, range.size)});
    bytes -= stored.back().size;
  }
  if (stored.empty()) return;
  // A call that a library made for the program can no longer be unwound once it has returned.
  if (is_programs_code(library_holding(pc_))) pc = pc_;
  tell({Buffer::Use::received, buffers.routine, stored, pc});
}

void Transfer::lend_late() {
  if (began_unseen_) hold_pages();
}

}  // namespace mapsan
