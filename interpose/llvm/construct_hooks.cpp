// The entry points of target, target data, target enter and exit data, and target update.
#include <span>
#include <type_traits>

#include "interpose/hook.h"
#include "interpose/host_number.h"
#include "interpose/llvm/decode.h"
#include "interpose/llvm/runtime.h"
#include "interpose/tasks.h"

namespace mapsan::llvm {
namespace {

struct Call {
  ConstructKind kind;
  std::uintptr_t pc;
  const Ident* location;
  std::int64_t device;
  // Empty if the layout is unknown.
  std::optional<MapArguments> arguments;
};

template <typename Forward>
int check(const Call& call, const Forward& forward) {
  LlvmRuntime* runtime = inside_hook ? nullptr : LlvmRuntime::get();
  if (!runtime) return forward();
  HookScope scope;
  if (!call.arguments) {
    runtime->session().leave_unchecked(
        missed_part_of_run("kernels", "their arguments have a layout that mapsan does not know"));
    return scope.forward(forward);
  }
  Session& session = runtime->session();
  MapArguments arguments = *call.arguments;
  Construct construct{.kind = call.kind,
                      .device = runtime->resolve_device(call.device),
                      .task = &tasks::current(),
                      .is_nowait = tasks::current().operation != 0,
                      .notes = std::exchange(rebuilt::this_thread.directive_notes, {})};
  // Mappers are the program's code, which a construct on the host does not run.
  if (!runtime->runs_on_device(construct.device)) arguments.count = 0;
  decode(call.location, call.pc, arguments, runtime->dialect(), runtime->strings(), construct);
  if (runtime->lacks_device()) {
    if (may_mean_host(call.device)) construct.device = runtime->host_device();
    construct.lacks_device = true;
  }
  if (is_fortran(construct)) session.naming.name_items(construct);
  ConstructRun run(construct);
  if (!session.begin(run)) return scope.forward(forward);
  const int result = scope.forward(forward);
  session.finish(run, {arguments.bases, static_cast<std::size_t>(arguments.count)});
  return result;
}

template <typename Result, typename... Parameters>
Result run(const Call& call, Result (*real)(Parameters...),
           std::type_identity_t<Parameters>... parameters) {
  // With nothing to forward to, a launch fails and the program runs the kernel on the host.
  constexpr int kFailure = -1;
  if (!real) return static_cast<Result>(kFailure);
  return static_cast<Result>(check(call, [&] {
    if constexpr (std::is_void_v<Result>) {
      return real(parameters...), 0;
    } else {
      return real(parameters...);
    }
  }));
}

std::optional<MapArguments> unpack(const KernelArguments& packed, const void* kernel) {
  if (packed.version < 1 || packed.version > KernelArguments::kLastKnownVersion) return {};
  return MapArguments{packed.count, packed.bases,   packed.begins,  packed.sizes, packed.types,
                      packed.names, packed.mappers, packed.version, kernel};
}

}  // namespace

// The parameter groups that the entry points combine, each with the arguments that pass it on.
// clang 14 to 16 leave the dependences out of some calls, so those may be any bits at all.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LLVM_ITEMS \
  std::int32_t count, void **bases, void **begins, std::int64_t *sizes, std::int64_t *types
#define LLVM_ITEMS_ count, bases, begins, sizes, types
#define NAMES const char **names, Mapper *mappers
#define NAMES_ names, mappers
#define TEAMS std::int32_t teams, std::int32_t threads
#define TEAMS_ teams, threads
#define DEPENDS std::int32_t depends, void *depend_list, std::int32_t noalias, void *noalias_list
#define DEPENDS_ depends, depend_list, noalias, noalias_list

#define DATA_HOOKS(name, kind)                                                                   \
  MAPSAN_HOOK void name(std::int64_t device, LLVM_ITEMS) {                                       \
    run({kind, MAPSAN_CALLER, nullptr, device, MapArguments{LLVM_ITEMS_}}, MAPSAN_NEXT(name),    \
        device, LLVM_ITEMS_);                                                                    \
  }                                                                                              \
  MAPSAN_HOOK void name##_nowait(std::int64_t device, LLVM_ITEMS, DEPENDS) {                     \
    run({kind, MAPSAN_CALLER, nullptr, device, MapArguments{LLVM_ITEMS_}},                       \
        MAPSAN_NEXT(name##_nowait), device, LLVM_ITEMS_, DEPENDS_);                              \
  }                                                                                              \
  MAPSAN_HOOK void name##_mapper(const Ident* at, std::int64_t device, LLVM_ITEMS, NAMES) {      \
    run({kind, MAPSAN_CALLER, at, device, MapArguments{LLVM_ITEMS_, NAMES_}},                    \
        MAPSAN_NEXT(name##_mapper), at, device, LLVM_ITEMS_, NAMES_);                            \
  }                                                                                              \
  MAPSAN_HOOK void name##_nowait_mapper(const Ident* at, std::int64_t device, LLVM_ITEMS, NAMES, \
                                        DEPENDS) {                                               \
    run({kind, MAPSAN_CALLER, at, device, MapArguments{LLVM_ITEMS_, NAMES_}},                    \
        MAPSAN_NEXT(name##_nowait_mapper), at, device, LLVM_ITEMS_, NAMES_, DEPENDS_);           \
  }

#define SPREAD(...) __VA_OPT__(, ) __VA_ARGS__
#define KERNEL_HOOKS(name, more, more_)                                                            \
  MAPSAN_HOOK int name(std::int64_t device, void* id, LLVM_ITEMS SPREAD more) {                    \
    return run({ConstructKind::kernel, MAPSAN_CALLER, nullptr, device, MapArguments{LLVM_ITEMS_}}, \
               MAPSAN_NEXT(name), device, id, LLVM_ITEMS_ SPREAD more_);                           \
  }                                                                                                \
  MAPSAN_HOOK int name##_mapper(const Ident* at, std::int64_t device, void* id, LLVM_ITEMS,        \
                                NAMES SPREAD more) {                                               \
    return run(                                                                                    \
        {ConstructKind::kernel, MAPSAN_CALLER, at, device, MapArguments{LLVM_ITEMS_, NAMES_}},     \
        MAPSAN_NEXT(name##_mapper), at, device, id, LLVM_ITEMS_, NAMES_ SPREAD more_);             \
  }
// NOLINTEND(bugprone-macro-parentheses)

DATA_HOOKS(__tgt_target_data_begin, ConstructKind::enter_data)
DATA_HOOKS(__tgt_target_data_end, ConstructKind::exit_data)
DATA_HOOKS(__tgt_target_data_update, ConstructKind::update)

KERNEL_HOOKS(__tgt_target, (), ())
KERNEL_HOOKS(__tgt_target_nowait, (DEPENDS), (DEPENDS_))
KERNEL_HOOKS(__tgt_target_teams, (TEAMS), (TEAMS_))
KERNEL_HOOKS(__tgt_target_teams_nowait, (TEAMS, DEPENDS), (TEAMS_, DEPENDS_))

MAPSAN_HOOK int __tgt_target_kernel(const Ident* at, std::int64_t device, TEAMS, void* id,
                                    KernelArguments* packed) {
  return run({ConstructKind::kernel, MAPSAN_CALLER, at, device, unpack(*packed, id)},
             MAPSAN_NEXT(__tgt_target_kernel), at, device, TEAMS_, id, packed);
}

MAPSAN_HOOK int __tgt_target_kernel_nowait(const Ident* at, std::int64_t device, TEAMS, void* id,
                                           KernelArguments* packed, DEPENDS) {
  return run({ConstructKind::kernel, MAPSAN_CALLER, at, device, unpack(*packed, id)},
             MAPSAN_NEXT(__tgt_target_kernel_nowait), at, device, TEAMS_, id, packed, DEPENDS_);
}

}  // namespace mapsan::llvm
