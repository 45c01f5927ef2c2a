// The traps on the host's memory: closed pages, and the hardware's watchpoints.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "observe/instructions/memory_use.h"
#include "observe/pages/page_guards.h"
#include "observe/queueing_traps.h"
#include "observe/watchpoints/watchpoints.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

class PageAndWatchpointTraps final : public QueueingTraps<HostTraps> {
 public:
  explicit PageAndWatchpointTraps(bool exhaustive) : guards(page_log_, watchpoints, exhaustive) {}

  void note_kernel(const void* code, InKernel in_kernel) override {
    watchpoints.in_kernel = in_kernel;
    watchpoints.kernel_code = module_range(code);
  }

  void watch(std::span<const Watch> watches) override {
    const std::string rules = "whether kernels really use unmapped pointers or stale globals";
    const int error = refusal_ != 0 ? refusal_ : watchpoints.set(watches);
    if (error != 0 && std::exchange(refusal_, error) == 0) watchpoints.set({});
    if (std::ranges::none_of(watches, &Watch::by_kernel)) return;
    if (error != 0) {
      leave_unchecked(rules,
                      std::string("hardware watchpoints are refused: ") + std::strerror(error));
    } else {
      leave_unchecked(rules + ", at most addresses", "only " + caps::number(caps::kWatchpoints) +
                                                         " addresses can be watched at a time");
    }
  }

  void guard(Guard guard) override {
    if (!has_leak_checker_) return guards.guard(std::move(guard));
    leave_unchecked("most host reads of stale data",
                    "the program's leak checker would crash on watched memory");
  }
  void unguard(HostAddress begin) override { guards.unguard(begin); }
  void suspend(HostRange range) override { guards.suspend(range); }
  void lend(std::uint64_t loan, std::span<const HostRange> ranges) override {
    guards.lend(loan, ranges);
  }
  void end_loan(std::uint64_t loan) override { guards.end_loan(loan); }
  void pause() override { guards.pause(); }
  void resume(bool is_plain) override { guards.resume(is_plain); }

  bool has_accesses() override { return log.pending() || page_log_.pending(); }

  std::vector<TrappedAccess> take_accesses() override {
    std::vector<TrappedAccess> accesses = page_log_.take();
    for (TrappedAccess& access : accesses) {
      const auto in_kernel = [](std::uintptr_t pc) {
        return library_holding(pc) == Library::device_image;
      };
      access.by_kernel = in_kernel(access.pc) || std::ranges::any_of(access.callers, in_kernel);
    }
    for (TrappedAccess& access : QueueingTraps::take_accesses()) {
      access.by_kernel |= library_holding(access.pc) == Library::device_image;
      if (access.pc != 0) access.writes = !previous_reads(access.pc, access.writes);
      accesses.push_back(access);
    }
    return accesses;
  }

  std::vector<Unchecked> take_unchecked() override {
    if (guards.ran_out.exchange(false)) {
      leave_unchecked("some host reads of stale data",
                      "mapsan stops watching an array after very many accesses to it, for a string "
                      "routine, or for a second thread");
    }
    if (guards.left_shared_open.exchange(false)) {
      leave_unchecked(
          "some host reads of stale data on the stack, in globals or in small heap blocks",
          "these lie beside other variables, which mapsan can watch only for a while and with one "
          "thread");
    }
    say_if_overflowed(page_log_);
    return QueueingTraps::take_unchecked();
  }

  void after_fork_in_child() override {
    watchpoints.abandon();
    guards.after_fork_in_child();
  }

 private:
  AccessLog<TrappedAccess> page_log_;
  int refusal_ = 0;
  const bool has_leak_checker_ = look_up(RTLD_DEFAULT, "__lsan_do_leak_check") != nullptr;

 public:
  Watchpoints watchpoints{log};
  PageGuards guards;
};

PageAndWatchpointTraps* traps = nullptr;

template <auto kHandle>
bool filter(const siginfo_t& info, ucontext_t& context, Interrupted thread) {
  return (traps->guards.*kHandle)(info, context, thread);
}

}  // namespace
}  // namespace mapsan

extern "C" [[gnu::visibility("default")]] mapsan::HostTraps* mapsan_create_traps(
    mapsan::ClaimSignal claim, bool exhaustive) {
  using mapsan::filter;
  using mapsan::PageGuards;
  mapsan::traps = new mapsan::PageAndWatchpointTraps(exhaustive);
  claim(SIGSEGV, filter<&PageGuards::handle_fault>);
  claim(SIGSYS, filter<&PageGuards::handle_system_call>);
  claim(SIGTRAP, filter<&PageGuards::handle_trap>);
  return mapsan::traps;
}
