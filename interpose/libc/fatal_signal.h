#pragma once

#include <ucontext.h>

#include <csignal>

// All of these are safe in a signal handler.
namespace mapsan {

// What the system has told of a signal.
struct Fault {
  const siginfo_t& info;
  const ucontext_t& context;
};

// Reports the accesses that signal handlers have queued.
void report_queued_accesses();
// The same, and the crash of a kernel. A second thread that dies waits here for the first.
void report_before_dying(const Fault& fault);

// For as long as the program's own handler has a signal. If that ends the program, this signal is the cause.
class HandledFault {
 public:
  explicit HandledFault(const Fault& fault);
  ~HandledFault();
  HandledFault(const HandledFault&) = delete;
  HandledFault& operator=(const HandledFault&) = delete;

 private:
  bool is_outermost_;
};

}  // namespace mapsan
