// Drives an Engine with the events that the hooks would emit for a program, with no preloading.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <source_location>
#include <thread>

#include "process/heap.h"
#include "tests/unit/engine/fakes.h"

namespace mapsan {

// A heap block of the program.
class Array {
 public:
  static constexpr std::size_t kLength = 32;

  // The vector goes on after the block, so that a section that is too long harms nothing.
  explicit Array(std::string name) : name_{std::move(name)}, values_(2 * kLength) {
    heap::blocks.add(values_.data(), range().size, 0);
  }
  ~Array() { heap::blocks.remove(values_.data()); }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  int& operator[](std::size_t index) { return values_[index]; }
  [[nodiscard]] HostRange range() const {
    return {HostAddress(values_.data()), kLength * sizeof(int)};
  }
  // The list item NAME[0:length].
  [[nodiscard]] Item item(Item type = {}, std::size_t length = kLength) const {
    type.range = {range().begin, length * sizeof(int)};
    type.base = type.range.begin;
    type.name = &name_;
    return type;
  }
  [[nodiscard]] Item to() const { return item({.to = true}); }
  [[nodiscard]] Item from() const { return item({.from = true}); }
  [[nodiscard]] Item tofrom() const { return item({.to = true, .from = true}); }

 private:
  Name name_;
  std::vector<int> values_;
};

// Each as "SEVERITY RULE VARIABLE".
using Findings = std::multiset<std::string>;

// Any number of threads may use one, except at level access. A construct's site is its line in the test.
class Replay {
 public:
  using Items = std::initializer_list<Item>;
  using Line = std::source_location;
  using Body = std::function<void()>;

  explicit Replay(Level level = Level::map, DeviceKind kind = DeviceKind::cpu)
      : options{.level = level},
        runtime(kind, calls),
        driver(runtime, calls),
        plugins(kind == DeviceKind::with_driver ? &driver : nullptr, calls),
        engine({options, runtime, symbols, plugins, sink}) {
    if (!heap::tracks_malloc) heap::tracks_malloc = heap::blocks.reserve();
    engine.dispatch(event::DevicesAvailable{.has_cpu_device = kind == DeviceKind::cpu});
  }

  Array& array(std::string name) {
    const std::scoped_lock held(mutex_);
    return arrays_.emplace_back(std::move(name));
  }
  int* copy_of(const Array& array) {
    return static_cast<int*>(runtime.device_address(0, array.range().begin).pointer());
  }

  void enter(Items items, Line line = Line::current()) {
    run({.kind = ConstructKind::enter_data, .items = items}, {}, line);
  }
  void exit(Items items, Line line = Line::current()) {
    run({.kind = ConstructKind::exit_data, .items = items}, {}, line);
  }
  void update(Items items, Line line = Line::current()) {
    run({.kind = ConstructKind::update, .items = items}, {}, line);
  }
  void kernel(Items items, const Body& body = {}, Line line = Line::current()) {
    run({.items = items}, body, line);
  }
  void run(Construct construct, const Body& body = {}, Line line = Line::current()) {
    construct.site = site_at(line);
    for (std::uint32_t position = 0; Item& item : construct.items) item.argument = position++;
    ConstructRun run(construct);
    engine.dispatch(event::ConstructBegins{run});
    // A real runtime ends the program at a fatal step.
    if (!run.on_device || run.plan.fatal()) return;
    const bool is_kernel = construct.kind == ConstructKind::kernel;
    if (is_kernel || construct.kind == ConstructKind::enter_data) runtime.enter(construct);
    if (is_kernel) {
      engine.dispatch(event::KernelStarts{run, run.runs_here ? this : nullptr});
      if (body) body();
      engine.dispatch(event::KernelEnds{run});
    }
    if (is_kernel || construct.kind == ConstructKind::exit_data) runtime.exit(construct);
    if (construct.kind == ConstructKind::update) runtime.update(construct);
    engine.dispatch(event::ConstructEnds{run, {}});
  }
  // `meanwhile` runs between the creation of the task and its kernel.
  void nowait_kernel(Items items, const Body& meanwhile, Line line = Line::current()) {
    Task& initial_task = task_of_thread();
    const std::unique_ptr<Task> task = Task::child_of(initial_task, {.is_target = true});
    bool is_examined = false;
    engine.dispatch(event::NowaitCreated{initial_task, *task, site_at(line), HostAddress(&task),
                                         false, "", nullptr, &is_examined});
    meanwhile();
    run({.task = task.get(), .is_nowait = true, .items = items}, {}, line);
    engine.dispatch(event::TaskEnds{*task});
    engine.dispatch(event::WaitPointsReached{*task, std::array{initial_task.end_taskwait().get()}});
  }
  Task& task_of_thread() {
    const std::scoped_lock held(tasks_lock);
    return initial_tasks[std::this_thread::get_id()];
  }
  void taskwait() {
    Task& initial_task = task_of_thread();
    engine.dispatch(event::TaskWaited{initial_task, *initial_task.end_taskwait()});
  }

  // `call.result` is what the runtime answers.
  void routine(ApiCall call, Line line = Line::current()) {
    call.site = site_at(line);
    const std::uintptr_t result = std::exchange(call.result, 0);
    std::uint64_t table_changes = 0;
    engine.dispatch(event::RoutineBegins{call, table_changes});
    call.result = result;
    engine.dispatch(event::RoutineEnds{call, table_changes});
  }
  Operand target_alloc(std::size_t size, int device = 0) {
    const std::uintptr_t block = runtime.allocate(device, size).value();
    routine({Routine::allocate, "omp_target_alloc", {0, 0, size, device}, {}, {}, {}, block});
    return {block, 0, size, device};
  }
  void target_free(Operand block) { routine({Routine::free, "omp_target_free", block}); }
  void target_memcpy(Operand to, Operand from) {
    routine({Routine::copy, "omp_target_memcpy", to, from});
  }
  static Operand on_host(const Array& array) {
    return {array.range().begin.value(), 0, array.range().size, FakeRuntime::kHost};
  }

  // The storage stays valid, as if the allocator had handed it out again.
  void free(const Array& array) {
    StorageRelease release{array.range(), "free", {0}};
    engine.dispatch(event::StorageReleased{release});
  }
  void end() {
    engine.dispatch(event::RuntimeStopping{});
    engine.dispatch(event::ProgramEnds{});
  }

  [[nodiscard]] Findings findings() const {
    Findings found;
    for (const Finding& each : sink.findings) {
      found.insert(std::string(name_of(each.severity)) + " " + each.rule.text() +
                   (each.variable.empty() ? "" : " " + each.variable));
    }
    return found;
  }

  Options options;
  UnlockedCalls calls;
  FakeRuntime runtime;
  FakeDriver driver;
  FakeLoader plugins;
  FakeSymbols symbols;
  CollectingSink sink;
  Engine engine;
  std::mutex tasks_lock;
  std::map<std::thread::id, Task> initial_tasks;

 private:
  const Site* site_at(Line line) {
    const std::scoped_lock held(mutex_);
    const int number = static_cast<int>(line.line());
    const Site site{.file = line.file_name(), .line = number};
    return &sites_.try_emplace({site.file, number}, site).first->second;
  }

  std::mutex mutex_;
  std::deque<Array> arrays_;
  std::map<std::pair<std::string, int>, Site> sites_;
};

}  // namespace mapsan
