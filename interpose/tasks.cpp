#include "interpose/tasks.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <mutex>

#include "interpose/next.h"
#include "interpose/redirects.h"
#include "interpose/session.h"

namespace mapsan::tasks {
namespace {

// Guarded by the lock `task_tables`.
struct Tables {
  boost::unordered_flat_map<std::uintptr_t, WaitPoints> detached;
  boost::unordered_flat_map<pthread_t, SharedWaitPoint> ended_threads;
};

constinit Tables* task_tables = nullptr;

template <typename Work>
auto with_task_tables(const Work& work) {
  const std::scoped_lock held(lock_named(LockName::task_tables));
  if (!task_tables) task_tables = new Tables;
  return work(*task_tables);
}

template <typename Table>
auto take(Table& table, typename Table::key_type key) {
  const auto found = table.find(key);
  typename Table::mapped_type value;
  if (found == table.end()) return value;
  value = std::move(found->second);
  table.erase(found);
  return value;
}

// Only a session can have given a task a past.
void emit(const Event& event) {
  const HookScope scope;
  Session::running()->emit(event);
}

void reach(Task& task, const WaitPoints& points) {
  absl::InlinedVector<WaitPoint*, 8> behind;
  for (const SharedWaitPoint& point : points) {
    if (task.past && point->latest != task.past.get()) behind.push_back(point.get());
  }
  if (!behind.empty()) emit(event::WaitPointsReached{task, {behind.data(), behind.size()}});
}

void end_initial_task(void* own) {
  const std::unique_ptr<Task> task(static_cast<Task*>(own));
  running = nullptr;
  if (!task->past) return;
  const auto ended = std::make_shared<WaitPoint>();
  reach(*task, WaitPoints{ended});
  with_task_tables([&](Tables& tables) { return tables.ended_threads[pthread_self()] = ended; });
}

int level_in_runtime() {
  static const auto kLevel = reinterpret_cast<int (*)()>(next_definition("omp_get_level"));
  return kLevel ? kLevel() : 0;
}

bool can_cancel() {
  static const auto kCancels = reinterpret_cast<int (*)()>(next_definition("omp_get_cancellation"));
  return kCancels && kCancels() != 0;
}

constexpr std::string_view kReductionHidesOrder =
    "they take part in a task reduction, whose tasks need no order";

std::string_view why_order_is_unknown(const Task& parent) {
  if (level_in_runtime() != parent.level())
    return "they are in a parallel region whose beginning mapsan has not seen";
  // A task that is cancelled never runs, and would pass on nothing to those that depend on it.
  if (can_cancel())
    return "OMP_CANCELLATION is set, and mapsan does not see which tasks are cancelled";
  if (parent.takes_part_in_reduction) return kReductionHidesOrder;
  if (parent.is_final()) return kDeferredInFinalTask;
  return "";
}

}  // namespace

Task& start_initial_task(SharedPast inherited) {
  static const pthread_key_t kKey = [] {
    pthread_key_t key;
    pthread_key_create(&key, end_initial_task);
    return key;
  }();
  auto* task = static_cast<Task*>(pthread_getspecific(kKey));
  if (!task) pthread_setspecific(kKey, task = new Task(std::move(inherited)));
  return *(running = task);
}

bool has_company(const Task& task) {
  return task.level() > 0 || program_has_threads || program_yields;
}

void wait_for(Task& task, WaitPoint* point, bool before_start) {
  const Past* latest = point ? point->latest.load() : nullptr;
  if (latest && latest != task.past.get())
    emit(event::TaskWaited{task, *point, before_start, has_company(task)});
}

void wait_for(Task& task, const WaitPoints& points, bool before_start) {
  for (const SharedWaitPoint& point : points) wait_for(task, point.get(), before_start);
}

void reach(Task& task, WaitPoint& point) {
  if (task.past) emit(event::WaitPointsReached{task, std::array{&point}});
}

// libomp may go on without a nowait construct whose parent task has ended.
void leave_barrier(Task& task, WaitPoint& point) {
  if (point.unfinished_constructs > 0)
    order_unseen("the runtime has left a barrier without waiting for them, which is its own fault");
  wait_for(task, &point);
}

void start(Task& task) { wait_for(task, task.take_predecessors(), !task.suspended_parent()); }

[[gnu::noinline]] void finish(std::unique_ptr<Task> task) {
  if (task->past) emit(event::TaskEnds{*task, HostAddress(__builtin_dwarf_cfa())});
  reach(*task, task->ends());
  task->finish();
  Task* parent = task->suspended_parent();
  if (!parent || !task->past) return;
  WaitPoint end;
  reach(*task, end);
  task.reset();
  wait_for(*parent, &end);
}

bool create_nowait(Task& task, const Nowait& nowait) {
  const HookScope scope;
  follow_tasks();
  Task& parent = current();
  bool is_examined = false;
  emit(event::NowaitCreated{parent, task, nowait.site, nowait.caller_stack, nowait.runs_by_itself,
                            why_order_is_unknown(parent), nowait.construct, &is_examined});
  return is_examined;
}

void submitted(OperationId operation, const Site* site) {
  emit(event::NowaitSubmitted{operation, site});
}

void detach(std::uintptr_t event, const WaitPoints& ends) {
  with_task_tables([&](Tables& tables) { return tables.detached[event] = ends, 0; });
}

void fulfil(std::uintptr_t event) {
  reach(current(), with_task_tables([&](Tables& tables) { return take(tables.detached, event); }));
}

void order_unseen(std::string_view how) {
  if (Session::running()) emit(event::OrderUnseen{how});
}

void join_reduction() {
  current().takes_part_in_reduction = true;
  if (current().operation != 0) order_unseen(kReductionHidesOrder);
}

ParallelRegion::~ParallelRegion() {
  // The tasks of the region have all reached one of the two.
  for (WaitPoint& barrier : team_->barriers) leave_barrier(encountering_, barrier);
}

ParallelRegion::Member::~Member() {
  if (!task_.past) return;
  if (task_.has_children()) emit(event::TaskEnds{task_});
  if (task_.past.get() != task_.next_barrier()->latest) reach(task_, *task_.next_barrier());
}

void thread_joined(pthread_t thread) {
  if (!Session::running()) return;
  wait_for(current(), with_task_tables([&](Tables& tables) {
                        return take(tables.ended_threads, thread);
                      }).get());
}

}  // namespace mapsan::tasks
