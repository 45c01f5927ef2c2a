// The tasks, waits and parallel regions of libgomp.
#include "interpose/gomp/task_hooks.h"

#include <alloca.h>

#include <cstring>
#include <mutex>

#include "interpose/host_threads.h"
#include "interpose/next.h"
#include "interpose/redirect_table.h"
#include "interpose/tasks.h"

namespace mapsan::gomp {
namespace {

using Body = void (*)(void* data);
using Copy = void (*)(void* into, void* from);
// For arguments that are integers or pointers.
using Word = std::uintptr_t;

constexpr unsigned kFinal = 1U << 1;
constexpr unsigned kDepend = 1U << 3;
constexpr unsigned kIf = 1U << 10;
constexpr unsigned kNoGroup = 1U << 11;
constexpr unsigned kDetach = 1U << 13;

// The event of a detached task is known to its creator and to its body, and either may come first.
struct Detached {
  WaitPoints ends;
  std::once_flag once;

  void note(Word event) {
    std::call_once(once, [&] { tasks::detach(event, ends); });
  }
};

// mapsan puts this in front of a task's data.
struct Header {
  // libgomp uses the first words of the data: for the event of a detached task, and for the bounds and
  // the reductions of a taskloop.
  std::array<Word, 3> first_words;
  // How many of them it writes.
  std::size_t written;
  Body body;
  Copy copy;
  std::size_t offset;
  // With `copy`, the program's own data.
  void* source;
  Task* task;
  bool is_pattern;
  // The body gets a share of its own.
  std::shared_ptr<Detached>* detached;

  void* data() { return reinterpret_cast<std::byte*>(this) + offset; }
};

// For a call in which libgomp may wait for other threads.
template <SymbolName kName, typename Result = void, typename... Arguments>
Result wait_in(Arguments... arguments) {
  const host_threads::Waiting waiting;
  return call_redirected<kName, Result>(arguments...);
}

void copy_task(void* into, void* from) {
  const host_threads::Running running;
  auto& header = *static_cast<Header*>(into);
  header = *static_cast<Header*>(from);
  header.copy(header.data(), header.source);
}

void run_task(void* given) {
  const host_threads::Running running;
  auto& header = *static_cast<Header*>(given);
  std::memcpy(header.data(), header.first_words.data(), header.written * sizeof(Word));
  std::unique_ptr<Task> task =
      header.is_pattern ? header.task->clone() : std::unique_ptr<Task>(header.task);
  if (header.detached)
    (*std::unique_ptr<std::shared_ptr<Detached>>(header.detached))->note(header.first_words[0]);
  tasks::start(*task);
  {
    const tasks::Switch in_task(*task);
    header.body(header.data());
  }
  tasks::finish(std::move(task));
}

// Calls `create` with the data, its copying function, its size and its alignment for libgomp.
template <typename Create>
void with_header(Header header, std::size_t size, std::size_t alignment, const Create& create) {
  alignment = std::max(alignment, alignof(Header));
  header.offset = (sizeof(Header) + alignment - 1) / alignment * alignment;
  std::size_t room = alignment + header.offset + (header.copy ? 0 : size);
  void* buffer = alloca(room);
  auto* placed = new (std::align(alignment, room - alignment, buffer, room)) Header(header);
  if (!header.copy && size > 0) std::memcpy(placed->data(), header.source, size);
  create(placed, header.copy ? copy_task : nullptr, header.offset + size, alignment);
}

void task(Body body, void* data, Copy copy, std::size_t size, std::size_t alignment,
          bool is_deferred, unsigned flags, void** depend, Word priority, Word* event) {
  const Dependences dependences = decode_dependences((flags & kDepend) != 0 ? depend : nullptr);
  Header header{.body = body, .copy = copy, .source = data};
  header.task = Task::child_of(tasks::current(), {.dependences = dependences,
                                                  .is_undeferred = !is_deferred,
                                                  .is_final = (flags & kFinal) != 0})
                    .release();
  std::shared_ptr<Detached> detached;
  if ((flags & kDetach) != 0) {
    detached = std::make_shared<Detached>();
    detached->ends = header.task->ends();
    header.detached = new std::shared_ptr(detached);
    header.written = data ? 1 : 0;
  }
  with_header(header, size, alignment, [&](auto... wrapped) {
    wait_in<"GOMP_task">(run_task, wrapped..., is_deferred, flags, depend, priority, event);
  });
  if (detached) detached->note(*event);
}

template <SymbolName kName>
void taskloop(Body body, void* data, Copy copy, std::size_t size, std::size_t alignment,
              unsigned flags, Word count, Word priority, Word begin, Word end, Word step) {
  Task& parent = tasks::current();
  const bool has_group = (flags & kNoGroup) == 0;
  if (has_group) parent.begin_taskgroup();
  std::unique_ptr<Task> pattern = Task::child_of(
      parent, {.is_undeferred = (flags & kIf) == 0, .is_final = (flags & kFinal) != 0});
  Header header{.written = 2,
                .body = body,
                .copy = copy,
                .source = data,
                .task = pattern.get(),
                .is_pattern = true};
  parent.keep_until_waited_for(std::move(pattern));
  constexpr unsigned kReduction = 1U << 12;
  if ((flags & kReduction) != 0)
    std::memcpy(header.first_words.data(), data, sizeof header.first_words);
  with_header(header, size, alignment, [&](auto... wrapped) {
    wait_in<kName>(run_task, wrapped..., flags, count, priority, begin, end, step);
  });
  if (has_group) tasks::wait_for(parent, parent.end_taskgroup().get());
}

void taskwait() {
  wait_in<"GOMP_taskwait">();
  tasks::wait_for(tasks::current(), tasks::current().end_taskwait().get());
}

void wait_for_dependences(void** depend) {
  wait_in<"GOMP_taskwait_depend">(depend);
  tasks::wait_for(tasks::current(), tasks::current().end_taskwait(decode_dependences(depend)));
}

// libgomp makes a task for these, which mapsan cannot see run.
template <SymbolName kName, typename... Arguments>
Word with_unseen_task(Arguments... arguments) {
  tasks::order_unseen(
      "libgomp's own tasks, as for interop and for taskwait with nowait, may order them");
  return call_redirected<kName, Word>(arguments...);
}

void begin_taskgroup() {
  tasks::current().begin_taskgroup();
  call_redirected<"GOMP_taskgroup_start">();
}

void end_taskgroup() {
  wait_in<"GOMP_taskgroup_end">();
  tasks::wait_for(tasks::current(), tasks::current().end_taskgroup().get());
}

// From GCC 17 on, some are told which kind of barrier they are.
template <SymbolName kName>
Word barrier(Word kind) {
  const tasks::Barrier barrier;
  return wait_in<kName, Word>(kind);
}

template <SymbolName kName>
void fulfil(Word event) {
  tasks::fulfil(event);
  call_redirected<kName>(event);
}

struct TeamRegion {
  // GOMP_parallel_reductions finds the reductions in the first word of the data.
  void* first_word;
  Body body;
  void* data;
  tasks::ParallelRegion region;
  bool is_in_kernel = serves_kernel;
};

void run_member(void* given) {
  const host_threads::Running running;
  const auto& region = *static_cast<const TeamRegion*>(given);
  const tasks::ParallelRegion::Member member(region.region);
  const bool served = std::exchange(serves_kernel, region.is_in_kernel);
  region.body(region.data);
  serves_kernel = served;
}

template <SymbolName kName, typename... Rest>
void parallel(Body body, void* data, Rest... rest) {
  TeamRegion region{nullptr, body, data};
  wait_in<kName>(run_member, &region, rest...);
}

unsigned parallel_with_reductions(Body body, void* data, unsigned threads, unsigned flags) {
  TeamRegion region{*static_cast<void**>(data), body, data};
  return wait_in<"GOMP_parallel_reductions", unsigned>(run_member, &region, threads, flags);
}

}  // namespace

// As GOMP_taskwait_depend does, which the libgomp of GCC 8 lacks.
void wait_in_libgomp(void** depend) {
  using Create = void (*)(Body, void*, Copy, Word, Word, bool, unsigned, void**, int, void*);
  static const auto kCreate = reinterpret_cast<Create>(next_definition("GOMP_task"));
  kCreate([](void*) {}, nullptr, nullptr, 0, 1, false, kDepend, depend, 0, nullptr);
}

// The old form is the number of all, that of the `out` ones, and their addresses with those first. The
// new form has 0, then the numbers of all, `out`, `mutexinoutset` and `in`, and ends with depend objects.
Dependences decode_dependences(void* const* list) {
  using enum Dependence::Kind;
  if (!list) return {};
  const auto* words = reinterpret_cast<const Word*>(list);
  const bool is_old = words[0] != 0;
  const Word count = is_old ? words[0] : words[1];
  if (count == 0) return {};
  const Word after_out = is_old ? words[1] : words[2];
  const Word after_mutex = is_old ? after_out : after_out + words[3];
  const Word after_in = is_old ? count : after_mutex + words[4];
  Dependences dependences;
  for (Word index = 0; index < count; ++index) {
    Dependence next{words[index + (is_old ? 2 : 5)], index < after_out     ? out
                                                     : index < after_mutex ? mutexinoutset
                                                                           : in};
    if (index >= after_in) {
      constexpr std::array kOfObject = {out, in, out, out, mutexinoutset, inoutset};
      const auto* object = reinterpret_cast<const Word*>(next.address);
      next = {object[0], object[1] < kOfObject.size() ? kOfObject[object[1]] : out};
    }
    if (next.address == 0 && next.kind == out) next.kind = all_memory;
    dependences.push_back(next);
  }
  return dependences;
}

}  // namespace mapsan::gomp

namespace mapsan {

#define BARRIER(name) MAPSAN_REDIRECT(name, barrier<name>)
#define LOOP(name) MAPSAN_REDIRECT(name, parallel<name, Word, Word, Word, Word, Word, Word>)
#define LOOP_WITHOUT_CHUNK(name) MAPSAN_REDIRECT(name, parallel<name, Word, Word, Word, Word, Word>)

Redirect libgomp_redirect(std::string_view name) {
  using namespace gomp;
  if (!name.starts_with("GOMP_") && !name.starts_with("omp_")) return {};
  static const std::array kTable = {
      MAPSAN_REDIRECT("GOMP_task", task),
      MAPSAN_REDIRECT("GOMP_taskloop", taskloop<"GOMP_taskloop">),
      MAPSAN_REDIRECT("GOMP_taskloop_ull", taskloop<"GOMP_taskloop_ull">),
      MAPSAN_REDIRECT("GOMP_taskwait", taskwait),
      MAPSAN_REDIRECT("GOMP_taskwait_depend", wait_for_dependences),
      MAPSAN_REDIRECT("GOMP_taskwait_depend_nowait",
                      with_unseen_task<"GOMP_taskwait_depend_nowait", Word>),
      MAPSAN_REDIRECT("GOMP_interop", with_unseen_task<"GOMP_interop", Word, Word, Word, Word, Word,
                                                       Word, Word, Word, Word, Word, Word>),
      MAPSAN_REDIRECT("GOMP_taskgroup_start", begin_taskgroup),
      MAPSAN_REDIRECT("GOMP_taskgroup_end", end_taskgroup),
      MAPSAN_REDIRECT("GOMP_task_reduction_remap", join_reduction<"GOMP_task_reduction_remap">),
      BARRIER("GOMP_barrier"), BARRIER("GOMP_barrier_cancel"), BARRIER("GOMP_loop_end"),
      BARRIER("GOMP_loop_end_cancel"), BARRIER("GOMP_sections_end"),
      BARRIER("GOMP_sections_end_cancel"), BARRIER("GOMP_barrier_ext"),
      BARRIER("GOMP_barrier_cancel_ext"),
      // libomp has these two as well.
      MAPSAN_REDIRECT("omp_fulfill_event", fulfil<"omp_fulfill_event">),
      MAPSAN_REDIRECT("omp_fulfill_event_", fulfil<"omp_fulfill_event_">),
      MAPSAN_REDIRECT("GOMP_parallel", parallel<"GOMP_parallel", Word, Word>),
      MAPSAN_REDIRECT("GOMP_parallel_sections",
                      parallel<"GOMP_parallel_sections", Word, Word, Word>),
      MAPSAN_REDIRECT("GOMP_parallel_reductions", parallel_with_reductions),
      LOOP("GOMP_parallel_loop_static"), LOOP("GOMP_parallel_loop_dynamic"),
      LOOP("GOMP_parallel_loop_guided"), LOOP("GOMP_parallel_loop_nonmonotonic_dynamic"),
      LOOP("GOMP_parallel_loop_nonmonotonic_guided"),
      LOOP_WITHOUT_CHUNK("GOMP_parallel_loop_runtime"),
      LOOP_WITHOUT_CHUNK("GOMP_parallel_loop_nonmonotonic_runtime"),
      LOOP_WITHOUT_CHUNK("GOMP_parallel_loop_maybe_nonmonotonic_runtime")};
  return find_redirect(kTable, name);
}

}  // namespace mapsan
