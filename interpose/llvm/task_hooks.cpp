// The tasks, waits and parallel regions of libomp.
#include <bit>
#include <cstdarg>
#include <cstdlib>

#include "interpose/llvm/runtime.h"
#include "interpose/next.h"
#include "interpose/redirect_table.h"
#include "interpose/tasks.h"

namespace mapsan::llvm {
namespace {

struct KmpTask;
using Thread = std::int32_t;
using TaskEntry = std::int32_t (*)(Thread thread, KmpTask* task);
using Microtask = void (*)(Thread* thread, Thread* number, ...);

// The start of libomp's kmp_task_t. The task's private variables follow.
struct KmpTask {
  void* shared;
  TaskEntry entry;
};

struct KmpDependence {
  std::uintptr_t address;
  std::size_t size;
  std::uint8_t flags;
};

// mapsan keeps this after the private variables, so that libomp copies it to the tasks of a taskloop.
struct Extra {
  TaskEntry entry;
  Task* task;
  // For a nowait construct, or null.
  const Site* site;
  std::uintptr_t detach_event;
  bool is_final;
  // `task` is the pattern for the tasks of a taskloop.
  bool is_pattern;
  bool has_started;
  // One of libomp's helper threads runs it.
  bool has_helper;
};

// When libomp allocates a task for its helper threads, it notes the team that one of them is in just then. If that
// is the team of a kernel's parallel region, libomp later fails an assertion. So on the CPU device they get one
// task at a time.
constinit std::atomic<bool> helper_is_taken = false;

// An untied task runs in parts, and each part submits the next one.
struct Part {
  KmpTask* task;
  bool goes_on;
};
[[gnu::tls_model("initial-exec")]] thread_local Part* running_part = nullptr;

// libomp defers even the child of a final task if it depends on a nowait construct.
void start(Task& task) {
  if (task.suspended_parent() && task.suspended_parent() != tasks::running) {
    task.forget_parent();
    tasks::order_unseen(tasks::kDeferredInFinalTask);
  }
  tasks::start(task);
}

std::int32_t run_task(Thread thread, KmpTask* kmp_task, Extra& extra) {
  if (!extra.task) return extra.entry(thread, kmp_task);
  if (std::exchange(extra.is_pattern, false)) extra.task = extra.task->clone().release();
  Task* task = extra.task;
  if (!std::exchange(extra.has_started, true)) start(*task);
  Part part{kmp_task, false};
  Part* outer = std::exchange(running_part, &part);
  std::int32_t result = 0;
  {
    const tasks::Switch in_task(*task);
    result = extra.entry(thread, kmp_task);
  }
  running_part = outer;
  if (!part.goes_on && extra.has_helper) helper_is_taken = false;
  if (!part.goes_on) tasks::finish(std::unique_ptr<Task>(task));
  return result;
}

// A task does not record its size. So that is rounded up to a power of two, each of which has an entry
// routine of its own.
Extra& extra_at(KmpTask* task, std::size_t power) {
  return *static_cast<Extra*>((HostAddress(task) + (std::size_t{1} << power)).pointer());
}

constexpr auto kEntries = []<std::size_t... kPower>(std::index_sequence<kPower...>) {
  return std::array<TaskEntry, sizeof...(kPower)>{[](Thread thread, KmpTask* task) {
    return run_task(thread, task, extra_at(task, kPower));
  }...};
}(std::make_index_sequence<40>());

// Null if mapsan has not seen the task's allocation.
Extra* extra_of(KmpTask* task) {
  const auto* entry = std::ranges::find(kEntries, task->entry);
  return entry == kEntries.end() ? nullptr : &extra_at(task, entry - kEntries.begin());
}

Dependences decode(std::int32_t count, const KmpDependence* list) {
  constexpr std::uint8_t kOut = 2;
  constexpr std::uint8_t kMutex = 4;
  constexpr std::uint8_t kSet = 8;
  constexpr std::uint8_t kAll = 0x80;
  using enum Dependence::Kind;
  Dependences dependences;
  for (const auto& [address, size, flags] : std::span(list, list ? count : 0)) {
    dependences.push_back({address, (flags & kAll) != 0 || address == UINTPTR_MAX ? all_memory
                                    : (flags & kOut) != 0                         ? out
                                    : (flags & kMutex) != 0                       ? mutexinoutset
                                    : (flags & kSet) != 0                         ? inoutset
                                                                                  : in});
  }
  return dependences;
}

bool kernels_run_here() {
  static const bool kOnCpu = LlvmRuntime::get()->device_kind() == "cpu";
  return kOnCpu;
}

// Null inside a hook.
const Site* site_of_nowait(const Ident* at, std::uintptr_t caller) {
  LlvmRuntime* runtime = inside_hook ? nullptr : LlvmRuntime::get();
  if (!runtime) return nullptr;
  const HookScope scope;
  return runtime->site_at(caller, at ? at->source : nullptr);
}

// For a nowait construct that is to run on the program's own threads, as soon as its dependences allow.
KmpTask* allocate_without_helper(const Ident* at, Thread thread, std::int32_t flags,
                                 std::size_t size, std::size_t shared_size, TaskEntry entry) {
  constexpr std::int32_t kIsNeverQueued = 4;
  static const auto kAllocate =
      reinterpret_cast<decltype(&allocate_without_helper)>(LlvmRuntime::get()->task_allocator());
  return kAllocate(at, thread, flags | kIsNeverQueued, size, shared_size, entry);
}

template <SymbolName kName, typename... Device>
KmpTask* allocate(const Ident* at, Thread thread, std::int32_t flags, std::size_t size,
                  std::size_t shared_size, TaskEntry entry, Device... device) {
  constexpr std::int32_t kFinal = 2;
  const std::size_t power = std::bit_width(size - 1);
  const std::size_t whole = (std::size_t{1} << power) + sizeof(Extra);
  const Site* site = sizeof...(device) == 0 ? nullptr : site_of_nowait(at, MAPSAN_CALLER);
  const bool runs_here = site && kernels_run_here();
  const bool has_helper = site && (!runs_here || !helper_is_taken.exchange(true));
  KmpTask* task =
      site && !has_helper
          ? allocate_without_helper(at, thread, flags, whole, shared_size, kEntries.at(power))
          : call_redirected<kName, KmpTask*>(at, thread, flags, whole, shared_size,
                                             kEntries.at(power), device...);
  extra_at(task, power) = {
      .entry = entry, .site = site, .is_final = (flags & kFinal) != 0, .has_helper = has_helper};
  return task;
}

// Returns the nowait construct's number if its creator is to wait for it, and otherwise 0.
OperationId create(KmpTask* kmp_task, Task::Clauses clauses, HostAddress caller_stack) {
  if (!extra_of(kmp_task)) {
    tasks::order_unseen("they may depend on a task whose creation mapsan has not seen");
    return 0;
  }
  Extra& extra = *extra_of(kmp_task);
  clauses.is_target = clauses.escapes_final = extra.site != nullptr;
  clauses.is_final = extra.is_final;
  extra.task = Task::child_of(tasks::current(), clauses).release();
  if (extra.detach_event != 0) tasks::detach(extra.detach_event, extra.task->ends());
  if (!clauses.is_target || extra.task->suspended_parent()) return 0;
  // This runs before the handlers that shut the runtime down, which were registered earlier.
  [[maybe_unused]] static const int kRegistered = std::atexit([] {
    const HookScope scope;
    Session::running()->emit(event::ExitBegins{});
  });
  return tasks::create_nowait(*extra.task, {extra.site, caller_stack, extra.has_helper})
             ? extra.task->operation
             : 0;
}

template <typename Forward>
std::int32_t submit(KmpTask* kmp_task, const Dependences& dependences, HostAddress caller_stack,
                    const Forward& forward) {
  if (running_part && running_part->task == kmp_task) {
    running_part->goes_on = true;
    return forward();
  }
  const OperationId examined = create(kmp_task, {dependences}, caller_stack);
  // The task may be gone once the runtime has it.
  const Site* site = examined != 0 ? extra_of(kmp_task)->site : nullptr;
  const std::int32_t result = forward();
  if (examined != 0) tasks::submitted(examined, site);
  return result;
}

std::int32_t task(const Ident* at, Thread thread, KmpTask* kmp_task) {
  return submit(kmp_task, {}, HostAddress(__builtin_dwarf_cfa()), [&] {
    return call_redirected<"__kmpc_omp_task", std::int32_t>(at, thread, kmp_task);
  });
}

std::int32_t task_with_dependences(const Ident* at, Thread thread, KmpTask* kmp_task,
                                   std::int32_t count, KmpDependence* list,
                                   std::int32_t unused_count, void* unused) {
  return submit(kmp_task, decode(count, list), HostAddress(__builtin_dwarf_cfa()), [&] {
    return call_redirected<"__kmpc_omp_task_with_deps", std::int32_t>(at, thread, kmp_task, count,
                                                                      list, unused_count, unused);
  });
}

// The program calls the body of an undeferred task itself, between these two.
struct Undeferred {
  Task* outer_task;
  Part part;
  Part* outer_part;
  Undeferred* outer;
};
[[gnu::tls_model("initial-exec")]] thread_local Undeferred* innermost_undeferred = nullptr;

void begin_undeferred(const Ident* at, Thread thread, KmpTask* kmp_task) {
  call_redirected<"__kmpc_omp_task_begin_if0">(at, thread, kmp_task);
  if (!extra_of(kmp_task)) return;
  create(kmp_task, {.is_undeferred = true}, {});
  Extra& extra = *extra_of(kmp_task);
  // Any further parts of an untied task then run inside this one.
  innermost_undeferred =
      new Undeferred{std::exchange(tasks::running, std::exchange(extra.task, nullptr)),
                     {kmp_task, false},
                     running_part,
                     innermost_undeferred};
  running_part = &innermost_undeferred->part;
}

void end_undeferred(const Ident* at, Thread thread, KmpTask* kmp_task) {
  if (innermost_undeferred && innermost_undeferred->part.task == kmp_task) {
    const std::unique_ptr<Undeferred> ended(
        std::exchange(innermost_undeferred, innermost_undeferred->outer));
    running_part = ended->outer_part;
    tasks::finish(std::unique_ptr<Task>(std::exchange(tasks::running, ended->outer_task)));
  }
  call_redirected<"__kmpc_omp_task_complete_if0">(at, thread, kmp_task);
}

void* allow_completion_event(const Ident* at, Thread thread, KmpTask* kmp_task) {
  void* event = call_redirected<"__kmpc_task_allow_completion_event", void*>(at, thread, kmp_task);
  if (Extra* extra = extra_of(kmp_task)) extra->detach_event = HostAddress(event).value();
  return event;
}

// The other arguments are all integers or pointers.
using Word = std::uintptr_t;

template <SymbolName kName, typename... Rest>
void taskloop(const Ident* at, Thread thread, KmpTask* kmp_task, std::int32_t is_deferred,
              Rest... rest) {
  if (extra_of(kmp_task)) {
    Extra& extra = *extra_of(kmp_task);
    std::unique_ptr<Task> pattern = Task::child_of(
        tasks::current(), {.is_undeferred = is_deferred == 0, .is_final = extra.is_final});
    extra.task = pattern.get();
    extra.is_pattern = true;
    tasks::current().keep_until_waited_for(std::move(pattern));
  }
  call_redirected<kName>(at, thread, kmp_task, is_deferred, rest...);
}

std::int32_t taskwait(const Ident* at, Thread thread) {
  const auto result = call_redirected<"__kmpc_omp_taskwait", std::int32_t>(at, thread);
  tasks::wait_for(tasks::current(), tasks::current().end_taskwait().get());
  return result;
}

// libomp waits here even for a taskwait with nowait.
template <SymbolName kName, typename... Rest>
void wait_for_dependences(const Ident* at, Thread thread, std::int32_t count, KmpDependence* list,
                          Rest... rest) {
  const Dependences dependences = decode(count, list);
  call_redirected<kName>(at, thread, count, list, rest...);
  tasks::wait_for(tasks::current(), tasks::current().end_taskwait(dependences));
}

void begin_taskgroup(const Ident* at, Thread thread) {
  tasks::current().begin_taskgroup();
  call_redirected<"__kmpc_taskgroup">(at, thread);
}

void end_taskgroup(const Ident* at, Thread thread) {
  call_redirected<"__kmpc_end_taskgroup">(at, thread);
  tasks::wait_for(tasks::current(), tasks::current().end_taskgroup().get());
}

template <SymbolName kName, typename... Arguments>
std::int32_t barrier(Arguments... arguments) {
  const tasks::Barrier barrier;
  return call_redirected<kName, std::int32_t>(arguments...);
}

struct Region {
  Microtask body;
  absl::InlinedVector<void*, 16> arguments;
  tasks::ParallelRegion region;
};

using Invoke = int (*)(Microtask body, int thread, int number, int count, void** arguments,
                       void** frame);
constinit std::atomic<Invoke> invoke = nullptr;

void run_member(const Thread* thread, const Thread* number, Region* region) {
  const tasks::ParallelRegion::Member member(region->region);
  void* frame = nullptr;
  invoke.load(std::memory_order_relaxed)(region->body, *thread, *number,
                                         static_cast<int>(region->arguments.size()),
                                         region->arguments.data(), &frame);
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): it stands for libomp's.
void fork_call(const Ident* at, std::int32_t count, Microtask body, ...) {
  Region region{body};
  std::va_list list;
  va_start(list, body);
  for (std::int32_t index = 0; index < count; ++index)
    region.arguments.push_back(va_arg(list, void*));
  va_end(list);
  using Fork = void (*)(const Ident*, std::int32_t, decltype(&run_member), ...);
  reinterpret_cast<Fork>(redirected<"__kmpc_fork_call">.load())(at, 1, run_member, &region);
}

void fork_call_if(const Ident* at, std::int32_t /*count*/, Microtask body, std::int32_t condition,
                  void* argument) {
  Region region{body};
  if (argument) region.arguments.push_back(argument);
  call_redirected<"__kmpc_fork_call_if">(at, 1, run_member, condition, &region);
}

// The program calls the body of a parallel region with if(0) itself, between these two.
struct Serialized {
  Serialized* outer;
  tasks::ParallelRegion region;
  std::optional<tasks::ParallelRegion::Member> member;
};
[[gnu::tls_model("initial-exec")]] thread_local Serialized* innermost_serialized = nullptr;

void begin_serialized(const Ident* at, Thread thread) {
  call_redirected<"__kmpc_serialized_parallel">(at, thread);
  innermost_serialized = new Serialized{innermost_serialized};
  innermost_serialized->member.emplace(innermost_serialized->region);
}

void end_serialized(const Ident* at, Thread thread) {
  const std::unique_ptr<Serialized> ended(innermost_serialized);
  if (ended) {
    innermost_serialized = ended->outer;
    ended->member.reset();
  }
  call_redirected<"__kmpc_end_serialized_parallel">(at, thread);
}

}  // namespace
}  // namespace mapsan::llvm

namespace mapsan {

Redirect libomp_redirect(std::string_view name) {
  using namespace llvm;
  if (!name.starts_with("__kmpc_")) return {};
  static const std::array kTable = {
      MAPSAN_REDIRECT("__kmpc_omp_task_alloc", allocate<"__kmpc_omp_task_alloc">),
      MAPSAN_REDIRECT("__kmpc_omp_target_task_alloc",
                      allocate<"__kmpc_omp_target_task_alloc", std::int64_t>),
      MAPSAN_REDIRECT("__kmpc_omp_task", task),
      MAPSAN_REDIRECT("__kmpc_omp_task_with_deps", task_with_dependences),
      MAPSAN_REDIRECT("__kmpc_omp_task_begin_if0", begin_undeferred),
      MAPSAN_REDIRECT("__kmpc_omp_task_complete_if0", end_undeferred),
      MAPSAN_REDIRECT("__kmpc_task_allow_completion_event", allow_completion_event),
      MAPSAN_REDIRECT("__kmpc_taskloop",
                      taskloop<"__kmpc_taskloop", Word, Word, Word, Word, Word, Word, Word>),
      MAPSAN_REDIRECT(
          "__kmpc_taskloop_5",
          taskloop<"__kmpc_taskloop_5", Word, Word, Word, Word, Word, Word, Word, Word>),
      MAPSAN_REDIRECT("__kmpc_omp_taskwait", taskwait),
      MAPSAN_REDIRECT("__kmpc_omp_wait_deps",
                      wait_for_dependences<"__kmpc_omp_wait_deps", Word, Word>),
      MAPSAN_REDIRECT("__kmpc_omp_taskwait_deps_51",
                      wait_for_dependences<"__kmpc_omp_taskwait_deps_51", Word, Word, Word>),
      MAPSAN_REDIRECT("__kmpc_taskgroup", begin_taskgroup),
      MAPSAN_REDIRECT("__kmpc_end_taskgroup", end_taskgroup),
      MAPSAN_REDIRECT("__kmpc_task_reduction_get_th_data",
                      join_reduction<"__kmpc_task_reduction_get_th_data">),
      MAPSAN_REDIRECT("__kmpc_barrier", barrier<"__kmpc_barrier", Word, Word>),
      MAPSAN_REDIRECT("__kmpc_cancel_barrier", barrier<"__kmpc_cancel_barrier", Word, Word>),
      MAPSAN_REDIRECT("__kmpc_copyprivate",
                      barrier<"__kmpc_copyprivate", Word, Word, Word, Word, Word, Word>),
      MAPSAN_REDIRECT("__kmpc_fork_call", fork_call),
      MAPSAN_REDIRECT("__kmpc_fork_call_if", fork_call_if),
      MAPSAN_REDIRECT("__kmpc_serialized_parallel", begin_serialized),
      MAPSAN_REDIRECT("__kmpc_end_serialized_parallel", end_serialized)};
  if (!invoke) invoke = reinterpret_cast<Invoke>(next_definition("__kmp_invoke_microtask"));
  return !invoke && name.starts_with("__kmpc_fork_call") ? Redirect() : find_redirect(kTable, name);
}

}  // namespace mapsan
