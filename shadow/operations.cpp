#include "shadow/operations.h"

#include <algorithm>

#include "shadow/caps.h"

namespace mapsan {
namespace {

using Stage = Operation::Stage;

bool includes(const Past& past, const Past& other) {
  return boost::icl::contains(past.finished, other.finished) &&
         boost::icl::contains(past.created, other.created);
}

bool exclude_each_other(const Operation& one, const Operation& other) {
  const auto are_rivals = [](const Exclusion& own, const Exclusion& others) {
    return own.set == others.set && own.member != others.member;
  };
  return std::ranges::find_first_of(one.exclusive, other.exclusive, are_rivals) !=
         one.exclusive.end();
}

// Whatever would race with the older one from now on races with the newer one too.
bool stands_in_for(const Operation& newer, const Operation& older) {
  const auto same = [](const StorageUse& one, const StorageUse& other) {
    return one.range == other.range && !other.holds_reference && (one.changed || !other.changed) &&
           !other.host_hash;
  };
  return older.site == newer.site && older.device == newer.device &&
         older.stage == Stage::finished && has_finished(newer.past, older.id) &&
         std::ranges::equal(newer.uses, older.uses, same);
}

void set(WaitPoint& point, SharedPast past) {
  point.latest = past.get();
  point.past = std::move(past);
}

}  // namespace

bool has_created(const SharedPast& past, OperationId id) {
  return past && boost::icl::contains(past->created, id);
}

bool has_finished(const SharedPast& past, OperationId id) {
  return past && boost::icl::contains(past->finished, id);
}

Order order_of(const Operation& earlier, const Operation& later) {
  if (has_finished(later.past, earlier.id) || !earlier.order_is_known || !later.order_is_known ||
      exclude_each_other(earlier, later))
    return Order::safe;
  return (earlier.is_nowait && has_created(later.past, earlier.id)) ||
                 (later.is_nowait && has_created(earlier.past, later.id))
             ? Order::not_awaited
             : Order::unrelated;
}

const Operation* not_awaited_of(const Operation& one, const Operation& other) {
  return one.is_nowait && (!other.is_nowait || one.id < other.id) ? &one : &other;
}

Operation& Operations::create(const Task& task) {
  auto& operation = waiting_[++last_id_];
  operation = std::make_unique<Operation>();
  operation->id = last_id_;
  // A construct with depend has a task of its own, even without nowait.
  operation->creator =
      task.is_target() && task.suspended_parent() ? task.suspended_parent() : &task;
  operation->in_parallel_region = task.level() > 0;
  operation->thread = std::this_thread::get_id();
  return *operation;
}

Operation& Operations::create_nowait(Task& parent, Task& task) {
  Operation& operation = create(parent);
  operation.is_nowait = true;
  Past past = parent.past ? *parent.past : Past();
  past.created.add(operation.id);
  task.past = parent.past = shortened(std::move(past));
  task.operation = operation.id;
  return operation;
}

bool Operations::begin(Operation& operation, const Task& task) {
  operation.stage = Stage::running;
  operation.past = task.past;
  operation.exclusive = task.exclusive();
  begun_.push_back(std::move(waiting_.extract(operation.id).mapped()));
  if (begun_.size() <= caps::kRememberedConstructs) return true;
  const auto is_over = [](const auto& each) { return each->stage == Stage::finished; };
  auto oldest = std::ranges::find_if(begun_, [&](const auto& each) {
    return is_over(each) && (each->was_awaited || !each->is_nowait);
  });
  const bool has_room = oldest != begun_.end();
  if (!has_room) oldest = std::ranges::find_if(begun_, is_over);
  if (oldest != begun_.end()) begun_.erase(oldest);
  return has_room;
}

void Operations::finish(Operation& operation, Task& task) {
  operation.stage = Stage::finished;
  Past past = task.past ? *task.past : Past();
  past.finished.add(operation.id);
  // One that has not begun may belong between the two.
  if (std::ranges::none_of(waiting() | std::views::take(1),
                           [&](const Operation& each) { return each.id < operation.id; }))
    std::erase_if(begun_, [&](const auto& older) { return stands_in_for(operation, *older); });
  task.past = shortened(std::move(past));
}

void Operations::reach(Task& task, WaitPoint& point) {
  if (empty()) task.past.reset();
  set(point, merged(point.past, task.past));
}

std::vector<Operation*> Operations::wait(Task& task, WaitPoint& point) {
  if (empty()) set(point, nullptr);
  const SharedPast before = std::exchange(task.past, merged(task.past, point.past));
  std::vector<Operation*> learnt;
  for (Operation& each : begun()) {
    if (each.is_nowait && !has_finished(before, each.id) && has_finished(task.past, each.id))
      learnt.push_back(&each);
  }
  return learnt;
}

void Operations::retire(Task& task) {
  if (!task.is_alone()) return;
  std::erase_if(begun_, [&](const auto& each) { return has_finished(task.past, each->id); });
  if (empty()) task.past.reset();
}

void Operations::forget_storage(HostRange storage) {
  for (Operation& each : begun()) {
    if (each.stage == Stage::finished)
      std::erase_if(each.uses, [&](const StorageUse& use) { return use.range.overlaps(storage); });
  }
}

void Operations::clear() {
  waiting_.clear();
  begun_.clear();
}

Operation* Operations::find(OperationId id) const {
  if (const auto found = waiting_.find(id); found != waiting_.end()) return found->second.get();
  const auto latest_first = std::views::reverse(begun_);
  const auto found =
      std::ranges::find_if(latest_first, [&](const auto& each) { return each->id == id; });
  return found == latest_first.end() ? nullptr : found->get();
}

// Of two equal pasts the incoming one stays, so that the threads of a team come to share one.
SharedPast Operations::merged(const SharedPast& own, const SharedPast& incoming) const {
  if (empty()) return {};
  if (!own || (incoming && includes(*incoming, *own))) return incoming;
  if (!incoming || includes(*own, *incoming)) return own;
  return shortened({own->created + incoming->created, own->finished + incoming->finished});
}

SharedPast Operations::shortened(Past past) const {
  shorten(past.created);
  shorten(past.finished);
  return std::make_shared<const Past>(std::move(past));
}

// Fills the gaps that hold only operations that have been dropped.
void Operations::shorten(Past::Ids& ids) const {
  constexpr std::size_t kFew = 8;
  if (ids.iterative_size() <= kFew + begun_.size() + waiting_.size()) return;
  const OperationId last = boost::icl::last(ids);
  Past::Ids filled(Past::Ids::interval_type::closed(0, last));
  for_each([&](const Operation& each) {
    if (!boost::icl::contains(ids, each.id)) filled.subtract(each.id);
  });
  ids = std::move(filled);
}

}  // namespace mapsan
