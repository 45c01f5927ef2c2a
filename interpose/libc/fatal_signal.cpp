// A dying process may have a corrupt heap or hold any lock, and must still die of its own signal. So it
// takes no lock, allocates nothing and reads no debug information: a copy of the process writes the
// report, and is given a limited time for that.
#include "interpose/libc/fatal_signal.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "interpose/hook.h"
#include "interpose/libc/hidden.h"
#include "interpose/libc/last_allocator.h"
#include "interpose/session.h"
#include "shadow/caps.h"
#include "shadow/spin_lock.h"

namespace mapsan {
namespace {

constexpr int kLockWasHeld = 75;
constexpr timespec kMoment = {.tv_sec = 0, .tv_nsec = 2'000'000};
constexpr auto kMostMoments = caps::kWaitForLastReport / std::chrono::nanoseconds(kMoment.tv_nsec);

// What is kept of a signal that a thread has brought on itself.
struct OwnFault {
  int signal = 0;
  int code = 0;
  std::uintptr_t address = 0;
  mcontext_t registers{};
};
// A handler may have left with longjmp, so this counts only while its instruction is on the stack.
[[gnu::tls_model("initial-exec")]] thread_local constinit OwnFault handled;

OwnFault own_fault(const Fault& fault) {
  const siginfo_t& info = fault.info;
  if (info.si_code <= 0 && (info.si_code != SI_TKILL || info.si_pid != getpid())) return {};
  return {info.si_signo, info.si_code, reinterpret_cast<std::uintptr_t>(info.si_addr),
          fault.context.uc_mcontext};
}

std::uintptr_t pc_of(const OwnFault& fault) {
#ifdef __x86_64__
  return fault.registers.gregs[REG_RIP];
#else
  return fault.registers.pc;
#endif
}

// Its calls are empty unless the instruction is on the stack.
Crash crash_of(Session& session, const OwnFault& fault) {
  Crash crash{fault.signal};
  if (fault.code > 0 && fault.code != SI_KERNEL) crash.address = fault.address;
  std::vector<std::uintptr_t> calls(128);
  calls.resize(session.symbols.backtrace(calls));
  // The instruction itself has not returned from anywhere, and its place is found from one byte further on.
  crash.calls.assign(
      std::ranges::find_if(calls, [&](auto each) { return each - pc_of(fault) + 1 <= 2; }),
      calls.end());
  if (fault.signal != 0 && !crash.calls.empty()) crash.calls.front() = pc_of(fault) + 1;
  return crash;
}

[[noreturn]] void report_in_copy(Session& session, const OwnFault* fault) {
  inside_hook = true;
  // The thread that held it does not exist in the copy.
  if (!std::ranges::all_of(locks.all, &Lock::can_be_taken)) _exit(kLockWasHeld);
  wait_for_holder = []() noexcept -> int { _exit(kLockWasHeld); };
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  heap::abandon_allocator();
  session.emit(event::AccessesTrapped{});
  if (!fault) _exit(0);
  const bool is_in_handler = handled.signal != 0 && !crash_of(session, handled).calls.empty();
  // A program that has left its handler, and now exits, has not crashed.
  if (!is_in_handler && fault == &handled) _exit(0);
  const OwnFault& cause = is_in_handler ? handled : *fault;
  Crash crash = cause.signal != 0 ? crash_of(session, cause) : Crash();
  // It has jumped to where there is no code.
  if (cause.signal != 0 && crash.calls.empty()) crash.calls = {pc_of(cause) + 1};
  session.emit(event::ProgramDies{crash, cause.code == SI_KERNEL ? &cause.registers : nullptr,
                                  serves_kernel || kernel_device != kNoKernel});
  _exit(0);
}

// Returns the copy's exit status, or 0 if it has none.
int wait_for(pid_t copy) {
  int status = 0;
  for (int moment = 0; waitpid(copy, &status, WNOHANG | __WALL) == 0; ++moment) {
    if (moment == kMostMoments) kill(copy, SIGKILL);
    nanosleep(&kMoment, nullptr);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

void report(const OwnFault* fault) {
  Session* session = inside_hook ? nullptr : Session::running();
  if (!session ||
      (!session->engine.has_trapped_accesses() && !(fault && session->engine.runs_kernels())))
    return;
  for (int attempt = 0; attempt < caps::kAttemptsAtLastReport; ++attempt) {
    for (int moment = 0; !locks.are_free() && moment < kMostMoments / caps::kAttemptsAtLastReport;
         ++moment)
      nanosleep(&kMoment, nullptr);
    // Unlike fork, this runs no handlers and sends no SIGCHLD.
    long copy = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    // An emulator can make only a child that does.
    if (copy < 0 && errno == EINVAL) copy = syscall(SYS_clone, long{SIGCHLD}, 0L, 0L, 0L, 0L);
    if (copy == 0) report_in_copy(*session, fault);
    if (copy < 0 || wait_for(static_cast<pid_t>(copy)) != kLockWasHeld) return;
    nanosleep(&kMoment, nullptr);
  }
}

// The threads of a kernel often crash together, and the second must not end the process while the first reports.
constinit std::atomic<pid_t> dying = 0;

void report_last(const OwnFault& fault) {
  if (inside_hook) return;
  for (int moment = 0; dying.exchange(getpid()) == getpid() && moment < kMostMoments; ++moment)
    nanosleep(&kMoment, nullptr);
  report(&fault);
}

void before_exit() {
  if (handled.signal == 0) return;
  report_last(handled);
  handled.signal = 0;
  dying = 0;
}

}  // namespace

void report_queued_accesses() { report(nullptr); }

void report_before_dying(const Fault& fault) { report_last(own_fault(fault)); }

HandledFault::HandledFault(const Fault& fault)
    : is_outermost_(fault.info.si_code > 0 || handled.signal == 0) {
  if (is_outermost_) handled = own_fault(fault);
}

HandledFault::~HandledFault() {
  // A handler may have raised the signal again, which then arrives once it has returned.
  sigset_t pending;
  if (is_outermost_ && handled.signal != 0 && sigpending(&pending) == 0 &&
      sigismember(&pending, handled.signal) != 1)
    handled.signal = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
MAPSAN_HOOK void exit(int status) noexcept {
  before_exit();
  MAPSAN_HIDDEN(exit)(status);
  __builtin_unreachable();
}

MAPSAN_HOOK void _exit(int status) {
  before_exit();
  MAPSAN_HIDDEN(_exit)(status);
  __builtin_unreachable();
}

MAPSAN_HOOK void _Exit(int status) noexcept { _exit(status); }
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace mapsan
