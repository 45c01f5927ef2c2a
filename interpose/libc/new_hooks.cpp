// operator new and delete. Hooking them gives the program's own call as the site, and sees
// allocators such as jemalloc whose operator new does not go through malloc.
#include <cstdlib>
#include <new>
#include <tuple>

#include "interpose/hook.h"
#include "interpose/interruptions.h"
#include "interpose/libc/bypass.h"
#include "interpose/libc/own_pages.h"
#include "interpose/libc/spare_blocks.h"
#include "interpose/libc/tracking.h"

namespace {

using mapsan::heap::spare_blocks;
using mapsan::heap::SpareBlocks;
using mapsan::heap::tracks_new;
using mapsan::interruptions::InAllocator;
using std::size_t;

// The caller's own library, for its new-handler and its std::bad_alloc.
void* library_definition(const char* name) {
  for (const char* library : {"libstdc++.so.6", "libc++.so.1"}) {
    if (void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD)) return dlsym(handle, name);
  }
  return nullptr;
}

void* plain_block(size_t size) { return std::malloc(size); }
void* plain_block(size_t size, const std::nothrow_t&) { return plain_block(size); }
void* plain_block(size_t size, std::align_val_t alignment) {
  void* block = nullptr;
  return posix_memalign(&block, std::max(static_cast<size_t>(alignment), sizeof block), size) == 0
             ? block
             : nullptr;
}
void* plain_block(size_t size, std::align_val_t alignment, const std::nothrow_t&) {
  return plain_block(size, alignment);
}

// The standard library's operators only call malloc and free, which would record each block again.
// Once the hooks are bypassed, a block may be one of another allocator's.
bool skips_library() {
  return mapsan::heap::new_is_malloc.load(std::memory_order_relaxed) &&
         !mapsan::heap::hooks_are_bypassed();
}

// The library's operator is missing if it came with RTLD_LOCAL.
template <mapsan::SymbolName kName, typename... More>
[[gnu::noinline]] void* allocate(std::uintptr_t caller, size_t size, More... more) {
  void* real = mapsan::hidden_address<kName>();
  void* block =
      sizeof...(More) == 0 && skips_library() ? mapsan::heap::try_own_pages(size, caller) : nullptr;
  if (block) return block;
  if (sizeof...(More) == 0 && skips_library()) block = MAPSAN_HIDDEN(malloc)(size);
  if (!block && !real) block = plain_block(size, more...);
  if (!block && !real) real = library_definition(kName.text);
  if (!block && real) block = reinterpret_cast<void* (*)(size_t, More...)>(real)(size, more...);
  if (!block && !(std::is_reference_v<More> || ...)) throw std::bad_alloc();
  return mapsan::heap::allocated(tracks_new, block, size, caller);
}

template <mapsan::SymbolName kName, typename... More>
[[gnu::noinline]] void release(std::uintptr_t caller, void* block, More... more) {
  void* real = mapsan::hidden_address<kName>();
  mapsan::heap::releasing(tracks_new, block, "delete", caller);
  if (skips_library()) return MAPSAN_HIDDEN(free)(block);
  return real ? reinterpret_cast<void (*)(void*, More...)>(real)(block, more...) : std::free(block);
}

// What the runtime and mapsan allocate for a construct is not recorded.
[[gnu::always_inline]] inline bool runtime_churns() {
  return mapsan::heap::runtime_at_work() && skips_library();
}

[[gnu::always_inline]] inline void* unrecorded_block(size_t size) {
  void* spare = size <= SpareBlocks::kLargest ? spare_blocks.take(size) : nullptr;
  void* block = spare ? spare : MAPSAN_HIDDEN(malloc)(size);
  // It is a kernel's own.
  if (!mapsan::inside_hook) mapsan::heap::reset_words(block, size);
  return block;
}

// Returns false if the block may be a recorded one.
[[gnu::always_inline]] inline bool free_unrecorded(void* block, size_t size) {
  if (!block || !mapsan::heap::blocks.lacks(block, size)) return false;
  if (size > SpareBlocks::kLargest || !spare_blocks.keep(block, size)) MAPSAN_HIDDEN(free)(block);
  return true;
}

template <mapsan::SymbolName kName, typename... More>
[[gnu::always_inline]] inline void* hook_new(std::uintptr_t caller, size_t size, More... more) {
  const InAllocator marked(caller);
  if (sizeof...(More) == 0 && runtime_churns()) {
    if (void* block = unrecorded_block(size)) return block;
  }
  return allocate<kName, More...>(caller, size, more...);
}

template <mapsan::SymbolName kName, typename... More>
[[gnu::always_inline]] inline void hook_delete(std::uintptr_t caller, void* block, More... more) {
  const InAllocator marked(caller);
  // The size is the runtime's; a program's may be wrong.
  if constexpr (std::is_same_v<std::tuple<More...>, std::tuple<size_t>>) {
    if (runtime_churns() && free_unrecorded(block, more...)) return;
  }
  release<kName, More...>(caller, block, more...);
}

using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;

}  // namespace

// The hooks are defined under their mangled names, so each can look up the one it hides.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SPREAD(...) __VA_OPT__(, ) __VA_ARGS__
#define NEW_HOOK(name, types, parameters, arguments)                           \
  MAPSAN_HOOK void* name(size_t size SPREAD parameters) {                      \
    return hook_new<#name SPREAD types>(MAPSAN_CALLER, size SPREAD arguments); \
  }
#define DELETE_HOOK(name, types, parameters, arguments)                     \
  MAPSAN_HOOK void name(void* block SPREAD parameters) noexcept {           \
    hook_delete<#name SPREAD types>(MAPSAN_CALLER, block SPREAD arguments); \
  }
#define OPERATORS(New, Delete)                                                                     \
  NEW_HOOK(New##m, (), (), ())                                                                     \
  NEW_HOOK(New##mRKSt9nothrow_t, (NoThrow), (NoThrow tag), (tag))                                  \
  NEW_HOOK(New##mSt11align_val_t, (Alignment), (Alignment to), (to))                               \
  NEW_HOOK(New##mSt11align_val_tRKSt9nothrow_t, (Alignment, NoThrow), (Alignment to, NoThrow tag), \
           (to, tag))                                                                              \
  DELETE_HOOK(Delete##Pv, (), (), ())                                                              \
  DELETE_HOOK(Delete##Pvm, (size_t), (size_t size), (size))                                        \
  DELETE_HOOK(Delete##PvRKSt9nothrow_t, (NoThrow), (NoThrow tag), (tag))                           \
  DELETE_HOOK(Delete##PvSt11align_val_t, (Alignment), (Alignment to), (to))                        \
  DELETE_HOOK(Delete##PvmSt11align_val_t, (size_t, Alignment), (size_t size, Alignment to),        \
              (size, to))                                                                          \
  DELETE_HOOK(Delete##PvSt11align_val_tRKSt9nothrow_t, (Alignment, NoThrow),                       \
              (Alignment to, NoThrow tag), (to, tag))
// NOLINTEND(bugprone-macro-parentheses)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)

// The linker sends mapsan's own allocations here. They go straight to malloc, as do those of the
// modules that it hands objects to.
extern "C" {
void* __wrap__Znwm(size_t size) {
  const InAllocator marked(0);
  // Recording them would fault in the index for all of the heap that lies between them.
  if (void* block = mapsan::heap::hooks_come_first ? unrecorded_block(size) : std::malloc(size)) {
    // A kernel on the virtual device gets its arguments in such a block.
    if (mapsan::current_run) mapsan::heap::reset_words(block, size);
    return block;
  }
  throw std::bad_alloc();
}
void* __wrap__Znam(size_t size) { return __wrap__Znwm(size); }
void __wrap__ZdlPv(void* block) { std::free(block); }
void __wrap__ZdaPv(void* block) { std::free(block); }
void __wrap__ZdlPvm(void* block, size_t size) {
  const InAllocator marked(0);
  if (!mapsan::inside_hook || !skips_library() || !free_unrecorded(block, size)) std::free(block);
}
}
