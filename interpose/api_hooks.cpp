// The omp_target_* and llvm_omp_target_* routines.
#include <cstddef>
#include <type_traits>

#include "interpose/gomp/runtime.h"
#include "interpose/hook.h"
#include "interpose/llvm/runtime.h"
#include "interpose/routines.h"
#include "interpose/tasks.h"

namespace mapsan {

// Marks the parameters that are device numbers.
enum class DeviceNumber : int {};

namespace {

using std::size_t;

Operand operand(const void* address, size_t offset, size_t size, DeviceNumber device) {
  return {reinterpret_cast<std::uintptr_t>(address), offset, size, static_cast<int>(device)};
}

// What a routine answers when a program has found the hook by probing, and the runtime lacks it.
template <typename Result>
Result failure(Routine routine) {
  if constexpr (std::is_same_v<Result, int>) {
    return routine == Routine::is_present || routine == Routine::is_accessible ? 0 : -1;
  } else {
    return Result();
  }
}

template <typename Parameter>
auto for_runtime(HookedRuntime* runtime, Parameter parameter) {
  if constexpr (std::is_same_v<Parameter, DeviceNumber>) {
    const int number = static_cast<int>(parameter);
    return runtime ? runtime->number_for_runtime(number) : number;
  } else {
    return parameter;
  }
}

template <auto Hook, typename Result, typename... Parameters>
Result run(Result (* /*type*/)(Parameters...), ApiCall call, std::uintptr_t pc,
           std::type_identity_t<Parameters>... parameters) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is a string literal.
  const auto real = next<Hook>(call.name.data());
  if (!real) {
    const HookScope scope;
    if (Session* session = Session::running())
      session->leave_unchecked({std::string(call.name), "this runtime lacks it"});
    return failure<Result>(call.routine);
  }
  if (inside_hook) return real(parameters...);
  HookScope scope;
  static const bool kIsGomp =
      library_holding(reinterpret_cast<std::uintptr_t>(real)) == Library::gcc_openmp;
  HookedRuntime* runtime =
      kIsGomp ? static_cast<HookedRuntime*>(gomp::GompRuntime::get()) : llvm::LlvmRuntime::get();
  if (kIsGomp && call.name.ends_with("_async"))
    tasks::order_unseen("libgomp's own tasks, as for omp_target_memcpy_async, may order them");
  const auto call_real = [&] {
    return real(static_cast<Parameters>(for_runtime(runtime, parameters))...);
  };
  const auto forward = [&]() -> std::uintptr_t {
    if constexpr (std::is_void_v<Result>) {
      return call_real(), 0;
    } else if constexpr (std::is_pointer_v<Result>) {
      return reinterpret_cast<std::uintptr_t>(call_real());
    } else {
      return static_cast<std::uintptr_t>(call_real());
    }
  };
  check_routine(runtime, scope, call, [&] { return runtime->site_at(pc); }, forward);
  if constexpr (std::is_pointer_v<Result>) {
    return reinterpret_cast<Result>(call.result);
  } else {
    return static_cast<Result>(call.result);
  }
}

// One side of a rectangular copy, from its first byte to its last.
struct Rectangle {
  const void* address;
  const size_t* offsets;
  const size_t* dimensions;
  DeviceNumber device;

  [[nodiscard]] Operand extent(size_t element, int rank, const size_t* volume) const {
    if (!address || !offsets || !dimensions || !volume || rank < 1)
      return operand(address, 0, 0, device);
    size_t first = 0;
    size_t last = 0;
    bool exceeds = false;
    for (int axis = 0; axis < rank; ++axis) {
      if (volume[axis] == 0) return operand(address, 0, 0, device);
      // The outermost dimension takes no part in the addressing.
      exceeds |= axis > 0 && offsets[axis] + volume[axis] > dimensions[axis];
      first = (first * dimensions[axis]) + offsets[axis];
      last = (last * dimensions[axis]) + offsets[axis] + volume[axis] - 1;
    }
    Operand whole = operand(address, first * element, (last - first + 1) * element, device);
    whole.exceeds_dimensions = exceeds;
    whole.element = element;
    whole.volume = {volume, static_cast<size_t>(rank)};
    whole.dimensions = {dimensions, static_cast<size_t>(rank)};
    return whole;
  }
};

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CHECKED(hook, routine, operands, ...) \
  run<&hook>(&hook, {Routine::routine, #hook, SPREAD operands}, MAPSAN_CALLER, __VA_ARGS__)
#define SPREAD(...) __VA_ARGS__

#define ALLOCATION_HOOKS(allocator, deallocator, kind)                                       \
  MAPSAN_HOOK void* allocator(size_t size, DeviceNumber device) {                            \
    return CHECKED(allocator, allocate, (operand(nullptr, 0, size, device), {}, kind), size, \
                   device);                                                                  \
  }                                                                                          \
  MAPSAN_HOOK void deallocator(void* block, DeviceNumber device) {                           \
    CHECKED(deallocator, free, (operand(block, 0, 0, device), {}, kind), block, device);     \
  }
// NOLINTEND(bugprone-macro-parentheses)

ALLOCATION_HOOKS(omp_target_alloc, omp_target_free, MemoryKind::device)
ALLOCATION_HOOKS(llvm_omp_target_alloc_device, llvm_omp_target_free_device, MemoryKind::device)
ALLOCATION_HOOKS(llvm_omp_target_alloc_host, llvm_omp_target_free_host, MemoryKind::pinned)
ALLOCATION_HOOKS(llvm_omp_target_alloc_shared, llvm_omp_target_free_shared, MemoryKind::shared)

MAPSAN_HOOK void* llvm_omp_target_lock_mem(void* host, size_t size, DeviceNumber device) {
  return CHECKED(llvm_omp_target_lock_mem, lock,
                 (operand(host, 0, size, device), {}, MemoryKind::locked), host, size, device);
}

MAPSAN_HOOK void llvm_omp_target_unlock_mem(void* host, DeviceNumber device) {
  CHECKED(llvm_omp_target_unlock_mem, unlock, (operand(host, 0, 0, device)), host, device);
}

MAPSAN_HOOK int omp_target_is_present(const void* host, DeviceNumber device) {
  return CHECKED(omp_target_is_present, is_present, (operand(host, 0, 1, device)), host, device);
}

MAPSAN_HOOK void* omp_get_mapped_ptr(const void* host, DeviceNumber device) {
  return CHECKED(omp_get_mapped_ptr, mapped_pointer, (operand(host, 0, 1, device)), host, device);
}

MAPSAN_HOOK int omp_target_is_accessible(const void* address, size_t size, DeviceNumber device) {
  return CHECKED(omp_target_is_accessible, is_accessible, (operand(address, 0, size, device)),
                 address, size, device);
}

MAPSAN_HOOK int omp_target_associate_ptr(const void* host, const void* block, size_t size,
                                         size_t offset, DeviceNumber device) {
  return CHECKED(omp_target_associate_ptr, associate,
                 (operand(host, 0, size, device), operand(block, offset, size, device)), host,
                 block, size, offset, device);
}

MAPSAN_HOOK int omp_target_disassociate_ptr(const void* host, DeviceNumber device) {
  return CHECKED(omp_target_disassociate_ptr, disassociate, (operand(host, 0, 0, device)), host,
                 device);
}

MAPSAN_HOOK void* omp_target_memset(void* to, int byte, size_t size, DeviceNumber device) {
  return CHECKED(omp_target_memset, set, (operand(to, 0, size, device)), to, byte, size, device);
}

MAPSAN_HOOK void* omp_target_memset_async(void* to, int byte, size_t size, DeviceNumber device,
                                          int depends, void* depend_list) {
  return CHECKED(omp_target_memset_async, set, (operand(to, 0, size, device)), to, byte, size,
                 device, depends, depend_list);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define COPY                                                                     \
  void *to, const void *from, size_t size, size_t to_offset, size_t from_offset, \
      DeviceNumber to_device, DeviceNumber from_device
#define COPY_ to, from, size, to_offset, from_offset, to_device, from_device
#define COPY_OPERANDS \
  (operand(to, to_offset, size, to_device), operand(from, from_offset, size, from_device))

#define RECTANGLE                                                                        \
  void *to, const void *from, size_t element, int rank, const size_t *volume,            \
      const size_t *to_offsets, const size_t *from_offsets, const size_t *to_dimensions, \
      const size_t *from_dimensions, DeviceNumber to_device, DeviceNumber from_device
#define RECTANGLE_                                                                           \
  to, from, element, rank, volume, to_offsets, from_offsets, to_dimensions, from_dimensions, \
      to_device, from_device
#define RECTANGLE_OPERANDS                                                            \
  (Rectangle{to, to_offsets, to_dimensions, to_device}.extent(element, rank, volume), \
   Rectangle{from, from_offsets, from_dimensions, from_device}.extent(element, rank, volume))
// NOLINTEND(bugprone-macro-parentheses)

MAPSAN_HOOK int omp_target_memcpy(COPY) {
  return CHECKED(omp_target_memcpy, copy, COPY_OPERANDS, COPY_);
}

MAPSAN_HOOK int omp_target_memcpy_async(COPY, int depends, void* depend_list) {
  return CHECKED(omp_target_memcpy_async, copy, COPY_OPERANDS, COPY_, depends, depend_list);
}

MAPSAN_HOOK int omp_target_memcpy_rect(RECTANGLE) {
  return CHECKED(omp_target_memcpy_rect, copy, RECTANGLE_OPERANDS, RECTANGLE_);
}

MAPSAN_HOOK int omp_target_memcpy_rect_async(RECTANGLE, int depends, void* depend_list) {
  return CHECKED(omp_target_memcpy_rect_async, copy, RECTANGLE_OPERANDS, RECTANGLE_, depends,
                 depend_list);
}

}  // namespace mapsan
