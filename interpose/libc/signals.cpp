#include "interpose/libc/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include "interpose/hook.h"
#include "interpose/libc/fatal_signal.h"
#include "interpose/libc/hidden.h"
#include "process/modules.h"

namespace mapsan {
namespace {

using SignalAction = struct sigaction;

struct Claim {
  std::atomic<SignalFilter> filter;
  SignalAction programs;
  // For a signal that is not claimed: the program has asked that its handler block SIGSEGV.
  bool blocks_faults;
};
constinit std::array<Claim, NSIG> claims{};
// Set once pages may be closed.
constinit std::atomic<bool> faults_must_arrive = false;

int real_sigaction(int signal, const SignalAction* action, SignalAction* old) {
  return MAPSAN_HIDDEN(sigaction)(signal, action, old);
}

bool is_claimed(int signal) { return signal > 0 && signal < NSIG && claims[signal].filter; }

// A handler for a fault only says goodbye. So does a library's for the other signals that dump core, as
// gfortran's does, while a program's own may write a checkpoint and go on.
void note_handler(int signal, sighandler_t handler) {
  constexpr std::array kFaults = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
  constexpr std::array kDumpCore = {SIGQUIT, SIGXCPU, SIGXFSZ};
  if (handler == SIG_DFL || handler == SIG_IGN || std::ranges::count(kFaults, signal) > 0) return;
  if (std::ranges::count(kDumpCore, signal) == 0 ||
      library_holding(reinterpret_cast<std::uintptr_t>(handler)) == Library::program)
    program_is_plain = false;
}

void dispatch(int signal, siginfo_t* info, void* context) {
  Claim& claim = claims[signal];
  const int saved = errno;
  const bool handled = claim.filter.load()(*info, *static_cast<ucontext_t*>(context));
  errno = saved;
  if (handled) return;
  const Fault fault{*info, *static_cast<ucontext_t*>(context)};
  const SignalAction action = claim.programs;
  const bool sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && sent) return;
  if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
    if ((action.sa_flags & SA_RESETHAND) != 0) claim.programs.sa_handler = SIG_DFL;
    sigset_t blocked = action.sa_mask;
    if (faults_must_arrive) sigdelset(&blocked, SIGSEGV);
    if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&blocked, signal);
    syscall(SYS_rt_sigprocmask, long{SIG_BLOCK}, &blocked, nullptr, long{NSIG / 8});
    const HandledFault in_handler(fault);
    return (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal, info, context)
                                               : action.sa_handler(signal);
  }
  report_before_dying(fault);
  const SignalAction fatal{};
  real_sigaction(signal, &fatal, nullptr);
  // A fault happens again by itself, with its own address and registers.
  // The system's failure to deliver another signal does not.
  if (sent || (signal != SIGSEGV && signal != SIGFPE && signal != SIGILL) ||
      info->si_code == SI_KERNEL)
    raise(signal);
}

// mapsan's own handler blocks nothing, since it may meet a closed page or a watchpoint itself.
void install(int signal) {
  SignalAction ours = claims[signal].programs;
  const bool handles = ours.sa_handler != SIG_DFL && ours.sa_handler != SIG_IGN;
  ours.sa_flags = static_cast<int>(
      (ours.sa_flags | SA_SIGINFO | SA_NODEFER | (handles ? 0 : SA_RESTART)) & ~SA_RESETHAND);
  sigemptyset(&ours.sa_mask);
  ours.sa_sigaction = dispatch;
  real_sigaction(signal, &ours, nullptr);
}

// A fault in a thread that blocks SIGSEGV ends the process, whatever the handler.
const sigset_t* without_faults(const sigset_t* set, int how, sigset_t& copy) {
  if (!set || how == SIG_UNBLOCK || !faults_must_arrive) return set;
  copy = *set;
  sigdelset(&copy, SIGSEGV);
  return &copy;
}

int set_unclaimed(int signal, const SignalAction* action, SignalAction* old) {
  if (signal <= 0 || signal >= NSIG || !faults_must_arrive)
    return real_sigaction(signal, action, old);
  SignalAction changed = action ? *action : SignalAction();
  SignalAction before{};
  const bool blocks_faults = sigismember(&changed.sa_mask, SIGSEGV) == 1;
  sigdelset(&changed.sa_mask, SIGSEGV);
  if (real_sigaction(signal, action ? &changed : nullptr, &before) != 0) return -1;
  if (claims[signal].blocks_faults) sigaddset(&before.sa_mask, SIGSEGV);
  if (action) claims[signal].blocks_faults = blocks_faults;
  if (old) *old = before;
  return 0;
}

// For the handlers and the mask that the process has already.
void let_faults_through() {
  for (int signal = 1; signal < NSIG; ++signal) {
    SignalAction action{};
    if (!is_claimed(signal) && real_sigaction(signal, nullptr, &action) == 0 &&
        sigismember(&action.sa_mask, SIGSEGV) == 1)
      set_unclaimed(signal, &action, nullptr);
  }
  const std::uint64_t faults = std::uint64_t{1} << (SIGSEGV - 1);
  syscall(SYS_rt_sigprocmask, long{SIG_UNBLOCK}, &faults, nullptr, sizeof faults);
}

void put_in_front(int signal, SignalFilter filter) {
  const int saved = errno;
  if (!is_claimed(signal)) real_sigaction(signal, nullptr, &claims[signal].programs);
  if (claims[signal].blocks_faults) sigaddset(&claims[signal].programs.sa_mask, SIGSEGV);
  claims[signal].filter = filter;
  install(signal);
  errno = saved;
}

}  // namespace

void claim_signal(int signal, SignalFilter filter) {
  put_in_front(signal, filter);
  if (signal != SIGSEGV) return;
  faults_must_arrive = true;
  let_faults_through();
}

void watch_for_crashes() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    if (!is_claimed(signal))
      put_in_front(signal, [](const siginfo_t&, ucontext_t&) { return false; });
  }
}

MAPSAN_HOOK int sigaction(int signal, const SignalAction* action, SignalAction* old) noexcept {
  if (action) note_handler(signal, action->sa_handler);
  if (!is_claimed(signal)) return set_unclaimed(signal, action, old);
  const SignalAction before = claims[signal].programs;
  if (action) {
    claims[signal].programs = *action;
    install(signal);
  }
  if (old) *old = before;
  return 0;
}

namespace {

sighandler_t set_handler(int signal, sighandler_t handler, unsigned flags) {
  SignalAction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  SignalAction old{};
  mapsan::sigaction(signal, &action, &old);
  return old.sa_handler;
}

}  // namespace

MAPSAN_HOOK sighandler_t signal(int number, sighandler_t handler) noexcept {
  note_handler(number, handler);
  return is_claimed(number) ? set_handler(number, handler, SA_RESTART)
                            : MAPSAN_HIDDEN(signal)(number, handler);
}

MAPSAN_HOOK int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  sigset_t copy;
  return MAPSAN_HIDDEN(sigprocmask)(how, without_faults(set, how, copy), old);
}

MAPSAN_HOOK int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  sigset_t copy;
  return MAPSAN_HIDDEN(pthread_sigmask)(how, without_faults(set, how, copy), old);
}

MAPSAN_HOOK int sigsuspend(const sigset_t* set) {
  sigset_t copy;
  return MAPSAN_HIDDEN(sigsuspend)(without_faults(set, SIG_SETMASK, copy));
}

// What `signal` stands for in strict ISO C.
MAPSAN_HOOK sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  note_handler(number, handler);
  return is_claimed(number) ? set_handler(number, handler, SA_RESETHAND | SA_NODEFER)
                            : MAPSAN_HIDDEN(__sysv_signal)(number, handler);
}

}  // namespace mapsan
