#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <deque>
#include <ranges>
#include <utility>

#include "shadow/address.h"
#include "shadow/api_call.h"

namespace mapsan {

// A block from omp_target_alloc or one of its relatives.
struct Allocation {
  DeviceRange range;
  int device = 0;
  MemoryKind kind = MemoryKind::device;
  const Site* made = nullptr;
  const Site* freed = nullptr;
  std::uint64_t serial = 0;
  bool associated = false;
  // Of a pointer to it that a kernel has got.
  const Name* name = nullptr;
};

// All devices share one table: the drivers in use give them one address space. The latest freed
// blocks stay in it until their addresses are handed out again.
class Allocations {
 public:
  void add(Allocation allocation);
  void release(Allocation& allocation, const Site* site);
  void forget(DeviceAddress begin) { blocks_.erase(begin); }
  // The addresses have been handed out again.
  void forget_freed(DeviceRange range);

  [[nodiscard]] Allocation* holding(DeviceAddress address);
  [[nodiscard]] const Allocation* holding(DeviceAddress address) const;
  [[nodiscard]] bool live_in(DeviceRange range) const;
  [[nodiscard]] auto all() const {
    return std::ranges::subrange(blocks_.begin(), blocks_.end()) | std::views::values;
  }
  // Whether a freed block has been dropped for want of room.
  [[nodiscard]] bool has_forgotten() const { return has_forgotten_; }
  [[nodiscard]] std::uint64_t next_serial() const { return next_serial_; }

 private:
  void remember_freed(const Allocation& allocation);

  absl::btree_map<DeviceAddress, Allocation> blocks_;
  std::deque<std::pair<DeviceAddress, std::uint64_t>> freed_;
  std::uint64_t next_serial_ = 1;
  bool has_forgotten_ = false;
};

}  // namespace mapsan
