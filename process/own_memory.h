#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "shadow/address.h"

namespace mapsan {

constexpr std::size_t kPageSize = 4096;

// The pages that have any of the range in them, and those that lie in it.
template <typename Side>
constexpr Range<Side> pages_around(Range<Side> range) {
  return Range<Side>::between(
      Address<Side>(range.begin.value() / kPageSize * kPageSize),
      Address<Side>((range.end().value() + kPageSize - 1) / kPageSize * kPageSize));
}
template <typename Side>
constexpr Range<Side> pages_inside(Range<Side> range) {
  return Range<Side>::between(
      Address<Side>((range.begin.value() + kPageSize - 1) / kPageSize * kPageSize),
      Address<Side>(range.end().value() / kPageSize * kPageSize));
}

// Null if the system refuses them. Only pages that are written take memory.
inline void* zeroed_pages(std::size_t size) {
  const int saved = errno;
  // By system call, since mmap itself is hooked.
  const long begin = syscall(SYS_mmap, 0L, size, long{PROT_READ | PROT_WRITE},
                             long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}, -1L, 0L);
  void* pages = begin == -1 ? nullptr : reinterpret_cast<void*>(begin);
  if (pages) {
    madvise(pages, size, MADV_NOHUGEPAGE);
    madvise(pages, size, MADV_DONTDUMP);
  }
  errno = saved;
  return pages;
}

// Through the kernel, so it cannot fault, trips no watchpoint, and is nothing to a sanitizer.
inline bool read_own_memory(std::uintptr_t address, std::span<std::byte> into) {
  const iovec local{into.data(), into.size()};
  const iovec remote{reinterpret_cast<void*>(address), into.size()};
  return std::cmp_equal(syscall(SYS_process_vm_readv, getpid(), &local, 1L, &remote, 1L, 0L),
                        into.size());
}

}  // namespace mapsan
