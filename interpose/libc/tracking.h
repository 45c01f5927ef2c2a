#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "interpose/hook.h"
#include "interpose/libc/hidden.h"
#include "observe/rebuilt/observer.h"
#include "process/heap.h"
#include "process/own_memory.h"

// Null unless the program has LeakSanitizer.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* block);

// What the allocation hooks share. They forward to whichever allocator comes next, and record
// nothing until the process offloads.
namespace mapsan::heap {

inline constinit std::atomic<bool> tracks_new = false;
// The program has no malloc of its own before the hooks, not even one that forwards to them.
inline constinit std::atomic<bool> hooks_come_first = false;
inline constinit std::atomic<bool> new_is_malloc = false;

// Starts recording. Returns false if the program's allocator comes before the hooks, as one that is
// linked into the executable does; blocks would then be recorded but never removed.
bool start_tracking();

// Tells the session, unless the caller is mapsan or the runtime.
void announce(HostRange range, std::string_view how, std::uintptr_t caller,
              bool stays_in_place = false);
// The same for a block that has left the index, if it can matter. Its pages are open afterwards.
void announce(const Block& block, std::string_view how, std::uintptr_t caller,
              bool stays_in_place = false);

// What the runtime allocates for a construct, or a kernel on the virtual device, is not the host's storage.
inline bool runtime_at_work() { return (inside_hook && current_run) || kernel_device != kNoKernel; }

// Nothing that the exact check knew of a new block's words still holds.
[[gnu::always_inline]] inline void reset_words(void* block, std::size_t size) {
  if (rebuilt::Observer* observer = block ? rebuilt::Observer::running() : nullptr)
    observer->allocated({AnyAddress(block), size}, runtime_at_work());
}

// LeakSanitizer passes over the dynamic loader's blocks, which it knows by the caller of its malloc. That
// caller is now a hook, so it has to be told.
void excuse_loaders_block(const void* block, std::uintptr_t caller);

[[gnu::always_inline]] inline void* allocated(const std::atomic<bool>& tracked, void* block,
                                              std::size_t size, std::uintptr_t caller) {
  if (__lsan_ignore_object && block) [[unlikely]]
    excuse_loaders_block(block, caller);
  reset_words(block, size);
  if (block && !runtime_at_work() && tracked.load(std::memory_order_acquire))
    blocks.add(block, size, caller);
  return block;
}

// Before the allocator has it back, since another thread may then be given the same address.
[[gnu::always_inline]] inline void releasing(const std::atomic<bool>& tracked, const void* begin,
                                             std::string_view how, std::uintptr_t caller) {
  if (!begin || !tracked.load(std::memory_order_acquire)) return;
  const bool only_watched = announcements_left.load(std::memory_order_relaxed) <= 0 &&
                            HostAddress(begin).value() % kPageSize != 0;
  if (const std::optional<Block> block = blocks.remove(begin, only_watched)) [[unlikely]]
    announce(*block, how, caller);
}

}  // namespace mapsan::heap
