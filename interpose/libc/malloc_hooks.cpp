// The malloc family and mmap.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "interpose/hook.h"
#include "interpose/interruptions.h"
#include "interpose/libc/bypass.h"
#include "interpose/libc/own_pages.h"
#include "interpose/libc/tracking.h"
#include "observe/pages/closed_pages.h"
#include "process/own_memory.h"

namespace {

using mapsan::HostAddress;
using mapsan::HostRange;
using mapsan::heap::allocated;
using mapsan::heap::blocks;
using mapsan::heap::tracks_malloc;
using mapsan::heap::try_own_pages;
using mapsan::interruptions::InAllocator;
using mapsan::rebuilt::Observer;
using std::size_t;

bool tracks_pages(std::uintptr_t caller) {
  return tracks_malloc.load(std::memory_order_acquire) && mapsan::heap::sees_munmap &&
         !mapsan::heap::is_ignored(caller);
}

HostRange whole_pages(const void* begin, size_t size) {
  const auto page = static_cast<size_t>(getpagesize());
  return {HostAddress(begin), (size + page - 1) / page * page};
}

// `is_plain` if the pages are the process's own, to read and to write, as those from malloc are.
void* mapped(void* pages, size_t size, std::uintptr_t caller, bool is_plain = false) {
  if (pages != MAP_FAILED && tracks_pages(caller)) {
    if (auto* observer = Observer::running())
      observer->allocated({mapsan::AnyAddress(pages), size}, false);
    blocks.add(pages, whole_pages(pages, size).size, caller, true, is_plain);
  }
  return pages;
}

template <typename Real>
void* map(Real real, void* hint, size_t size, int protection, int flags, int file, off64_t offset,
          std::uintptr_t caller) {
  constexpr int kKind =
      MAP_TYPE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_STACK | MAP_GROWSDOWN | MAP_LOCKED;
  if ((flags & MAP_FIXED) != 0) mapsan::pages::release(any_side(whole_pages(hint, size)));
  return mapped(
      real(hint, size, protection, flags, file, offset), size, caller,
      protection == (PROT_READ | PROT_WRITE) && (flags & kKind) == (MAP_PRIVATE | MAP_ANONYMOUS));
}

[[gnu::always_inline]] inline void* allocate(size_t size, std::uintptr_t caller) {
  if (void* block = try_own_pages(size, caller)) return block;
  const auto real = MAPSAN_HIDDEN(malloc);
  return real ? allocated(tracks_malloc, real(size), size, caller) : nullptr;
}

void* try_aligned(size_t alignment, size_t size, std::uintptr_t caller) {
  return std::has_single_bit(alignment) && alignment <= mapsan::kPageSize
             ? try_own_pages(size, caller)
             : nullptr;
}

// The release must be announced while the old block still exists, since another thread may be given
// its address at once. So a block that may have to move is moved here.
void* reallocate_announced(const mapsan::heap::Block& old, size_t size, std::uintptr_t caller) {
  void* block = old.range.begin.pointer();
  const size_t usable = MAPSAN_HIDDEN(malloc_usable_size)(block);
  if (size > 0 && size <= usable) {
    mapsan::heap::announce(old, "realloc", caller, true);
    void* result = MAPSAN_HIDDEN(realloc)(block, size);
    if (result) blocks.add(result, size, caller);
    if (result == block && old.watched) blocks.watch(old.range.begin);
    return result;
  }
  void* moved = size > 0 ? allocate(size, caller) : nullptr;
  if (size > 0 && !moved) {
    blocks.add(block, old.range.size, old.made_at, false, old.own_pages);
    if (old.watched) blocks.watch(old.range.begin);
    return nullptr;
  }
  if (Observer* observer = moved && !mapsan::inside_hook ? Observer::running() : nullptr) {
    const mapsan::HookScope scope;
    if (mapsan::pages::are_in_use() && observer->may_matter(any_side(old.range), true))
      mapsan::pages::allow({mapsan::AnyAddress(moved), old.range.size});
    observer->copy(mapsan::AnyAddress(moved), mapsan::any_side(old.range), caller);
  }
  mapsan::heap::announce(old, "realloc", caller);
  if (moved)
    mapsan::pages::move_bytes(mapsan::AnyAddress(moved), {mapsan::AnyAddress(block), usable});
  MAPSAN_HIDDEN(free)(block);
  return moved;
}

bool has_room_for(size_t size) {
  void* probe = MAPSAN_HIDDEN(mmap)(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return probe != MAP_FAILED && MAPSAN_HIDDEN(munmap)(probe, size) == 0;
}

// Likewise, the pages are announced before they go. So it is first tried whether they can stay.
void* remap(HostRange old, size_t size, int flags, void* wanted, std::uintptr_t caller) {
  void* begin = old.begin.pointer();
  const auto real = MAPSAN_HIDDEN(mremap);
  const HostRange kept = whole_pages(begin, size);
  if ((flags & MREMAP_FIXED) == 0) {
    if ((flags & ~MREMAP_MAYMOVE) != 0) return real(begin, old.size, size, flags, wanted);
    if (size > 0 && kept.size < old.size)
      mapsan::heap::announce(HostRange::between(kept.end(), old.end()), "mremap", caller);
    const int saved = errno;
    void* result = real(begin, old.size, size, 0);
    if (result != MAP_FAILED || flags == 0) return result;
    const bool moves = errno == ENOMEM && has_room_for(size);
    errno = saved;
    if (!moves) return real(begin, old.size, size, flags);
  }
  mapsan::heap::announce(old, "mremap", caller);
  return real(begin, old.size, size, flags, wanted);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
MAPSAN_HOOK void* malloc(size_t size) noexcept {
  const InAllocator marked(MAPSAN_CALLER);
  return allocate(size, MAPSAN_CALLER);
}

MAPSAN_HOOK void* calloc(size_t count, size_t size) noexcept {
  const InAllocator marked(MAPSAN_CALLER);
  size_t total = 0;
  if (!__builtin_mul_overflow(count, size, &total)) {
    if (void* block = try_own_pages(total, MAPSAN_CALLER, true)) return block;
  }
  const auto real = MAPSAN_HIDDEN(calloc);
  return real ? allocated(tracks_malloc, real(count, size), count * size, MAPSAN_CALLER) : nullptr;
}

MAPSAN_HOOK void free(void* block) noexcept {
  const InAllocator marked(MAPSAN_CALLER);
  if (Observer* observer = Observer::running();
      observer && observer->device_memory.holds(mapsan::AnyAddress(block))) [[unlikely]] {
    mapsan::heap::announce(HostRange{HostAddress(block), 1}, "free", MAPSAN_CALLER);
    observer->device_memory.release(block);
    return;
  }
  mapsan::heap::releasing(tracks_malloc, block, "free", MAPSAN_CALLER);
  if (const auto real = MAPSAN_HIDDEN(free)) real(block);
}

MAPSAN_HOOK void* realloc(void* block, size_t size) noexcept {
  const InAllocator marked(MAPSAN_CALLER);
  if (void* own = block ? nullptr : try_own_pages(size, MAPSAN_CALLER)) return own;
  const std::optional<mapsan::heap::Block> old =
      block && tracks_malloc.load(std::memory_order_acquire) ? blocks.remove(block) : std::nullopt;
  // Even if no construct has mapped it yet, a nowait construct may be about to.
  if (old && (old->watched || mapsan::heap::announcements_left > 0))
    return reallocate_announced(*old, size, MAPSAN_CALLER);
  void* result = allocated(tracks_malloc, MAPSAN_HIDDEN(realloc)(block, size), size, MAPSAN_CALLER);
  if (old && !result && size != 0)
    blocks.add(old->range.begin.pointer(), old->range.size, old->made_at, false, old->own_pages);
  return result;
}

MAPSAN_HOOK int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  const InAllocator marked(MAPSAN_CALLER);
  if (void* own =
          alignment >= sizeof(void*) ? try_aligned(alignment, size, MAPSAN_CALLER) : nullptr) {
    *block = own;
    return 0;
  }
  const int error = MAPSAN_HIDDEN(posix_memalign)(block, alignment, size);
  if (error == 0) allocated(tracks_malloc, *block, size, MAPSAN_CALLER);
  return error;
}

MAPSAN_HOOK void* aligned_alloc(size_t alignment, size_t size) noexcept {
  const InAllocator marked(MAPSAN_CALLER);
  if (void* block = try_aligned(alignment, size, MAPSAN_CALLER)) return block;
  return allocated(tracks_malloc, MAPSAN_HIDDEN(aligned_alloc)(alignment, size), size,
                   MAPSAN_CALLER);
}

MAPSAN_HOOK void* memalign(size_t alignment, size_t size) noexcept {
  const InAllocator marked(MAPSAN_CALLER);
  if (void* block = try_aligned(alignment, size, MAPSAN_CALLER)) return block;
  return allocated(tracks_malloc, MAPSAN_HIDDEN(memalign)(alignment, size), size, MAPSAN_CALLER);
}

MAPSAN_HOOK void* valloc(size_t size) noexcept {
  const InAllocator marked(MAPSAN_CALLER);
  return allocated(tracks_malloc, MAPSAN_HIDDEN(valloc)(size), size, MAPSAN_CALLER);
}

// A program that asks may use all of the answer.
MAPSAN_HOOK size_t malloc_usable_size(void* block) noexcept {
  const size_t usable = MAPSAN_HIDDEN(malloc_usable_size)(block);
  if (!block || !tracks_malloc.load(std::memory_order_acquire)) return usable;
  if (const std::optional<mapsan::heap::Block> old = blocks.remove(block)) {
    blocks.add(block, usable, old->made_at, false, old->own_pages);
    if (old->watched) blocks.watch(old->range.begin);
  }
  return usable;
}

// Level access reserves far more addresses than there is memory.
MAPSAN_HOOK int mlockall(int flags) noexcept {
  const bool is_valid = (flags & (MCL_CURRENT | MCL_FUTURE)) != 0;
  return MAPSAN_HIDDEN(mlockall)(Observer::running() && is_valid ? flags | MCL_ONFAULT : flags);
}

// Open MPI, UCX and libfabric overwrite the code of the routines below, to learn when memory goes that a network
// card may know. They find that code with dlsym. If they found a hook, mapsan would miss the program's calls, and
// they would miss those of the C library's allocator. So these hooks are exported with the C library's version,
// but not as the default: the loader binds imports to them, while dlsym passes over them.
#ifdef __x86_64__
#define MAPSAN_FOR_IMPORTS_ONLY(name) asm(".symver hook_on_" #name ", " #name "@GLIBC_2.2.5")
#else
#define MAPSAN_FOR_IMPORTS_ONLY(name) asm(".symver hook_on_" #name ", " #name "@GLIBC_2.17")
#endif
MAPSAN_FOR_IMPORTS_ONLY(mmap);
MAPSAN_FOR_IMPORTS_ONLY(mmap64);
MAPSAN_FOR_IMPORTS_ONLY(munmap);
MAPSAN_FOR_IMPORTS_ONLY(mremap);

MAPSAN_HOOK void* hook_on_mmap(void* hint, size_t size, int protection, int flags, int file,
                               off_t offset) noexcept {
  return map(MAPSAN_HIDDEN(mmap), hint, size, protection, flags, file, offset, MAPSAN_CALLER);
}

MAPSAN_HOOK void* hook_on_mmap64(void* hint, size_t size, int protection, int flags, int file,
                                 off64_t offset) noexcept {
  return map(MAPSAN_HIDDEN(mmap64), hint, size, protection, flags, file, offset, MAPSAN_CALLER);
}

MAPSAN_HOOK int hook_on_munmap(void* begin, size_t size) noexcept {
  const HostRange range = whole_pages(begin, size);
  const bool valid = range.begin.value() % getpagesize() == 0 && !range.wraps();
  if (valid && tracks_pages(MAPSAN_CALLER)) {
    blocks.remove_pages(range);
    mapsan::heap::announce(range, "munmap", MAPSAN_CALLER);
  }
  if (valid) mapsan::pages::release(any_side(range));
  return MAPSAN_HIDDEN(munmap)(begin, size);
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions)
MAPSAN_HOOK void* hook_on_mremap(void* begin, size_t old_size, size_t size, int flags,
                                 ...) noexcept {
  std::va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & ~MREMAP_MAYMOVE) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const HostRange old = whole_pages(begin, old_size);
  mapsan::pages::release(any_side(old));
  if (!tracks_pages(MAPSAN_CALLER) || old.wraps() || old.begin.value() % getpagesize() != 0)
    return MAPSAN_HIDDEN(mremap)(begin, old_size, size, flags, wanted);
  blocks.remove_pages(old);
  void* result = remap(old, size, flags, wanted, MAPSAN_CALLER);
  // In place, the pages may be only a part of what the program takes for one object.
  return result == begin ? result : mapped(result, size, MAPSAN_CALLER);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
