#include "observe/iterations/race_watch.h"

#include <mutex>

#include "observe/iterations/clashes.h"
#include "observe/rebuilt/observer.h"

namespace mapsan::rebuilt {
namespace {

using Among = KernelThread::Among;

// A critical construct without a name has the lock 0.
constexpr std::uintptr_t kOrderedLock = 1;
// Clearing the records of a new block only spares the look-ups that would show them to be of an earlier one.
constexpr std::size_t kLongestCleared = std::size_t{1} << 20;

RaceWatch& race_watch() { return Observer::running()->races; }

void note_unchecked(WatchedKernel& kernel, bool KernelRaces::* part) {
  const std::scoped_lock held(kernel.lock);
  kernel.found.*part = true;
}

void begin_loop(WatchedThread& thread, std::uintptr_t flags, AnyAddress stack_top,
                KernelThread::Group lanes) {
  using enum ParallelLoop::Schedule;
  const ParallelLoop loop{.pc = lanes.pc,
                          .schedule = (flags & kPrimaryThread) != 0 ? primary_thread
                                      : (flags & kAnyThread) != 0   ? any_thread
                                                                    : fixed,
                          .is_combined = (flags & kCombined) != 0,
                          .collapsed = static_cast<unsigned>(flags / kCollapsed)};
  lanes.among = Among::lanes;
  lanes.may_have_several = (flags & kAmongLanes) != 0;
  thread.is_past_ordered = false;
  thread.order.begin_loop(loop,
                          (flags & kAmongTeams) != 0     ? Among::teams
                          : (flags & kAmongThreads) != 0 ? Among::threads
                                                         : Among::lanes,
                          lanes, stack_top, (flags & kNested) != 0);
}

void release(WatchedThread& thread, std::uintptr_t lock) {
  const auto* held = std::ranges::find(thread.locks, lock);
  if (held != thread.locks.end()) thread.locks.erase(held);
}

void note_changed_scalar(WatchedKernel& kernel, std::string_view name) {
  const std::scoped_lock held(kernel.lock);
  if (std::ranges::count(kernel.found.changed_scalars, name) == 0)
    kernel.found.changed_scalars.push_back(name);
}

}  // namespace

Clash::Guard WatchedThread::guard() const {
  using enum Clash::Guard;
  if (atomics > 0 && !order.is_storing_reduced()) return atomic;
  return !locks.empty() ? lock : is_past_ordered ? past_ordered : none;
}

RaceWatch::RaceWatch(const CopyPairs& of_devices, LastUses& uses, AnyRange device_memory)
    : pairs(of_devices),
      last_uses(uses),
      stamps(static_cast<ThreadId*>(reserve(Stamps::kTableSize * sizeof(ThreadId)))),
      device_memory_(device_memory) {}

void RaceWatch::kernel_starts(AnyAddress stack_top) {
  watched.catch_up();
  const std::scoped_lock held(lock_);
  if (running_++ == 0) {
    if (stamps.forget_owners()) last_uses.give_back_all();
    blocks_.clear();
    has_blocks_ = false;
  }
  watched = {.launched = new WatchedKernel{.number = ++started_,
                                           .stack_top = stack_top,
                                           .outer = watched.launched,
                                           .outer_thread = watched.thread}};
}

KernelRaces RaceWatch::kernel_ends() {
  const std::unique_ptr<WatchedKernel> kernel(watched.launched);
  watched = {.thread = kernel->outer_thread, .launched = kernel->outer};
  summarise();
  KernelRaces& found = kernel->found;
  for (const WatchedThread& thread : kernel->threads) {
    found.has_simd_loops |= thread.has_simd_loops;
    found.has_run_alone |= thread.order.has_run_alone();
    found.has_loops_in_a_row |= thread.order.has_loops_in_a_row();
  }
  found.has_too_many_iterations = stamps.are_used_up();
  const std::scoped_lock held(lock_);
  --running_;
  return std::move(found);
}

void RaceWatch::summarise() {
  WatchedThread* thread = watched.thread;
  watched.order = thread && thread->unchecked == 0 ? thread->order.summary() : OrderSummary();
  const bool is_quick = watched.order.now != 0 && thread->guard() == Clash::Guard::none &&
                        !thread->order.is_storing_reduced();
  watched.quick = is_quick ? &last_uses : nullptr;
  QuickTests& tests = watched.tests = {};
  last_uses.describe_table(tests);
  if (!is_quick) return static_cast<void>(tests.pairs_for_loads = 0);
  const OrderSummary& order = watched.order;
  // Other processors may show a thread's stores to the others in any order.
#ifdef __x86_64__
  if (!order.is_repeated) tests.pairs_for_stores = tests.pairs_for_loads;
#endif
  tests.recent_stores = thread->recent_stores.data();
  tests.now = order.now;
  tests.last = order.last;
  tests.indices = order.indices;
  tests.floor = order.floor;
  tests.siblings_first = order.siblings_first;
  tests.several = order.several.front();
}

void RaceWatch::start_kernel(WatchedKernel& kernel, unsigned flags, KernelThread::Group gangs) {
  gangs.may_have_several = (flags & kSeveralGangs) != 0;
  gangs.repeats_code = (flags & kRedundantGangs) != 0;
  kernel.found.is_checked = true;
  watched.thread = &kernel.threads.emplace_back(kernel, stamps);
  watched.thread->order.start_kernel(kernel.number, gangs, kernel.stack_top);
}

void RaceWatch::enter(std::uintptr_t token, AnyAddress stack_top) {
  auto& group = *reinterpret_cast<KernelThread::RunningGroup*>(token);
  if (watched.thread && &watched.thread->order == group.starter)
    return watched.thread->order.enter(stack_top);
  WatchedKernel& kernel = *static_cast<WatchedKernel*>(group.kernel);
  const std::scoped_lock held(kernel.lock);
  if (kernel.idle.empty()) kernel.idle.push_back(&kernel.threads.emplace_back(kernel, stamps));
  watched.thread = nullptr;
  if (!kernel.idle.back()->order.start_in(group, stack_top)) {
    kernel.found.has_unchecked_threads = true;
    return;
  }
  watched.thread = kernel.idle.back();
  kernel.idle.pop_back();
}

std::uintptr_t RaceWatch::take_step(WatchedThread& thread, Step step, std::uintptr_t first,
                                    std::uintptr_t second, const KernelThread::Group& here) {
  KernelThread& order = thread.order;
  switch (step) {
    case Step::kernel:
    case Step::enter:
      break;
    case Step::limit:
      thread.team_limit = first;
      thread.thread_limit = second;
      break;
    case Step::teams:
    case Step::parallel: {
      KernelThread::Group group = here;
      group.among = step == Step::teams ? Among::teams : Among::threads;
      group.limits_threads_to_one = std::exchange(thread.thread_limit, 0) == 1;
      group.may_have_several = std::exchange(thread.team_limit, 0) != 1 &&
                               (step == Step::teams || !group.limits_threads_to_one);
      group.repeats_code = true;
      group.kernel = &thread.kernel;
      return reinterpret_cast<std::uintptr_t>(&order.fork(group));
    }
    case Step::leave:
      if (first == 0) break;
      order.leave();
      if (order.is_in_first_region()) {
        const std::scoped_lock held(thread.kernel.lock);
        thread.kernel.idle.push_back(std::exchange(watched.thread, nullptr));
      }
      break;
    case Step::join:
      if (first == 0) break;
      order.leave();
      order.join();
      break;
    case Step::reduce:
      ++thread.unchecked;
      break;
    case Step::store_reduced:
      --thread.unchecked;
      order.store_reduced(true);
      break;
    case Step::reduced:
      order.store_reduced(false);
      break;
    case Step::loop:
      begin_loop(thread, first, AnyAddress(second), here);
      break;
    case Step::single:
      if (second == 0) break;
      begin_loop(thread, first, AnyAddress(), here);
      order.begin_iteration({});
      break;
    case Step::loop_end:
      thread.is_past_ordered = false;
      order.end_loop();
      break;
    case Step::share:
      order.share({AnyAddress(first), second});
      break;
    case Step::share_scalar:
      order.share({AnyAddress(first), 1});
      thread.scalars[AnyAddress(first)] = reinterpret_cast<const char*>(second);
      break;
    case Step::barrier:
      order.barrier();
      break;
    case Step::lock:
      if (second == 0) break;
      thread.locks.push_back(first);
      order.learn_from_other_thread();
      break;
    case Step::unlock:
      release(thread, first);
      break;
    case Step::atomic:
      ++thread.atomics;
      break;
    case Step::atomic_end:
      --thread.atomics;
      break;
    case Step::ordered:
      thread.locks.push_back(kOrderedLock);
      order.enter_ordered();
      break;
    case Step::ordered_end:
      release(thread, kOrderedLock);
      thread.is_past_ordered = true;
      break;
    case Step::thread_number:
      order.learn_number(Among::threads);
      break;
    case Step::team_number:
      order.learn_number(Among::teams);
      break;
    case Step::atomic_result:
      order.learn_from_other_thread();
      break;
    case Step::unchecked:
      if (watched.order.now != 0 || order.is_in_region())
        note_unchecked(thread.kernel, &KernelRaces::has_unchecked_parts);
      ++thread.unchecked;
      break;
    case Step::unchecked_end:
      --thread.unchecked;
      break;
    case Step::simd_loop:
      thread.has_simd_loops = true;
      break;
    case Step::allocated:
      add_block({AnyAddress(first), second});
      break;
    case Step::carried_scalar:
      note_carried_scalar(thread, reinterpret_cast<const char*>(first), second, here.pc);
      break;
    case Step::changed_scalar:
      if (second != 0) note_changed_scalar(thread.kernel, reinterpret_cast<const char*>(first));
      break;
  }
  return 0;
}

std::uintptr_t RaceWatch::step(unsigned step, std::uintptr_t first, std::uintptr_t second,
                               const void* pc, const void* stack_pointer) {
  if (this_thread.is_busy) return 0;
  const InRaceWatch inside;
  watched.catch_up();
  RaceWatch& watch = race_watch();
  const KernelThread::Group here{.pc = AnyAddress(pc).value(),
                                 .stack_pointer = AnyAddress(stack_pointer),
                                 .allocations = watch.allocations_.load(std::memory_order_relaxed)};
  const auto kind = static_cast<Step>(step);
  WatchedKernel* launched = watched.launched;
  std::uintptr_t result = 0;
  if (kind == Step::kernel && launched && !launched->found.is_checked) {
    launched->other_scalars = second != 0 ? reinterpret_cast<const char*>(second) : "";
    watch.start_kernel(*launched, first, here);
  } else if (kind == Step::enter && first != 0) {
    watch.enter(first, AnyAddress(second));
  } else if (watched.thread) {
    result = watch.take_step(*watched.thread, kind, first, second, here);
  }
  watch.summarise();
  return result;
}

void RaceWatch::iteration(std::uintptr_t first, std::uintptr_t second, std::uintptr_t third) {
  WatchedThread* thread = watched.thread;
  if (!thread || this_thread.is_busy) return;
  const InRaceWatch inside;
  watched.catch_up();
  thread->is_past_ordered = false;
  thread->order.begin_iteration({first, second, third});
  race_watch().summarise();
}

void RaceWatch::allocated(AnyRange block) {
  if (this_thread.is_busy) return;
  const InRaceWatch inside;
  add_block(block);
}

void RaceWatch::add_block(AnyRange block) {
  if (block.empty() || !block.begin) return;
  if (watched.order.now != 0 && block.size <= kLongestCleared) last_uses.clear(block);
  const std::scoped_lock held(lock_);
  auto first = blocks_.upper_bound(block.begin);
  if (first != blocks_.begin() &&
      std::prev(first)->first + std::prev(first)->second.size > block.begin)
    --first;
  blocks_.erase(first, blocks_.lower_bound(block.end()));
  blocks_[block.begin] = {block.size, ++allocations_};
  has_blocks_.store(true, std::memory_order_relaxed);
}

std::uint64_t RaceWatch::allocation_at(AnyAddress address) {
  if (!has_blocks_.load(std::memory_order_relaxed)) return 0;
  const std::scoped_lock held(lock_);
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return 0;
  const auto& [begin, block] = *std::prev(after);
  return address - begin < block.size ? block.number : 0;
}

}  // namespace mapsan::rebuilt
