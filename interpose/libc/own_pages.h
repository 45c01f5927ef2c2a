#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "process/heap_index.h"

// At level access the program's heap blocks get pages of their own, so that closing the pages of a stale
// array touches nothing else.
namespace mapsan::heap {

inline constinit std::atomic<bool> gives_own_pages = false;

// A recorded block from the program's own allocator. Null if the block is to be allocated as usual.
void* block_on_own_pages(std::size_t size, std::uintptr_t caller, bool zeroed);
// A block of less than a page has been freed.
void note_release_of_small_block(const Block& block);

[[gnu::always_inline]] inline void* try_own_pages(std::size_t size, std::uintptr_t caller,
                                                  bool zeroed = false) {
  if (!gives_own_pages.load(std::memory_order_relaxed)) [[likely]]
    return nullptr;
  return block_on_own_pages(size, caller, zeroed);
}

}  // namespace mapsan::heap
