#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "process/heap_index.h"

// The program's heap blocks, which the hooks on the allocator record once the process offloads.
namespace mapsan::heap {

inline constinit Index blocks;
inline constinit std::atomic<bool> tracks_malloc = false;
// In the copy of a dying process, which adds no blocks but still asks about them.
inline constinit bool has_tracked_malloc = false;
// While a nowait construct is unfinished any deallocation may concern it, so this many more are
// announced. Each new task renews the number.
inline constinit std::atomic<int> announcements_left = 0;

inline std::optional<Block> block_holding(HostAddress address) {
  return tracks_malloc || has_tracked_malloc ? blocks.find(address) : std::nullopt;
}
// Has the release of the block at this address announced, if there is a block.
inline void watch_block(HostAddress address) {
  if (tracks_malloc) blocks.watch(address);
}

// What an allocator or a driver maps and frees is not the program's storage.
void ignore_calls_from(HostRange code);
bool is_ignored(std::uintptr_t pc);

}  // namespace mapsan::heap
