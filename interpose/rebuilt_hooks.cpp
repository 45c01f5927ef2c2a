#include "interpose/rebuilt_hooks.h"

#include <pthread.h>

#include <cstdlib>

#include "interpose/gomp/runtime.h"
#include "interpose/hook.h"
#include "interpose/libc/fatal_signal.h"
#include "interpose/session.h"
#include "observe/rebuilt/observer.h"

namespace mapsan {
namespace {

std::optional<rebuilt::Answer> take_access(const Access& access) {
  if (inside_hook) return {};
  const HookScope scope;
  // A load is no point at which a thread can be cancelled, but the writing of a finding would be.
  int state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  rebuilt::Answer answer;
  Session::running()->emit(event::AccessSeen{access, answer});
  pthread_setcancelstate(state, nullptr);
  return answer;
}

}  // namespace

Options options_of_process() {
  Options options;
  if (const char* text = std::getenv(kOptionsVariable)) parse_options(options, text);
  return options;
}

rebuilt::Listener access_listener() { return {take_access, report_queued_accesses}; }

MAPSAN_HOOK void mapsan_note_directive(const char* notes, const void* const* addresses) {
  rebuilt::this_thread.directive_notes = DirectiveNotes(notes, addresses);
}

MAPSAN_HOOK void mapsan_note_concurrent_loop(int change) {
  static constinit std::atomic<bool> is_in_summary = false;
  rebuilt::Thread& thread = rebuilt::this_thread;
  thread.concurrent_loops += change;
  Session* session = inside_hook || thread.concurrent_loops > 0 ? nullptr : Session::running();
  if (!session || (is_in_summary && !thread.loop_has_stored)) return;
  const HookScope scope;
  if (!is_in_summary.exchange(true))
    session->leave_unchecked({"DO CONCURRENT loops as kernels",
                              "they ran as host code, since gfortran makes no kernels of them"});
  if (std::exchange(thread.loop_has_stored, false)) session->emit(event::ConcurrentLoopEnds{});
}

// Each rebuilt module calls this before its own constructors.
MAPSAN_HOOK void mapsan_module_loaded() try {
  if (!inside_hook && find_library(Library::gcc_openmp)) gomp::GompRuntime::start_if_virtual();
  const HookScope scope;
  if (rebuilt::Observer* observer = rebuilt::Observer::running()) observer->attach_modules();
} catch (const rebuilt::CannotCheck& error) {
  give_up(error);
}

}  // namespace mapsan
