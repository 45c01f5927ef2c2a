#include "observe/pages/page_guards.h"

#include <dlfcn.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>

#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// The next SIGTRAP of this thread is mapsan's.
[[gnu::tls_model("initial-exec")]] thread_local bool expects_trap = false;
// A page may have been opened between a fault and its handler. Then the instruction gets a second try.
[[gnu::tls_model("initial-exec")]] thread_local std::uint64_t openings_at_last_try = 0;
[[gnu::tls_model("initial-exec")]] thread_local bool has_loan = false;

const void* this_thread() { return __builtin_thread_pointer(); }
// No loan of the engine's has so high a number.
std::uint64_t loan_of_thread() { return HostAddress(this_thread()).value(); }

bool is_traced() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "TracerPid:") return status >> word && word != "0";
  }
  return false;
}

bool gets_signals(const sigset_t& blocked) {
  return std::ranges::none_of(std::array{SIGTRAP, SIGSEGV, SIGSYS},
                              [&](int signal) { return sigismember(&blocked, signal) == 1; });
}

// Fills in the callers of the read. Returns false if the walk shows that the function of `frame` has
// returned, since other calls now have its place on the stack.
bool walk_callers(TrappedAccess& read, const std::optional<Frame>& frame) {
  struct Walk {
    TrappedAccess& read;
    const std::optional<Frame>& frame;
    std::size_t count = 0;
    // The top of the stack at the call that was visited last; 0 while the walk is inside the handler.
    std::uintptr_t top = 0;
    bool is_live = true;
  } walk{read, frame};
  _Unwind_Backtrace(
      [](_Unwind_Context* call, void* data) {
        Walk& state = *static_cast<Walk*>(data);
        const std::uintptr_t pc = _Unwind_GetIP(call);
        if (state.top == 0 && pc + 1 != state.read.pc) return _URC_NO_REASON;
        const std::uintptr_t below = std::exchange(state.top, _Unwind_GetCFA(call));
        if (below == 0) return _URC_NO_REASON;
        if (state.count < state.read.callers.size()) state.read.callers[state.count++] = pc;
        const std::uintptr_t slot = state.frame ? state.frame->slot().value() : 0;
        if (below <= slot && slot < state.top) state.is_live = state.top == slot + sizeof slot;
        return state.frame || state.count < state.read.callers.size() ? _URC_NO_REASON
                                                                      : _URC_END_OF_STACK;
      },
      &walk);
  return walk.is_live;
}

bool is_below_stack(const Frame& frame, const ucontext_t& context) {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RSP]) > frame.slot().value();
}

bool is_overwritten(const Frame& frame) {
  return *static_cast<const std::uintptr_t*>(frame.slot().pointer()) != frame.return_address;
}

}  // namespace

// The lock, which signal handlers take too. The holder's system calls are not trapped.
class PageGuards::Hold {
 public:
  explicit Hold(PageGuards& guards)
      : guards_(guards), is_main_(guards.main_thread_ == this_thread()) {
    if (is_main_) guards.system_calls_.set(false);
    for (const void* other = nullptr; !guards.holder_.compare_exchange_strong(other, this_thread());
         other = nullptr)
      guards.holder_.wait(other);
  }
  ~Hold() {
    const bool trapping = guards_.pages_.shared_are_closed();
    if (!trapping) guards_.system_calls_.set(false);
    guards_.holder_ = nullptr;
    guards_.holder_.notify_all();
    if (trapping && is_main_) guards_.system_calls_.set(true);
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

 private:
  PageGuards& guards_;
  bool is_main_;
};

PageGuards::PageGuards(AccessLog<TrappedAccess>& log, Watchpoints& watchpoints, bool exhaustive)
    : log_(log), watchpoints_(watchpoints), exhaustive_(exhaustive), is_traced_(is_traced()) {
  bind(omp_in_parallel_, RTLD_DEFAULT, "omp_in_parallel");
}

template <typename Change>
void PageGuards::change(const Change& change) {
  const Hold hold(*this);
  pages_.open_shared();
  change();
  has_work_ = true;
}

void PageGuards::guard(Guard guard) {
  has_guarded_ = true;
  change([&] {
    if (guard.may_close_shared_pages) shared_steps_left_ = caps::kHostStepsInSharedPages;
    if (!pages_.add(std::move(guard))) left_shared_open = true;
  });
}

void PageGuards::unguard(HostAddress begin) {
  change([&] { pages_.remove(begin); });
}

void PageGuards::suspend(HostRange range) {
  if (!has_guarded_) return;
  change([&] { pages_.lend(loan_of_thread(), range); });
  has_loan = true;
}

void PageGuards::lend(std::uint64_t loan, std::span<const HostRange> ranges) {
  change([&] {
    for (const HostRange range : ranges) pages_.lend(loan, range);
  });
}

void PageGuards::end_loan(std::uint64_t loan) {
  change([&] { pages_.end_loan(loan); });
}

void PageGuards::pause() {
  [[gnu::tls_model("initial-exec")]] static thread_local bool is_known = false;
  if (!std::exchange(is_known, true) && gettid() == getpid()) main_thread_ = this_thread();
  ask_runtime(true);
  if (system_calls_.is_set()) change([] {});
}

// Only where the runtime is sure to be in order: at a construct, or inside a parallel region.
// Anywhere else libomp may have shut down, and the question would start it again.
void PageGuards::ask_runtime(bool may_be_in_parallel) {
  if (main_thread_ != this_thread()) return;
  is_in_parallel_ = may_be_in_parallel && (!omp_in_parallel_ || omp_in_parallel_() != 0);
}

bool PageGuards::runs_alone() const {
  return main_thread_ == this_thread() && is_plain_ && !is_traced_ && !is_in_parallel_;
}

void PageGuards::resume(bool is_plain) {
  if (!has_guarded_) return;
  if (is_plain_.exchange(is_plain) && !is_plain) has_work_ = true;
  if (!has_work_ && !has_loan) return;
  const bool alone = runs_alone();
  {
    const Hold hold(*this);
    pages_.open_shared();
    pages_.empty_loan(loan_of_thread());
    has_work_ = has_loan = false;
    if (!pages_.close_own()) ran_out = true;
    if (!pages_.has_shared()) return;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    if (!alone || !gets_signals(blocked) || !system_calls_.prepare()) return give_up_shared();
    closes_shared_ = true;
  }
  // This very frame may lie in a page that is to be closed, so the handler does that, on its own stack.
  expects_trap = true;
  asm volatile("int3" ::: "memory");
}

void PageGuards::after_fork_in_child() {
  holder_ = nullptr;
  main_thread_ = this_thread();
  system_calls_.after_fork_in_child();
}

void PageGuards::open_shared() {
  pages_.open_shared();
  closes_shared_ = false;
  has_work_ = true;
}

void PageGuards::give_up_shared() {
  if (pages_.give_up_shared()) left_shared_open = true;
  closes_shared_ = false;
}

void PageGuards::clear_marks(Array& array, HostRange range, bool ends_watches) {
  if (!array.guard.marks->clear(range)) return;
  array.guard.marks->cleared_by_trap = true;
  if (ends_watches) watchpoints_.end_reads_in(range);
  log_.wake();
}

void PageGuards::report_read(const HostAccess& access, Array& array, HostRange page,
                             const ucontext_t& context) {
  const HostRange storage = array.guard.marks->storage();
  const std::optional<Frame>& frame = array.guard.frame;
  // The calls that follow a return would otherwise take a step for each use of the stack.
  const bool has_returned = frame && runs_alone() && is_below_stack(*frame, context);
  if (!has_returned && !array.guard.marks->any_in(access.read().intersection(page))) return;
  // A return address and the callers' frames may lie in a closed page.
  const bool were_closed = pages_.shared_are_closed();
  pages_.open_shared();
  closes_shared_ |= were_closed;
  const bool gone = has_returned || (frame && is_overwritten(*frame));
  const std::optional<HostAddress> byte =
      gone ? std::nullopt : access.marked_read(array.guard, page);
  if (!gone && !byte) return;
  if (byte) {
    TrappedAccess read{.kind = TrappedAccess::Kind::watched,
                       .by_kernel = false,
                       .address = byte->value(),
                       .pc = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]) + 1,
                       .word = read_own_word(array.guard.marks->word_of(*byte)),
                       .state = array.guard.marks->state_at(*byte)};
    if (walk_callers(read, frame)) log_.add(read);
  }
  array.guard.marks->may_be_read = true;
  // One read makes one finding.
  clear_marks(array, storage);
  pages_.give_up(pages_inside(storage));
}

// A loop that fills an array would take a step for each element. So after a run of stores its page
// counts as filled, and twice as many pages each time that the run goes on where those ended.
HostRange PageGuards::pages_being_filled(const HostAccess& access, HostRange page) {
  constexpr std::size_t kGap = 128;
  if (access.written.empty() || exhaustive_) return {};
  if (!HostRange{stores_.begin, stores_.size + kGap}.contains(access.written.begin)) {
    store_count_ = 0;
    pages_ahead_ = 1;
  }
  stores_ = {access.written.begin + 1, access.written.size};
  if (++store_count_ < caps::kStoresInARow) return {};
  const HostRange filled =
      HostRange::between(access.written.begin, page.begin + (pages_ahead_ * kPageSize));
  pages_ahead_ *= 2;
  stores_ = {filled.end() - kGap, kGap};
  return filled;
}

bool PageGuards::takes_step(HostRange page, const ucontext_t& context) {
  if (!gets_signals(context.uc_sigmask) || !runs_alone()) return false;
  auto* vacant = std::ranges::find_if(stepped_pages_, &HostRange::empty);
  bool affordable = vacant != stepped_pages_.end() && (exhaustive_ || --steps_left_ > 0);
  pages_.each_guarding(page, [&](Array& array) {
    if (exhaustive_) return;
    affordable &= --array.steps_of(page.begin) > 0 && --array.array_steps_left > 0;
    if (!array.owns(page.begin)) affordable &= --shared_steps_left_ > 0;
  });
  if (affordable) *vacant = page;
  return affordable;
}

void PageGuards::let_through(const HostAccess& access, HostRange page, ucontext_t& context) {
  bool is_own = false;
  bool marked = false;
  pages_.each_array(page, [&](Array& array) { is_own |= array.owns(page.begin); });
  const HostRange filled = is_own ? pages_being_filled(access, page) : HostRange();
  pages_.each_array(pages_around(filled), [&](Array& array) { clear_marks(array, filled); });
  pages_.each_guarding(page, [&](Array& array) { marked |= array.guard.marks->any_in(page); });
  const bool may_step =
      marked && filled.empty() &&
      (is_own ? !access.repeats && !access.scans_string
              : std::max(access.written.size, access.read().size) <= caps::kLongestSteppedString);
  if (may_step && takes_step(page, context)) {
    context.uc_mcontext.gregs[REG_EFL] |= kTrapFlag;
    expects_trap = true;
    return;
  }
  HostRange opened = filled.empty() ? page : pages_around(filled);
  pages_.each_array(page, [&](Array& array) {
    if (marked && filled.empty()) array.guard.marks->may_be_read = true;
    // The stores that follow go unseen, and may store the values that the host already has. A watchpoint
    // would see them, so it stays.
    if (!access.written.empty() && !access.repeats) clear_marks(array, page, false);
    if (access.repeats)
      opened = opened.hull(pages_inside(access.written).intersection(array.pages));
    if (!marked || exhaustive_) return;
    array.array_steps_left -= caps::kHostStepsForOpenedPage;
    if (array.array_steps_left <= 0) opened = opened.hull(array.guard.own_pages);
  });
  pages_.give_up(opened);
  if (!marked || !filled.empty()) return;
  if (is_own) {
    ran_out = true;
  } else {
    left_shared_open = true;
    give_up_shared();
  }
}

bool PageGuards::handle_fault(const siginfo_t& info, ucontext_t& context, Interrupted thread) {
  if (info.si_code != SEGV_ACCERR || !has_guarded_) return false;
  const HostRange page = pages_around({HostAddress(info.si_addr), 1});
  if (holder_ == this_thread()) {
    // The holder's own frame, before it has opened the shared pages, or a handler that interrupts it.
    return GuardedPages::protect(page, false);
  }
  const Hold hold(*this);
  bool guarded = false;
  pages_.each_guarding(page, [&](Array& /*array*/) { guarded = true; });
  if (!guarded || info.si_addr == reinterpret_cast<void*>(context.uc_mcontext.gregs[REG_RIP]))
    return std::exchange(openings_at_last_try, pages_.openings()) != pages_.openings();
  if (thread.in_mapsan) {
    pages_.each_guarding(page, [&](Array& array) { array.guard.marks->may_be_read = true; });
    open_shared();
    pages_.open_own(page);
    return true;
  }
  ask_runtime(thread.in_parallel_region);
  const bool alone = runs_alone();
  GuardedPages::protect(page, false);
  const HostAccess access(info, context, c_library_);
  pages_.each_guarding(page, [&](Array& array) { report_read(access, array, page, context); });
  pages_.each_array(pages_around(access.written),
                    [&](Array& array) { clear_marks(array, access.written); });
  let_through(access, page, context);
  if (!alone && closes_shared_) give_up_shared();
  if (alone && !expects_trap) finish_step();
  return true;
}

bool PageGuards::handle_system_call(const siginfo_t& info, ucontext_t& context,
                                    Interrupted thread) {
  if (!SystemCallTraps::is_trap(info) || !system_calls_.is_prepared()) return false;
  SystemCallTraps::repeat(info, context);
  const Hold hold(*this);
  if (!thread.in_mapsan) ask_runtime(thread.in_parallel_region);
  if (thread.in_mapsan) {
    open_shared();
  } else if (SystemCallTraps::returns_plainly(info) && gets_signals(context.uc_sigmask) &&
             (exhaustive_ || (--shared_steps_left_ > 0 && --steps_left_ > 0)) && runs_alone()) {
    pages_.open_shared();
    closes_shared_ = expects_trap = true;
    context.uc_mcontext.gregs[REG_EFL] |= kTrapFlag;
  } else {
    give_up_shared();
  }
  return true;
}

void PageGuards::finish_step() {
  for (HostRange& page : stepped_pages_) {
    if (!page.empty()) pages_.close_again(std::exchange(page, {}));
  }
  if (std::exchange(closes_shared_, false) && !pages_.close_shared()) give_up_shared();
}

bool PageGuards::handle_trap(const siginfo_t& info, ucontext_t& context, Interrupted thread) {
  if (!has_guarded_ || holder_ == this_thread())
    return watchpoints_.handle(info, context, thread.in_mapsan);
  const Hold hold(*this);
  // A step's signal and a watchpoint's may have been merged into one.
  const bool is_watch = watchpoints_.handle(info, context, thread.in_mapsan);
  if (!std::exchange(expects_trap, false)) return is_watch;
  context.uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  finish_step();
  return true;
}

}  // namespace mapsan
