#pragma once

#include <ucontext.h>

#include <csignal>

namespace mapsan {

// A system call that is given a closed page fails, and raises no signal. So while pages with unknown
// things in them are closed, each system call of the main thread raises SIGSYS instead of running.
// This is Linux's Syscall User Dispatch. Only `set` may be called by other threads.
class SystemCallTraps {
 public:
  // Returns whether the calls can be trapped, with a stack for the handlers beside the thread's own.
  // SIGSYS must have a handler.
  bool prepare();
  void set(bool trapping) { selector_ = trapping ? 1 : 0; }
  [[nodiscard]] bool is_set() const { return selector_ != 0; }
  [[nodiscard]] bool is_prepared() const { return is_on_; }
  void after_fork_in_child() { is_on_ = false; }

  static bool is_trap(const siginfo_t& info);
  // Makes the thread repeat the call when the handler returns.
  static void repeat(const siginfo_t& info, ucontext_t& context);
  // False for a call after which the thread may not simply go on, or may not get its signals.
  static bool returns_plainly(const siginfo_t& info);

 private:
  volatile char selector_ = 0;
  bool is_on_ = false;
  void* stack_ = nullptr;
};

}  // namespace mapsan
