#include "interpose/openacc/queues.h"

#include <map>
#include <mutex>
#include <utility>

#include "interpose/hook.h"
#include "interpose/next.h"
#include "interpose/openacc/declared_arrays.h"
#include "interpose/openacc/devices.h"
#include "interpose/tasks.h"

namespace mapsan::openacc {

using gomp::GompRuntime;
using gomp::kNoQueue;

MAPSAN_HOOK void acc_wait(int queue);

namespace {

// By device and number, for all threads. Guarded by the lock `task_tables`.
std::map<std::pair<int, int>, SharedWaitPoint>& queues() {
  static auto* const kQueues = new std::map<std::pair<int, int>, SharedWaitPoint>;
  return *kQueues;
}

SharedWaitPoint queue_at(int device, int number) {
  const std::scoped_lock held(lock_named(LockName::task_tables));
  SharedWaitPoint& point = queues()[{device, number}];
  if (!point) point = std::make_shared<WaitPoint>();
  return point;
}

WaitPoints awaited_by(const Queueing& queueing, int device) {
  const std::scoped_lock held(lock_named(LockName::task_tables));
  WaitPoints points;
  if (queueing.waits_for_all) {
    for (const auto& [key, point] : queues()) {
      if (key.first == device) points.push_back(point);
    }
  }
  for (const int number : queueing.waits) {
    if (const auto found = queues().find({device, number}); found != queues().end())
      points.push_back(found->second);
  }
  return points;
}

bool has_real_queues(const GompRuntime* runtime) { return !runtime || runtime->has_real_devices(); }

// A library such as cuBLAS may have put work of its own on a queue's stream.
void drain_all(GompRuntime* runtime, const Queueing& queueing) {
  if (!has_real_queues(runtime)) return;
  const HookScope scope;
  if (queueing.waits_for_all) {
    start_device();
    MAPSAN_NEXT(GOACC_wait)(kNoQueue, 0);
  }
  for (const int number : queueing.waits) drain(runtime, number);
  drain(runtime, queueing.queue);
}

int device_for(GompRuntime* runtime, int given) {
  if (!runtime) return given;
  return given == gomp::kOnHost ? runtime->host_device() : current_device(*runtime);
}

void wait_for(Queueing queueing, int queue) {
  queueing.queue = queue;
  GompRuntime* runtime = runtime_for_call();
  runtime ? wait(*runtime, queueing) : drain_all(nullptr, queueing);
}

}  // namespace

// In a list, the default queue stands for all.
void Queueing::read_waits(int count, std::va_list& arguments) {
  for (; count > 0; --count) {
    // NOLINTNEXTLINE(clang-analyzer-security.VAList): the hook has started it.
    waits.push_back(va_arg(arguments, int));
    waits_for_all |= waits.back() == gomp::kDefaultQueue;
  }
}

void drain(GompRuntime* runtime, int queue) {
  if (queue == kNoQueue || !has_real_queues(runtime)) return;
  const HookScope scope;
  start_device();
  // An old libgomp, which has no runtime here, ends the program if the queue has never had work.
  runtime ? MAPSAN_NEXT(acc_wait)(queue) : MAPSAN_NEXT(GOACC_wait)(kNoQueue, 0);
}

void wait(GompRuntime& runtime, const Queueing& queueing) {
  drain_all(&runtime, queueing);
  const int device = current_device(runtime);
  const HookScope scope;
  if (queueing.queue == kNoQueue)
    return tasks::wait_for(tasks::current(), awaited_by(queueing, device));
  const SharedWaitPoint queue = queue_at(device, queueing.queue);
  const std::unique_ptr<Task> task =
      Task::on_queue(tasks::current(), queue, awaited_by(queueing, device));
  tasks::start(*task);
  tasks::reach(*task, *queue);
  task->finish();
}

void submit(gomp::Call call, const Queueing& queueing) {
  GompRuntime* runtime = runtime_for_call();
  const bool is_skipped = call.device == gomp::kOnHost;
  call.language = Language::openacc;
  call.device = device_for(runtime, call.device);
  if (!runtime) return drain_all(nullptr, queueing), call.forward(call);
  map_declared_arrays(*runtime, call);
  if (queueing.queue == kNoQueue || !runtime->runs_on_device(call.device)) {
    // libgomp ignores the wait clause of a directive whose condition is false.
    if (!is_skipped && (queueing.waits_for_all || !queueing.waits.empty()))
      wait(*runtime, queueing);
    if (call.device == runtime->host_device()) call.device = gomp::kOnHost;
    return gomp::check(call);
  }
  drain_all(runtime, queueing);
  std::unique_ptr<Task> task;
  {
    const HookScope scope;
    task = Task::on_queue(tasks::current(), queue_at(call.device, queueing.queue),
                          awaited_by(queueing, call.device));
  }
  gomp::check_on_queue(call, std::move(task));
}

void begin_region(gomp::Call call) {
  GompRuntime* runtime = runtime_for_call();
  call.language = Language::openacc;
  call.device = device_for(runtime, call.device);
  if (runtime && call.device == runtime->host_device()) call.device = gomp::kOnHost;
  if (runtime) map_declared_arrays(*runtime, call);
  gomp::begin_region(call);
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): the compiler calls it so.
void GOACC_wait(int queue, int count, ...) {
  Queueing queueing{.waits_for_all = count == 0};
  std::va_list arguments;
  va_start(arguments, count);
  queueing.read_waits(count, arguments);
  va_end(arguments);
  wait_for(std::move(queueing), queue);
}

// libgomp calls these itself, under `drain`.

void acc_wait(int queue) {
  inside_hook ? MAPSAN_NEXT(acc_wait)(queue) : wait_for({.waits = {queue}}, kNoQueue);
}

MAPSAN_HOOK void acc_wait_all() {
  inside_hook ? MAPSAN_NEXT(acc_wait_all)() : wait_for({.waits_for_all = true}, kNoQueue);
}

MAPSAN_HOOK int acc_async_test(int queue) {
  return inside_hook ? MAPSAN_NEXT(acc_async_test)(queue) : (acc_wait(queue), 1);
}

MAPSAN_HOOK int acc_async_test_all() { return acc_wait_all(), 1; }
MAPSAN_HOOK void acc_async_wait(int queue) { acc_wait(queue); }
MAPSAN_HOOK void acc_async_wait_all() { acc_wait_all(); }
MAPSAN_HOOK void acc_wait_async(int awaited, int queue) { wait_for({.waits = {awaited}}, queue); }
MAPSAN_HOOK void acc_wait_all_async(int queue) { wait_for({.waits_for_all = true}, queue); }

}  // namespace mapsan::openacc
