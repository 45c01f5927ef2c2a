#include "process/remap.h"

#include "process/own_memory.h"

namespace mapsan {
namespace {

// MREMAP_DONTUNMAP, from Linux 5.7 on.
constexpr long kDontUnmap = 4;

// No pages can grow to this size, but the system first looks whether they lie in one memory mapping.
bool lie_in_one_mapping(std::uintptr_t begin, std::size_t size) {
  constexpr std::size_t kNearlyAll = (std::size_t{1} << 47) - (2 * kPageSize);
  return size == system_page_size() ||
         (syscall(SYS_mremap, begin, size, kNearlyAll, 0L), errno != EFAULT);
}

}  // namespace

// Given several memory mappings, the system may move the first and then fail.
bool remap_pages(std::uintptr_t from, std::uintptr_t to, std::size_t size) {
  if (lie_in_one_mapping(from, size)) {
    return syscall(SYS_mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED | kDontUnmap, to) !=
           -1;
  }
  const std::size_t half = size / system_page_size() / 2 * system_page_size();
  if (!remap_pages(from, to, half)) return false;
  return remap_pages(from + half, to + half, size - half) || (remap_pages(to, from, half), false);
}

}  // namespace mapsan
