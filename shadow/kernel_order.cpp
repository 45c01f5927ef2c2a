#include "shadow/kernel_order.h"

#include <algorithm>
#include <mutex>
#include <span>

#include "shadow/caps.h"

namespace mapsan {
namespace {

using Among = KernelThread::Among;
using Member = KernelThread::Member;
using Place = Member::Place;
using Schedule = ParallelLoop::Schedule;

constexpr int kNumberBits = 12;
static_assert(caps::kThreadsOfKernel == 1U << kNumberBits);
constexpr ThreadId kSameThread = ~ThreadId{0};
constexpr ThreadId kSameTeam = kSameThread << kNumberBits;
constexpr ThreadId kSameKernel = kSameTeam << kNumberBits;

constexpr Stamp kLargestBlock = 1 << 16;
constexpr std::uint64_t kLastStamp = 2 * (caps::kIterationsOfKernel - kLargestBlock);

// In place of the number of an iteration.
constexpr std::uint32_t kAnyIteration = UINT32_MAX;
constexpr std::uint32_t kOnPrimaryThread = UINT32_MAX - 1;
constexpr std::uint32_t kOutsideLoops = UINT32_MAX - 2;

bool knows_number(const Member& member) {
  return member.knows_number.load(std::memory_order_relaxed);
}

bool is_one_of_several(const Member& member) {
  return member.group->may_have_several && !knows_number(member);
}

bool is_in_loop(const Member& member) {
  return member.place == Place::before_iteration || member.place == Place::in_iteration;
}

bool is_in_combined_loop(const Member* team) {
  return team && is_in_loop(*team) && team->loop.is_combined;
}

// Whether the iterations of the member's loop may go to different teams.
bool spans_teams(const Member& member) {
  const Member* team = member.group->outer;
  return is_in_combined_loop(team) && is_one_of_several(*team);
}

bool has_parallel_iterations(const Member& member) {
  return !knows_number(member) && (member.group->may_have_several || spans_teams(member));
}

bool is_repeated(const Member& member) {
  return member.place == Place::outside_loop && member.group->repeats_code &&
         is_one_of_several(member);
}

std::uint32_t iteration_of(const Member& member) {
  if (member.loop.schedule == Schedule::primary_thread) return kOnPrimaryThread;
  return member.loop.schedule == Schedule::fixed && !member.loop.is_combined ? member.iterations - 1
                                                                             : kAnyIteration;
}

void end_stretch(Member& member) {
  if (member.place == Place::in_iteration && !member.stretches.empty() && !member.loop.is_combined)
    member.stretches.back().last_iteration = member.iterations - 1;
}

}  // namespace

Stamp Stamps::take(Stamp count, ThreadId thread) {
  const auto first =
      static_cast<Stamp>(std::min(next_.fetch_add(count, std::memory_order_acq_rel), kLastStamp));
  for (Stamp each = first; each < first + count; each += kBlock) owners_[index_of(each)] = thread;
  return first;
}

bool Stamps::are_used_up() const { return next_.load(std::memory_order_relaxed) > kLastStamp; }

bool Stamps::forget_owners() {
  const bool starts_again = next_ > caps::kIterationsOfKernel;
  if (starts_again) next_ = kBlock;
  first_owned_ = static_cast<Stamp>(next_);
  return starts_again;
}

void KernelThread::skip_ahead(Stamp count) {
  const Stamp first = stamps_.take(block_size_ = count, id_);
  if (first != end_) own_since_ = first;
  next_ = first;
  end_ = first + count;
}

Stamp KernelThread::next_stamp() {
  if (next_ == end_) skip_ahead(std::min(2 * block_size_, kLargestBlock));
  return next_++;
}

KernelThread::Level& KernelThread::add_level() {
  if (depth_ == levels_.size()) levels_.emplace_back();
  return levels_[depth_++];
}

void KernelThread::begin_outside_loop(Member& member) {
  member.place = Place::outside_loop;
  member.own = next_stamp();
  member.shared.clear();
  if (member.group->may_have_several) member.stretches.push_back({member.own, kOutsideLoops, 0});
}

void KernelThread::start_member(Member& member, RunningGroup& group, AnyAddress stack_top) {
  member.group = &group;
  member.is_on_other_thread = group.starter != this;
  member.knows_number.store(false, std::memory_order_relaxed);
  member.barriers = 0;
  member.mask = !group.outer ? kSameKernel : group.among == Among::teams ? kSameTeam : kSameThread;
  member.phase = group.phase;
  // With one member, what is private to it is decided further out.
  member.stack_top =
      stack_top && (group.may_have_several || !group.outer || member.is_on_other_thread)
          ? stack_top
          : group.outer->stack_top;
  member.stretches.clear();
  begin_outside_loop(member);
  member.first = member.own;
  top_ = &member;
}

void KernelThread::start_kernel(unsigned number, const Group& gangs, AnyAddress stack_top) {
  id_ = number << (2 * kNumberBits);
  depth_ = learnt_at_ = end_ = 0;
  top_ = nullptr;
  stores_reduced_ = false;
  skip_ahead();
  fork(gangs);
  enter(stack_top);
}

bool KernelThread::start_in(RunningGroup& group, AnyAddress stack_top) {
  const unsigned number = ++group.other_threads;
  if (number >= caps::kThreadsOfKernel || group.outer->mask == kSameThread) return false;
  id_ = group.starter->id_ | (number << (group.among == Among::teams ? kNumberBits : 0));
  depth_ = learnt_at_ = end_ = 0;
  stores_reduced_ = false;
  skip_ahead();
  start_member(add_level().member, group, stack_top);
  return true;
}

bool KernelThread::is_in_region() const {
  const Member* member = top_;
  while (member->group->among == Among::lanes) member = member->group->outer;
  return member->group->outer != nullptr;
}

KernelThread::RunningGroup& KernelThread::fork(Group group) {
  // Each time that a combined loop starts its threads, another team might have done so.
  if (is_in_combined_loop(top_)) begin_stretch_of_iterations();
  if (top_ && group.among == Among::threads && top_->group->limits_threads_to_one)
    group.may_have_several = false;
  Level& level = add_level();
  RunningGroup& running = level.group;
  static_cast<Group&>(running) = group;
  running.outer = top_;
  running.starter = this;
  running.other_threads = running.barriers = level.entries = 0;
  running.phase = next_stamp();
  // Until it enters, its code only sets up its private variables.
  level.member.group = &running;
  level.member.place = Place::before_iteration;
  level.member.loop = {};
  level.member.knows_number.store(false, std::memory_order_relaxed);
  top_ = &level.member;
  return running;
}

void KernelThread::enter(AnyAddress stack_top) {
  Level& level = levels_[depth_ - 1];
  ++level.entries;
  start_member(level.member, level.group, stack_top);
}

void KernelThread::leave() {
  // A cancelled region may have left a loop unfinished.
  while (top_->group->among == Among::lanes) join();
  top_->place = Place::has_left;
}

void KernelThread::join() {
  const Level& level = levels_[--depth_];
  const Member& member = level.member;
  top_ = level.group.outer;
  has_run_alone_ |= knows_number(member) && level.group.may_have_several &&
                    level.entries + level.group.other_threads < 2;
  if (level.group.other_threads > 0) skip_ahead();
  // A later loop may give the same iterations to this team.
  if (!is_in_combined_loop(top_) || !top_->group->may_have_several) return;
  // Its iterations are in series, for all that is known.
  if (knows_number(member))
    return top_->stretches.push_back(
        {member.first, kOnPrimaryThread, top_->loop.pc, UINT32_MAX, true});
  for (Member::Stretch stretch : member.stretches) {
    if (stretch.iteration == kOutsideLoops) stretch.iteration = kAnyIteration;
    stretch.loop = top_->loop.pc;
    stretch.is_of_primary_thread = true;
    top_->stretches.push_back(stretch);
  }
}

void KernelThread::barrier() {
  Member& member = *top_;
  RunningGroup& group = *member.group;
  if (group.among != Among::threads || member.place == Place::has_left) return;
  {
    const std::scoped_lock held(group.lock);
    if (group.other_threads > 0) skip_ahead();
    if (++member.barriers > group.barriers) {
      group.barriers = member.barriers;
      group.phase = next_stamp();
    }
    member.phase = group.phase;
  }
  const bool was_in_loop = is_in_loop(member);
  member.stretches.clear();
  begin_outside_loop(member);
  if (!was_in_loop) return;
  member.place = Place::before_iteration;
  member.loop_stamp = next_stamp();
}

void KernelThread::begin_loop(const ParallelLoop& loop, Among among, const Group& lanes,
                              AnyAddress stack_top, bool is_nested) {
  const Member* outer = top_;
  const bool has_members = among == outer->group->among && among != Among::lanes &&
                           outer->place == Place::outside_loop &&
                           (outer->group->may_have_several || !lanes.may_have_several);
  if (!has_members) {
    fork(lanes);
    enter(stack_top);
  }
  Member& member = *top_;
  member.place = Place::before_iteration;
  member.loop = loop;
  member.loop_stamp = next_stamp();
  member.iterations = 0;
  member.allocations = lanes.may_have_several ? lanes.allocations : member.group->allocations;
  member.loop_stack_pointer = lanes.stack_pointer;
  if (has_members && member.group->may_have_several) {
    has_loops_in_a_row_ |= member.stretches.size() > 1;
    member.stretches.push_back({member.loop_stamp, kAnyIteration, loop.pc});
  }
  if (!is_nested || has_members || !is_in_loop(*outer)) return;
  // The outer loop has put its private arrays of varying size on the stack.
  member.shared = outer->shared;
  const AnyRange between = AnyRange::between(lanes.stack_pointer, outer->loop_stack_pointer);
  if (!between.empty()) member.shared.push_back(between);
}

void KernelThread::begin_stretch_of_iterations() {
  Member& member = *top_;
  if (!is_in_loop(member)) return;
  const bool keeps_stamp = member.place == Place::in_iteration && knows_number(member);
  end_stretch(member);
  member.place = Place::in_iteration;
  ++member.iterations;
  if (keeps_stamp) return;
  member.own = next_stamp();
  if (member.group->among != Among::lanes && has_parallel_iterations(member))
    member.stretches.push_back({member.own, iteration_of(member), member.loop.pc});
}

void KernelThread::begin_iteration(const OuterIndices& outer) {
  Member& member = *top_;
  if (can_go_on(member)) {
    member.own = next_++;
    ++member.iterations;
  } else {
    begin_stretch_of_iterations();
  }
  const auto same =
      member.iterations == 1 ? 0 : std::ranges::mismatch(outer, member.indices).in1 - outer.begin();
  std::fill(member.indices_since.begin() + same, member.indices_since.end(), member.own);
  member.indices = outer;
}

void KernelThread::end_loop() {
  if (top_->group->among == Among::lanes) return join();
  if (!is_in_loop(*top_)) return;
  end_stretch(*top_);
  begin_outside_loop(*top_);
}

void KernelThread::learn_number(Among among) {
  for (Member* member = top_; member; member = member->group->outer) {
    if (member->group->among == among)
      return member->knows_number.store(true, std::memory_order_relaxed);
  }
}

void KernelThread::learn_from_other_thread() {
  learnt_at_ = std::max(top_->own, next_ - 1);
  // What it has learnt may be a number that no other team or thread gets.
  for (Member* member = top_; member && member->place == Place::outside_loop;
       member = member->group->outer)
    member->knows_number.store(true, std::memory_order_relaxed);
}

// Null if the thread's accesses are not checked.
const Member* KernelThread::current() const {
  const Member* member = top_;
  if (is_storing_reduced()) member = member->is_on_other_thread ? nullptr : member->group->outer;
  return member && member->place != Place::before_iteration ? member : nullptr;
}

OrderSummary KernelThread::summary() const {
  const Member* inner = current();
  if (!inner) return {};
  OrderSummary made{.stack_top = inner->stack_top};
  std::size_t several = 0;
  for (const Member* member = inner; member; member = member->group->outer) {
    made.is_repeated |= is_repeated(*member);
    if (member->group->may_have_several) made.floor = member->phase;
    if (is_in_loop(*member) && has_parallel_iterations(*member) && several < 4)
      made.several[several++] = member->loop_stamp;
    if (member->group->may_have_several && several < 4) made.several[several++] = member->phase;
  }
  if (made.floor == 0) return {};
  made.now = inner->own;
  made.last = inner == top_ && can_go_on(*inner) ? end_ - 1 : 0;
  made.indices = inner->indices;
  const bool has_siblings = is_in_loop(*inner) && has_parallel_iterations(*inner);
  made.siblings_first = has_siblings ? std::max(inner->loop_stamp, own_since_) : made.now;
  made.siblings_first = std::min(made.siblings_first, made.now);
  // Its own finished loops or, if it has had none, what has come before its construct.
  const Member* outer = inner->group->outer;
  const bool has_had_loops = next_ > made.now + 1;
  if (has_had_loops || outer) {
    const Stamp end = has_had_loops ? next_ : inner->phase;
    made.ordered_first = std::max(has_had_loops ? made.now : outer->own, own_since_);
    made.ordered_count = end - std::min(end, made.ordered_first);
  }
  for (const AnyRange array : inner->shared)
    made.shared = made.shared.empty() ? array : made.shared.hull(array);
  return made;
}

// Whether the other teams, threads or iterations beside this member have no part in the storage.
bool KernelThread::is_private(const Member& member, const Whereabouts& where, bool in_loop) const {
  if (where.allocation > (in_loop ? member.allocations : member.group->allocations)) return true;
  AnyAddress bottom = where.stack_pointer;
  for (const Member* inner = top_; inner != &member; inner = inner->group->outer) {
    if (!inner->is_on_other_thread) continue;
    if (AnyRange::between(bottom, inner->stack_top).contains(where.address)) return true;
    bottom = inner->group->stack_pointer;
  }
  const auto holds_it = [&](AnyRange array) { return array.contains(where.address); };
  return holds_it(AnyRange::between(bottom, member.stack_top)) &&
         !(in_loop && std::ranges::any_of(member.shared, holds_it));
}

// For an ordered access that was made within `from`.
Relation KernelThread::repetition(const Member* from, const Whereabouts& where) const {
  for (const Member* member = from; member; member = member->group->outer) {
    if (is_repeated(*member) && !is_private(*member, where, false)) {
      return {.kind = Relation::Kind::repeated,
              .construct = member->group->pc,
              .is_among_teams = member->group->among == Among::teams,
              .across_teams = member->group->among == Among::teams};
    }
  }
  return {Relation::Kind::ordered};
}

// For a stamp that the member has had since the last barrier, and before its present stretch.
Relation KernelThread::earlier_in_member(const Member& member, Stamp earlier,
                                         ThreadId owner) const {
  using enum Relation::Kind;
  if (!has_parallel_iterations(member)) return {ordered};
  if (is_in_loop(member) && earlier >= member.loop_stamp) {
    Relation found{other_iteration, member.loop_stamp};
    if (earlier == member.loop_stamp || member.loop.collapsed < 2) return found;
    const auto told =
        std::span(member.indices_since).first(std::min(member.loop.collapsed - 1, 3U));
    found.shared_indices = static_cast<int>(std::ranges::upper_bound(told, earlier) - told.begin());
    return found;
  }
  const auto next =
      std::ranges::upper_bound(member.stretches, earlier, {}, &Member::Stretch::first);
  if (next == member.stretches.begin()) return {ordered};
  const Member::Stretch& stretch = *std::prev(next);
  if (stretch.iteration == kOutsideLoops) {
    return {member.group->repeats_code && member.group->may_have_several ? repeated : ordered};
  }
  if (may_be_same_iteration(member, stretch, earlier, owner)) return {ordered};
  return {.kind = other_loop, .several = member.phase, .other_loop = stretch.loop};
}

// Two loops with a fixed schedule give the same iteration to the same team and thread.
bool KernelThread::may_be_same_iteration(const Member& member, const Member::Stretch& stretch,
                                         Stamp earlier, ThreadId owner) const {
  if (member.place != Place::in_iteration) return false;
  // Only a team's primary thread counts the iterations of a combined loop, and only its own.
  if (member.loop.is_combined != stretch.is_of_primary_thread)
    return stretch.iteration != kAnyIteration;
  const Member* counting = &member;
  if (member.loop.is_combined) {
    for (const Member* inner = top_; inner != &member; inner = inner->group->outer)
      counting = inner;
    const bool was_on_other_thread = (owner & ~kSameTeam) != 0;
    if (knows_number(*counting) || stretch.iteration == kOnPrimaryThread) return true;
    if (counting->is_on_other_thread || was_on_other_thread)
      return counting->is_on_other_thread && was_on_other_thread;
  }
  std::uint32_t iteration = stretch.iteration;
  if (iteration < kOutsideLoops)
    iteration = std::min(iteration + (earlier - stretch.first), stretch.last_iteration);
  return counting->place == Place::in_iteration && iteration != kAnyIteration &&
         iteration == iteration_of(*counting);
}

Relation KernelThread::relation_to(Stamp earlier, const Whereabouts& where) const {
  using enum Relation::Kind;
  const ThreadId owner = stamps_.owner(earlier);
  const auto shares = [&](ThreadId mask) { return ((owner ^ id_) & mask) == 0; };
  for (const Member* member = current(); member; member = member->group->outer) {
    const RunningGroup& group = *member->group;
    const bool is_members = shares(member->mask) && earlier >= member->first;
    if (is_members && earlier >= member->own) return repetition(member, where);
    if (earlier < member->phase || !shares(group.outer ? group.outer->mask : kSameKernel)) continue;
    Relation found = is_members && earlier != member->phase
                         ? earlier_in_member(*member, earlier, owner)
                         : Relation{other_thread, member->phase};
    const bool in_one_loop =
        found.kind == other_iteration || (found.kind == other_thread && is_in_loop(*member));
    if (found.kind == ordered) return repetition(group.outer, where);
    if (is_private(*member, where, in_one_loop)) return {unrelated};
    found.construct = is_in_loop(*member) ? member->loop.pc : group.pc;
    found.is_in_loop = is_in_loop(*member);
    found.is_among_teams = group.among == Among::teams;
    found.across_teams =
        found.is_among_teams || (spans_teams(*member) && !is_private(*group.outer, where, false));
    found.may_be_ordered = learnt_at_ >= (knows_number(*member) ? member->first : member->own);
    found.has_waited = in_one_loop && member->waited_in == member->own;
    return found;
  }
  return {unrelated};
}

Relation KernelThread::relation_in_loop(unsigned loops_out) const {
  const Member* member = top_;
  for (; member && loops_out > 0; --loops_out) member = member->group->outer;
  if (!member || !is_in_loop(*member) || !has_parallel_iterations(*member)) return {};
  return {.kind = Relation::Kind::other_iteration, .construct = member->loop.pc};
}

}  // namespace mapsan
