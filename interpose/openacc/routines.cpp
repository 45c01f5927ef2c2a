// The acc_* routines for data. Those for Fortran are libgomp's wrappers around them.
#include "interpose/routines.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "interpose/gomp/virtual_calls.h"
#include "interpose/next.h"
#include "interpose/openacc/declared_arrays.h"
#include "interpose/openacc/devices.h"
#include "interpose/openacc/directives.h"
#include "interpose/openacc/queues.h"

namespace mapsan::openacc {

using gomp::GompRuntime;
using gomp::Kind;
using std::size_t;

namespace {

struct Caller {
  std::uintptr_t pc;
  HostAddress stack;
};
#define ACC_CALLER \
  Caller { MAPSAN_CALLER, HostAddress(__builtin_dwarf_cfa()) }

// Looks past a wrapper for Fortran.
std::uintptr_t call_in_program(GompRuntime& runtime, std::uintptr_t pc) {
  const HookScope scope;
  static const HostRange kLibgomp =
      find_library(Library::gcc_openmp).value_or(LoadedModule()).range();
  const auto in_libgomp = [](std::uintptr_t each) { return kLibgomp.contains(HostAddress(each)); };
  if (!in_libgomp(pc)) return pc;
  std::array<std::uintptr_t, 24> room{};
  const auto calls = std::span(room).first(runtime.session().symbols.backtrace(room));
  const auto outside = std::find_if_not(std::ranges::find(calls, pc), calls.end(), in_libgomp);
  return outside == calls.end() ? pc : *outside;
}

// For a routine that does what a directive with one item would.
void as_directive(GompRuntime& runtime, Caller caller, ConstructKind construct, Kind of_item,
                  void* host, size_t size, int queue) {
  auto kind = static_cast<std::uint16_t>(of_item);
  submit({.kind = construct,
          .pc = call_in_program(runtime, caller.pc),
          .caller_stack = caller.stack,
          .device = gomp::kOnCurrentDevice,
          .arguments = {1, &host, &size, &kind},
          .forward = forward_data},
         {.queue = queue});
}

void* device_address_of(GompRuntime& runtime, void* host) {
  const int device = current_device(runtime);
  const HookScope scope;
  if (!runtime.virtual_devices()) return MAPSAN_NEXT(acc_deviceptr)(host);
  return runtime.is_virtual(device) ? runtime.device_address(device, HostAddress(host)).pointer()
                                    : host;
}

// For an operand that is the current device's, or else the host's.
enum class On : std::uint8_t { host, device };
Operand operand_at(const void* address, size_t size, On side = On::device) {
  return {
      .address = HostAddress(address).value(), .size = size, .device = side == On::host ? 0 : 1};
}

// `real` is not called for a virtual device, unless the routine is a copy.
template <typename Real>
std::uintptr_t run_routine(Caller caller, ApiCall call, const Real& real) {
  GompRuntime* runtime = runtime_for_call();
  if (!runtime) return real();
  const int device = current_device(*runtime);
  const int host = runtime->host_device();
  if (device == host) return real();
  if (call.routine == Routine::is_present || call.routine == Routine::mapped_pointer) {
    void* address = HostAddress(call.target.address).pointer();
    map_declared_arrays(*runtime, {.pc = call_in_program(*runtime, caller.pc),
                                   .caller_stack = caller.stack,
                                   .device = device,
                                   .arguments = {1, &address}});
  }
  for (Operand* each : {&call.target, &call.source})
    each->device = each->device == 0 ? host : device;
  HookScope scope;
  const auto site_of = [&] {
    return runtime->site_at(call_in_program(*runtime, caller.pc), Language::openacc);
  };
  check_routine(runtime, scope, call, site_of, real);
  // These end the program if they fail.
  if ((call.routine == Routine::associate || call.routine == Routine::disassociate) &&
      call.result != 0)
    gomp::end_program_as_on_gpu();
  return call.result;
}

using Copier = void (*)(void* to, void* from, size_t size);

void copy_on_queue(Caller caller, std::string_view name, Copier real, Operand to, Operand from,
                   int queue) {
  GompRuntime* runtime = runtime_for_call();
  drain(runtime, queue);
  if (runtime && queue != gomp::kNoQueue) {
    const HookScope scope;
    runtime->session().leave_unchecked(
        {fmt::format("missing-wait for {}", name),
         "mapsan makes that copy at once, and does not follow it on its queue"});
  }
  run_routine(caller, {Routine::copy, name, to, from}, [&]() -> std::uintptr_t {
    void* target = HostAddress(to.address).pointer();
    void* source = HostAddress(from.address).pointer();
    // libgomp's would need a current device of its own.
    if (runtime && !runtime->has_real_devices()) return std::memmove(target, source, to.size), 0;
    return real(target, source, to.size), 0;
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ENTERING_HOOK(name, kind)                                                         \
  MAPSAN_HOOK void* name(void* host, size_t size) {                                       \
    GompRuntime* runtime = runtime_for_call();                                            \
    if (!runtime) return MAPSAN_NEXT(name)(host, size);                                   \
    as_directive(*runtime, ACC_CALLER, ConstructKind::enter_data, Kind::kind, host, size, \
                 gomp::kNoQueue);                                                         \
    return device_address_of(*runtime, host);                                             \
  }

#define QUEUED_HOOK(name, construct, kind)                                                       \
  MAPSAN_HOOK void name(void* host, size_t size, int queue) {                                    \
    GompRuntime* runtime = runtime_for_call();                                                   \
    if (!runtime) return MAPSAN_NEXT(name)(host, size, queue);                                   \
    as_directive(*runtime, ACC_CALLER, ConstructKind::construct, Kind::kind, host, size, queue); \
  }

#define DIRECTIVE_HOOKS(name, construct, kind)                                           \
  QUEUED_HOOK(name##_async, construct, kind)                                             \
  MAPSAN_HOOK void name(void* host, size_t size) {                                       \
    GompRuntime* runtime = runtime_for_call();                                           \
    if (!runtime) return MAPSAN_NEXT(name)(host, size);                                  \
    as_directive(*runtime, ACC_CALLER, ConstructKind::construct, Kind::kind, host, size, \
                 gomp::kNoQueue);                                                        \
  }

// In place of a size, the directive has the distance from the pointer's value to its section.
#define POINTER_HOOKS(name, construct, kind)                                                     \
  MAPSAN_HOOK void name##_async(void* pointer, int queue) {                                      \
    GompRuntime* runtime = runtime_for_call();                                                   \
    if (!runtime) return MAPSAN_NEXT(name##_async)(pointer, queue);                              \
    as_directive(*runtime, ACC_CALLER, ConstructKind::construct, Kind::kind, pointer, 0, queue); \
  }                                                                                              \
  MAPSAN_HOOK void name(void* pointer) {                                                         \
    GompRuntime* runtime = runtime_for_call();                                                   \
    if (!runtime) return MAPSAN_NEXT(name)(pointer);                                             \
    as_directive(*runtime, ACC_CALLER, ConstructKind::construct, Kind::kind, pointer, 0,         \
                 gomp::kNoQueue);                                                                \
  }

#define COPY_HOOKS(name, to_side, from_side)                                                \
  MAPSAN_HOOK void name(void* to, void* from, size_t size) {                                \
    copy_on_queue(ACC_CALLER, #name, MAPSAN_NEXT(name), operand_at(to, size, On::to_side),  \
                  operand_at(from, size, On::from_side), gomp::kNoQueue);                   \
  }                                                                                         \
  MAPSAN_HOOK void name##_async(void* to, void* from, size_t size, int queue) {             \
    copy_on_queue(ACC_CALLER, #name "_async", MAPSAN_NEXT(name),                            \
                  operand_at(to, size, On::to_side), operand_at(from, size, On::from_side), \
                  queue);                                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

ENTERING_HOOK(acc_copyin, to)
ENTERING_HOOK(acc_pcopyin, to)
ENTERING_HOOK(acc_present_or_copyin, to)
ENTERING_HOOK(acc_create, alloc)
ENTERING_HOOK(acc_pcreate, alloc)
ENTERING_HOOK(acc_present_or_create, alloc)
QUEUED_HOOK(acc_copyin_async, enter_data, to)
QUEUED_HOOK(acc_create_async, enter_data, alloc)
DIRECTIVE_HOOKS(acc_copyout, exit_data, from)
DIRECTIVE_HOOKS(acc_copyout_finalize, exit_data, forced_from)
DIRECTIVE_HOOKS(acc_delete, exit_data, release)
DIRECTIVE_HOOKS(acc_delete_finalize, exit_data, deletes)
DIRECTIVE_HOOKS(acc_update_device, update, forced_to)
DIRECTIVE_HOOKS(acc_update_self, update, forced_from)
POINTER_HOOKS(acc_attach, enter_data, attach)
POINTER_HOOKS(acc_detach, exit_data, detach)
POINTER_HOOKS(acc_detach_finalize, exit_data, forced_detach)
COPY_HOOKS(acc_memcpy_to_device, device, host)
COPY_HOOKS(acc_memcpy_from_device, host, device)
COPY_HOOKS(acc_memcpy_device, device, device)

MAPSAN_HOOK void* acc_malloc(size_t size) {
  const auto real = [&] { return HostAddress(MAPSAN_NEXT(acc_malloc)(size)).value(); };
  const ApiCall call{Routine::allocate, "acc_malloc", operand_at(nullptr, size)};
  return HostAddress(run_routine(ACC_CALLER, call, real)).pointer();
}

MAPSAN_HOOK void acc_free(void* block) {
  run_routine(ACC_CALLER, {Routine::free, "acc_free", operand_at(block, 0)},
              [&] { return MAPSAN_NEXT(acc_free)(block), std::uintptr_t{0}; });
}

MAPSAN_HOOK void acc_map_data(void* host, void* block, size_t size) {
  run_routine(ACC_CALLER,
              {Routine::associate, "acc_map_data", operand_at(host, size), operand_at(block, size)},
              [&] { return MAPSAN_NEXT(acc_map_data)(host, block, size), std::uintptr_t{0}; });
}

MAPSAN_HOOK void acc_unmap_data(void* host) {
  run_routine(ACC_CALLER, {Routine::disassociate, "acc_unmap_data", operand_at(host, 0)},
              [&] { return MAPSAN_NEXT(acc_unmap_data)(host), std::uintptr_t{0}; });
}

MAPSAN_HOOK int acc_is_present(void* host, size_t size) {
  if (!host || size == 0) return 0;
  return static_cast<int>(run_routine(
      ACC_CALLER, {Routine::is_present, "acc_is_present", operand_at(host, size)},
      [&] { return static_cast<std::uintptr_t>(MAPSAN_NEXT(acc_is_present)(host, size)); }));
}

void* acc_deviceptr(void* host) {
  const auto real = [&] { return HostAddress(MAPSAN_NEXT(acc_deviceptr)(host)).value(); };
  const ApiCall call{Routine::mapped_pointer, "acc_deviceptr", operand_at(host, 1)};
  return HostAddress(run_routine(ACC_CALLER, call, real)).pointer();
}

MAPSAN_HOOK void* acc_hostptr(void* address) {
  GompRuntime* runtime = runtime_for_call();
  const int device = runtime ? current_device(*runtime) : 0;
  if (!runtime || !runtime->is_virtual(device)) return MAPSAN_NEXT(acc_hostptr)(address);
  const HookScope scope;
  return runtime->virtual_devices()->host_address_of(device, DeviceAddress(address)).pointer();
}

}  // namespace mapsan::openacc
