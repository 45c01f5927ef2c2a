#include "observe/iterations/last_uses.h"

#include <sys/mman.h>

#include <mutex>
#include <span>

#include "observe/rebuilt/address_space.h"
#include "process/own_memory.h"

namespace mapsan::rebuilt {

LastUses::LastUses()
    : chunks_(static_cast<std::atomic<LastUse*>*>(reserve(kChunks * sizeof(LastUse*)))) {}

void LastUses::add_device_memory(AnyAddress first) {
  constexpr std::size_t kSize = 2 * kPairs * sizeof(LastUse);
  of_device_ = static_cast<LastUse*>(zeroed_pages(kSize));
  if (of_device_) device_ = {first, caps::kDeviceAddresses};
}

LastUse* LastUses::chunk_of(std::uintptr_t address) {
  std::atomic<LastUse*>& chunk = chunks_[(address / kChunk) % kChunks];
  if (LastUse* known = chunk.load(std::memory_order_acquire)) return known;
  const std::scoped_lock held(lock_);
  if (!chunk) chunk = static_cast<LastUse*>(reserve_or_end(kChunkBytes));
  return chunk;
}

template <typename Visit>
void LastUses::for_each_table(AnyRange range, const Visit& visit) {
  const std::uintptr_t end = range.end().value() & ~std::uintptr_t{7};
  for (std::uintptr_t at = (range.begin.value() + 7) & ~std::uintptr_t{7}; at < end;) {
    const std::size_t size = std::min(end - at, kChunk - (at % kChunk));
    if (find(at)) {
      for (const std::uintptr_t word : {at, at + 4})
        visit(AnyRange{AnyAddress(find(word)), size / 8 * sizeof(LastUse)}, false);
      if (chunks_[(at / kChunk) % kChunks])
        visit(AnyRange{AnyAddress(&of_byte(at)), size * sizeof(LastUse)}, true);
    }
    at += size;
  }
}

void LastUses::expect_many(AnyRange range) {
  constexpr std::size_t kLarge = std::size_t{4} << 20;
  if (range.size < kLarge || !device_.contains(range)) return;
  const std::uintptr_t first = range.begin.value() & ~std::uintptr_t{7};
  for (const std::uintptr_t word : {first, first + 4}) {
    const AnyRange pages =
        pages_inside(AnyRange{AnyAddress(find(word)), range.size / 8 * sizeof(LastUse)});
    madvise(pages.begin.pointer(), pages.size, MADV_HUGEPAGE);
  }
}

void LastUses::clear(AnyRange range) {
  for_each_table(range, [](AnyRange table, bool of_bytes) {
    for (LastUse& use : std::span(static_cast<LastUse*>(table.begin.pointer()),
                                  of_bytes ? 0 : table.size / sizeof(LastUse))) {
      use.change.store({}, std::memory_order_relaxed);
      use.load.store(UseRecord::long_ago(), std::memory_order_relaxed);
    }
  });
}

void LastUses::give_back(AnyRange range) {
  for_each_table(range, [](AnyRange table, bool /*of_bytes*/) { rebuilt::give_back(table); });
}

void LastUses::give_back_all() {
  rebuilt::give_back({AnyAddress(of_device_), device_.size / 4 * sizeof(LastUse)});
  for (const std::atomic<LastUse*>& chunk : std::span(chunks_, kChunks)) {
    if (const LastUse* records = chunk) rebuilt::give_back({AnyAddress(records), kChunkBytes});
  }
}

}  // namespace mapsan::rebuilt
