#include "shadow/allocations.h"

#include <iterator>

#include "shadow/caps.h"

namespace mapsan {

void Allocations::add(Allocation allocation) {
  const DeviceRange range = allocation.range;
  if (const Allocation* before = holding(range.begin)) {
    // Locking a part of a pinned block does not replace it.
    if (!before->freed && allocation.kind == MemoryKind::locked) return;
    forget(before->range.begin);
  }
  blocks_.erase(blocks_.lower_bound(range.begin), blocks_.lower_bound(range.end()));
  allocation.serial = next_serial_++;
  blocks_.insert_or_assign(range.begin, allocation);
  if (allocation.freed) remember_freed(allocation);
}

void Allocations::release(Allocation& allocation, const Site* site) {
  allocation.freed = site;
  remember_freed(allocation);
}

void Allocations::forget_freed(DeviceRange range) {
  const Allocation* before = holding(range.begin);
  auto next = blocks_.lower_bound(before ? before->range.begin : range.begin);
  while (next != blocks_.end() && next->first < range.end())
    next = next->second.freed ? blocks_.erase(next) : std::next(next);
}

void Allocations::remember_freed(const Allocation& allocation) {
  freed_.emplace_back(allocation.range.begin, allocation.serial);
  if (freed_.size() <= caps::kFreedDeviceBlocks) return;
  const auto [begin, serial] = freed_.front();
  freed_.pop_front();
  const auto oldest = blocks_.find(begin);
  if (oldest == blocks_.end() || oldest->second.serial != serial) return;
  blocks_.erase(oldest);
  has_forgotten_ = true;
}

const Allocation* Allocations::holding(DeviceAddress address) const {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  const Allocation& before = std::prev(after)->second;
  return before.range.contains(address) ? &before : nullptr;
}

bool Allocations::live_in(DeviceRange range) const {
  const Allocation* first = holding(range.begin);
  return (first && !first->freed) ||
         std::any_of(blocks_.lower_bound(range.begin), blocks_.lower_bound(range.end()),
                     [](const auto& entry) { return !entry.second.freed; });
}

Allocation* Allocations::holding(DeviceAddress address) {
  return const_cast<Allocation*>(std::as_const(*this).holding(address));
}

}  // namespace mapsan
