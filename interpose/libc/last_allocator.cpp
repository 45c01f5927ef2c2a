#include "interpose/libc/last_allocator.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "interpose/libc/hidden.h"
#include "interpose/libc/spare_blocks.h"
#include "interpose/libc/tracking.h"
#include "process/own_memory.h"

namespace mapsan::heap {
namespace {

void* unused = nullptr;
std::size_t room = std::size_t{1} << 30;

// New pages hold zeros, and none is used twice.
void* take_aligned(std::size_t alignment, std::size_t size) {
  size = std::max<std::size_t>(size, 1);
  void* block = std::align(alignment, size, unused, room);
  if (!block) return nullptr;
  unused = static_cast<std::byte*>(block) + size;
  room -= size;
  return block;
}

void* take(std::size_t size) { return take_aligned(alignof(std::max_align_t), size); }

void* take_zeroed(std::size_t count, std::size_t size) {
  return __builtin_mul_overflow(count, size, &size) ? nullptr : take(size);
}

int take_into(void** block, std::size_t alignment, std::size_t size) {
  *block = take_aligned(alignment, size);
  return *block ? 0 : ENOMEM;
}

// The old size is unknown, so this copies as much as can be read.
void* resize(void* old, std::size_t size) {
  void* block = take(size);
  if (block && old)
    read_own_memory(HostAddress(old).value(), {static_cast<std::byte*>(block), size});
  return block;
}

void keep(void* /*block*/) {}

}  // namespace

void abandon_allocator() {
  const long pages = syscall(SYS_mmap, 0L, room, long{PROT_READ | PROT_WRITE},
                             long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}, -1L, 0L);
  if (pages == -1) return;
  unused = reinterpret_cast<void*>(pages);
  spare_blocks = {};
  has_tracked_malloc = tracks_malloc;
  tracks_malloc = tracks_new = false;
  Hidden<"malloc">::replace(take);
  Hidden<"calloc">::replace(take_zeroed);
  Hidden<"realloc">::replace(resize);
  Hidden<"aligned_alloc">::replace(take_aligned);
  Hidden<"memalign">::replace(take_aligned);
  Hidden<"posix_memalign">::replace(take_into);
  Hidden<"free">::replace(keep);
}

}  // namespace mapsan::heap
