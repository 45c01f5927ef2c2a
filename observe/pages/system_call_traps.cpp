#include "observe/pages/system_call_traps.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace mapsan {
namespace {

// The kernel's own form, which has the code that returns from a handler.
struct KernelAction {
  void* handler;
  unsigned long flags;
  std::uintptr_t restorer;
  std::uint64_t mask;
};

}  // namespace

bool SystemCallTraps::prepare() {
  constexpr std::size_t kLeastStack = std::size_t{64} << 10;
  // A dying process writes its report on it.
  constexpr std::size_t kStack = std::size_t{8} << 20;
  constexpr long kRestorerLength = 16;
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0) return false;
  if ((stack.ss_flags & SS_DISABLE) != 0) {
    if (!stack_) {
      stack_ = mmap(nullptr, kStack, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    }
    stack = {.ss_sp = stack_, .ss_flags = 0, .ss_size = kStack};
    if (stack_ == MAP_FAILED || sigaltstack(&stack, nullptr) != 0) return false;
  }
  if (stack.ss_size < kLeastStack) return false;
  if (is_on_) return true;
  // Returning from a handler is a system call too, and must be let through.
  KernelAction action{};
  is_on_ = syscall(SYS_rt_sigaction, long{SIGSYS}, 0L, &action, sizeof action.mask) == 0 &&
           prctl(PR_SET_SYSCALL_USER_DISPATCH, long{PR_SYS_DISPATCH_ON}, action.restorer,
                 kRestorerLength, &selector_) == 0;
  return is_on_;
}

bool SystemCallTraps::is_trap(const siginfo_t& info) {
  constexpr int kUserDispatch = 2;
  return info.si_signo == SIGSYS && info.si_code == kUserDispatch;
}

void SystemCallTraps::repeat(const siginfo_t& info, ucontext_t& context) {
  constexpr greg_t kInstructionLength = 2;
  context.uc_mcontext.gregs[REG_RIP] -= kInstructionLength;
  context.uc_mcontext.gregs[REG_RAX] = info.si_syscall;
}

bool SystemCallTraps::returns_plainly(const siginfo_t& info) {
  constexpr std::array kOthers = {
      SYS_clone,    SYS_clone3,       SYS_fork,           SYS_vfork,         SYS_execve,
      SYS_execveat, SYS_exit,         SYS_exit_group,     SYS_kill,          SYS_tkill,
      SYS_tgkill,   SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_sigaltstack,   SYS_mprotect,
      SYS_prctl,    SYS_seccomp,      SYS_io_submit,      SYS_io_uring_enter};
  return std::ranges::find(kOthers, info.si_syscall) == kOthers.end();
}

}  // namespace mapsan
