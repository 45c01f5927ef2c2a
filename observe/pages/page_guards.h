#pragma once

#include <array>
#include <atomic>
#include <csignal>

#include "observe/access_log.h"
#include "observe/pages/guarded_pages.h"
#include "observe/pages/host_access.h"
#include "observe/pages/system_call_traps.h"
#include "observe/watchpoints/watchpoints.h"
#include "shadow/caps.h"

namespace mapsan {

// Catches the host's reads of marked bytes by closing their pages. An access to other bytes is carried
// out with the page open and the processor's trap flag set, and the page is then closed again.
//
// Another thread could store to the open page unseen. So only a main thread that runs alone takes such
// steps; for any other, the first access to a page is judged, and the page then stays open.
class PageGuards {
 public:
  PageGuards(AccessLog<TrappedAccess>& log, Watchpoints& watchpoints, bool exhaustive);

  // As in HostTraps.
  void guard(Guard guard);
  void unguard(HostAddress begin);
  void suspend(HostRange range);
  void lend(std::uint64_t loan, std::span<const HostRange> ranges);
  void end_loan(std::uint64_t loan);
  void pause();
  void resume(bool is_plain);
  void after_fork_in_child();

  // The filters of SIGSEGV, SIGSYS and SIGTRAP.
  bool handle_fault(const siginfo_t& info, ucontext_t& context, Interrupted thread);
  bool handle_system_call(const siginfo_t& info, ucontext_t& context, Interrupted thread);
  bool handle_trap(const siginfo_t& info, ucontext_t& context, Interrupted thread);

  // Some marked pages were left open: for want of steps, and since they hold other things too.
  std::atomic<bool> ran_out = false;
  std::atomic<bool> left_shared_open = false;

 private:
  class Hold;
  using Array = GuardedPages::Array;

  template <typename Change>
  void change(const Change& change);
  void ask_runtime(bool may_be_in_parallel);
  [[nodiscard]] bool runs_alone() const;
  void open_shared();
  void give_up_shared();

  void report_read(const HostAccess& access, Array& array, HostRange page,
                   const ucontext_t& context);
  void clear_marks(Array& array, HostRange range, bool ends_watches = true);
  void let_through(const HostAccess& access, HostRange page, ucontext_t& context);
  HostRange pages_being_filled(const HostAccess& access, HostRange page);
  bool takes_step(HostRange page, const ucontext_t& context);
  void finish_step();

  AccessLog<TrappedAccess>& log_;
  Watchpoints& watchpoints_;
  const CLibrary c_library_;
  const bool exhaustive_;
  // A debugger would stop at each step.
  const bool is_traced_;
  int (*omp_in_parallel_)() = nullptr;
  // Of the main thread, when it last asked.
  bool is_in_parallel_ = false;
  std::atomic<bool> is_plain_ = false;
  // Some pages wait for `resume` to close them.
  std::atomic<bool> has_work_ = false;
  std::atomic<bool> has_guarded_ = false;
  std::atomic<const void*> main_thread_ = nullptr;
  std::atomic<const void*> holder_ = nullptr;

  // The rest needs a Hold.
  GuardedPages pages_;
  SystemCallTraps system_calls_;
  int steps_left_ = caps::kHostStepsForProcess;
  int shared_steps_left_ = 0;
  // The stores that have followed each other without a gap, and how far the next guess reaches.
  HostRange stores_;
  std::size_t store_count_ = 0;
  std::size_t pages_ahead_ = 1;
  // What the main thread's next SIGTRAP closes.
  std::array<HostRange, 4> stepped_pages_{};
  bool closes_shared_ = false;
};

}  // namespace mapsan
