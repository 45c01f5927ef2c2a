// A dying process may have a corrupt heap or hold any lock, and must still die of its own signal. So it
// takes no lock, allocates nothing and reads no debug information: a copy of the process writes the
// report, and is given a limited time for that.
#include "interpose/libc/fatal_signal.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "interpose/hook.h"
#include "interpose/libc/last_allocator.h"
#include "interpose/session.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

constexpr int kLockWasHeld = 75;

[[noreturn]] void report_in_copy(Session& session) {
  // The thread that held it does not exist in the copy.
  if (!locks.are_free()) _exit(kLockWasHeld);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  inside_hook = true;
  heap::abandon_allocator();
  session.emit(event::AccessesTrapped{});
  _exit(0);
}

// Returns the copy's exit status, or 0 if it has none.
int wait_for(pid_t copy) {
  constexpr timespec kMoment = {.tv_sec = 0, .tv_nsec = 2'000'000};
  constexpr auto kMostMoments =
      caps::kWaitForLastReport / std::chrono::nanoseconds(kMoment.tv_nsec);
  int status = 0;
  for (int moment = 0; waitpid(copy, &status, WNOHANG | __WALL) == 0; ++moment) {
    if (moment == kMostMoments) kill(copy, SIGKILL);
    nanosleep(&kMoment, nullptr);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

}  // namespace

void report_before_dying() {
  Session* session = inside_hook ? nullptr : Session::running();
  for (int attempt = 0;
       session && session->engine.has_trapped_accesses() && attempt < caps::kAttemptsAtLastReport;
       ++attempt) {
    // Unlike fork, this runs no handlers and sends no SIGCHLD.
    const long copy = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (copy == 0) report_in_copy(*session);
    if (copy < 0 || wait_for(static_cast<pid_t>(copy)) != kLockWasHeld) return;
  }
}

}  // namespace mapsan
