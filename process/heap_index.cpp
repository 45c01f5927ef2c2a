#include "process/heap_index.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "process/own_memory.h"

namespace mapsan::heap {

bool Index::reserve() {
  regions_ = static_cast<std::atomic<Slot*>*>(zeroed_pages(kRegions * sizeof *regions_));
  return regions_ != nullptr;
}

Index::Slot* Index::create_slot(std::uintptr_t address, std::size_t level) {
  constexpr std::size_t kBytes = kFirstSlot.back() * sizeof(Slot);
  if (address >> kRegionShift >= kRegions) return nullptr;
  auto* region = static_cast<Slot*>(zeroed_pages(kBytes));
  Slot* none = nullptr;
  if (region && !regions_[address >> kRegionShift].compare_exchange_strong(none, region)) {
    syscall(SYS_munmap, region, kBytes);
  }
  return slot(address, level);
}

void Index::note_largest(std::size_t size) {
  std::size_t known = largest_;
  while (known < size && !largest_.compare_exchange_weak(known, size)) {
  }
}

std::optional<Index::Found> Index::search(HostAddress address, std::size_t level,
                                          std::size_t reach) const {
  const std::size_t granule = std::size_t{1} << shift(level);
  for (std::size_t back = 0; back <= reach && back * granule <= address.value(); ++back) {
    const std::uintptr_t at = address.value() - (back * granule);
    Slot* candidate = slot(at, level);
    const std::uint64_t extent = candidate ? candidate->extent.load(std::memory_order_relaxed) : 0;
    if ((extent & kSizeMask) == 0) continue;
    const Block block = unpack(*candidate, extent, at, level);
    if (block.range.begin > address) continue;
    if (block.range.contains(address) || block.range.begin == address)
      return Found{candidate, block};
    break;
  }
  return {};
}

std::optional<Index::Found> Index::search(HostAddress address) const {
  constexpr std::size_t kReach = 128;
  const auto starting_at = [&](HostAddress begin) -> std::optional<Found> {
    for (std::size_t level = 0; level < kLevels; ++level) {
      const std::optional<Found> found = search(begin, level, 0);
      if (found && found->block.range.begin == begin) return found;
    }
    return {};
  };
  // Most addresses that are asked for are the start of their block, or have been asked for before.
  if (const std::optional<Found> found = starting_at(address)) return found;
  std::atomic<std::uintptr_t>& hint = hints_.at(address.value() % hints_.size());
  const std::optional<Found> hinted =
      starting_at(HostAddress(hint.load(std::memory_order_relaxed)));
  // Pages may have smaller blocks in them.
  if (hinted && !hinted->block.pages && hinted->block.range.contains(address)) return hinted;
  for (std::size_t level = 0; level < kLevels; ++level) {
    const std::size_t reach = level + 1 < kLevels ? kReach : (largest_ >> kRegionShift) + 1;
    if (const std::optional<Found> found = search(address, level, reach)) {
      hint.store(found->block.range.begin.value(), std::memory_order_relaxed);
      return found;
    }
  }
  return {};
}

std::optional<Block> Index::find(HostAddress address) const {
  const std::optional<Found> found = search(address);
  return found ? std::optional(found->block) : std::nullopt;
}

void Index::watch(HostAddress inside) {
  const std::optional<Found> found = search(inside);
  if (found && !found->block.watched)
    found->slot->extent.fetch_or(kWatched, std::memory_order_relaxed);
}

void Index::remove_pages(HostRange range) {
  for (std::size_t level = 1; level < kLevels; ++level) {
    const std::size_t granule = std::size_t{1} << shift(level);
    const std::size_t longest = level + 1 < kLevels ? granule << 7 : largest_.load();
    const std::uintptr_t first = range.begin.value() - std::min(longest, range.begin.value());
    for (std::uintptr_t at = first / granule * granule; at < range.end().value(); at += granule) {
      Slot* candidate = slot(at, level);
      if (!candidate) {
        at = (at | ((std::uintptr_t{1} << kRegionShift) - 1)) + 1 - granule;
        continue;
      }
      const std::uint64_t extent = candidate->extent.load(std::memory_order_relaxed);
      if ((extent & kSizeMask) == 0) continue;
      const Block block = unpack(*candidate, extent, at, level);
      if (!block.range.overlaps(range)) continue;
      candidate->extent.store(0, std::memory_order_relaxed);
      for (const HostRange rest : {HostRange::between(block.range.begin, range.begin),
                                   HostRange::between(range.end(), block.range.end())}) {
        if (block.pages && !rest.empty()) add(rest.begin.pointer(), rest.size, block.made_at, true);
      }
    }
  }
}

}  // namespace mapsan::heap
