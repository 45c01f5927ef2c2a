#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "shadow/address.h"

namespace mapsan {

// The smallest that any system has, and the only one on x86-64, where mapsan closes pages.
constexpr std::size_t kPageSize = 4096;

// What the system counts in. Linux for Arm is built with pages of 4, 16 or 64 KiB.
inline std::size_t system_page_size() {
#ifdef __x86_64__
  return kPageSize;
#else
  return static_cast<std::size_t>(getpagesize());
#endif
}

// The system's pages that have any of the range in them, and those that lie in it.
template <typename Side>
Range<Side> pages_around(Range<Side> range, std::size_t page = system_page_size()) {
  return Range<Side>::between(Address<Side>(range.begin.value() & -page),
                              Address<Side>((range.end().value() + page - 1) & -page));
}
template <typename Side>
Range<Side> pages_inside(Range<Side> range) {
  const std::size_t page = system_page_size();
  return Range<Side>::between(Address<Side>((range.begin.value() + page - 1) & -page),
                              Address<Side>(range.end().value() & -page));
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
bool read_own_memory(std::uintptr_t address, std::span<std::byte> into);

}  // namespace mapsan
