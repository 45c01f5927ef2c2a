#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <ranges>

#include "shadow/address.h"
#include "shadow/api_call.h"

namespace mapsan {

// A block from omp_target_alloc or one of its relatives.
struct Allocation {
  DeviceRange range;
  int device = 0;
  MemoryKind kind = MemoryKind::device;
  const Site* made = nullptr;
  std::uint64_t serial = 0;
};

// All devices share one table: the drivers in use give them one address space.
class Allocations {
 public:
  void add(Allocation allocation);
  void release(DeviceAddress begin) { blocks_.erase(begin); }
  [[nodiscard]] auto all() const {
    return std::ranges::subrange(blocks_.begin(), blocks_.end()) | std::views::values;
  }
  [[nodiscard]] std::uint64_t next_serial() const { return next_serial_; }

 private:
  absl::btree_map<DeviceAddress, Allocation> blocks_;
  std::uint64_t next_serial_ = 1;
};

}  // namespace mapsan
