#include "interpose/libc/own_pages.h"

#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "interpose/libc/tracking.h"
#include "process/modules.h"
#include "process/own_memory.h"
#include "shadow/caps.h"

namespace mapsan::heap {
namespace {

constinit std::atomic<int> small_blocks = 0;

// The small blocks that a place in the program has got since one of them was last mapped.
std::atomic<int>& unmapped_blocks_of(std::uintptr_t caller) {
  static constinit std::array<std::atomic<int>, 1021> counts{};
  return counts.at(caller % counts.size());
}

// A page for each small block would multiply the memory of a program that has millions of them, and slow it down.
bool has_page_to_spare(std::uintptr_t caller) {
  std::atomic<int>& own = unmapped_blocks_of(caller);
  if (small_blocks >= caps::kSmallBlocksWithOwnPage || own >= caps::kSmallBlocksOfOneCaller ||
      library_holding(caller) != Library::program)
    return false;
  ++small_blocks;
  ++own;
  return true;
}

}  // namespace

void note_release_of_small_block(const Block& block) {
  if (block.own_pages) --small_blocks;
  if (block.watched) unmapped_blocks_of(block.made_at) = 0;
}

void* block_on_own_pages(std::size_t size, std::uintptr_t caller, bool zeroed) {
  constexpr std::size_t kLargestCleared = std::size_t{1} << 20;
  if (inside_hook || current_run || runtime_at_work() || size == 0 || size > PTRDIFF_MAX / 2)
    return nullptr;
  if (size < kPageSize ? !has_page_to_spare(caller) : library_holding(caller) != Library::program)
    return nullptr;
  const std::size_t whole = (size + kPageSize - 1) / kPageSize * kPageSize;
  const int saved = errno;
  void* block = nullptr;
  if (MAPSAN_HIDDEN(posix_memalign)(&block, kPageSize, whole) != 0) block = nullptr;
  // Pages that are given back read as zeros, and take no memory until they are written.
  if (block && zeroed && (size <= kLargestCleared || madvise(block, whole, MADV_DONTNEED) != 0))
    std::memset(block, 0, size);
  reset_words(block, size);
  if (block) blocks.add(block, size, caller, false, true);
  errno = saved;
  return block;
}

}  // namespace mapsan::heap
