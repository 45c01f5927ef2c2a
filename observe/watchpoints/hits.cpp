#include "observe/watchpoints/hits.h"

#include "observe/pages/faults.h"
#include "observe/rebuilt/observer.h"
#include "process/inside_hook.h"

namespace mapsan {
namespace {

using rebuilt::this_thread;

bool handle_hit(const siginfo_t& info, ucontext_t& context) {
  using enum Watchpoints::Thread;
  rebuilt::Observer& observer = *rebuilt::Observer::running();
  const bool is_own = inside_hook || this_thread.is_busy;
  std::optional<WatchHit> hit;
  if (info.si_code == kTrapPerf) pages::leave_copy_after_instruction(context);
  if (!observer.watchpoints->handle(info, context,
                                    is_own                       ? mapsan
                                    : this_thread.in_kernel != 0 ? kernel
                                                                 : other,
                                    hit))
    return false;
  if (!hit) return true;
  if (hit->load != 0) return pages::follow_copy(hit->load, hit->loaded, context), true;
  // Something may have been received there since the watch was set.
  const bool is_as_it_was =
      observer.words.states.at(AnyAddress(hit->watch.address)) == hit->watch.state;
  if (hit->operation && (is_as_it_was || !hit->watch.state.load_matters())) {
    const rebuilt::Busy busy;
    const rebuilt::InOwnHandler in_handler;
    const Watch& watch = hit->watch;
    Access access{.operation = *hit->operation,
                  .by_kernel = watch.by_kernel,
                  .size = watch.bytes.size,
                  .bytes = watch.bytes,
                  .state = watch.state,
                  .cause = watch.cause,
                  .kernel = watch.by_kernel ? observer.kernel_of_thread() : nullptr,
                  .calls = {hit->pc}};
    observer.reporter.tell(access);
  }
  observer.ended_watches.add(*hit);
  return true;
}

}  // namespace

void catch_hits(Watchpoints& watchpoints, ClaimSignal claim) {
  rebuilt::Observer::running()->watchpoints = &watchpoints;
  claim(SIGTRAP, handle_hit);
}

}  // namespace mapsan
