#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "process/own_memory.h"

namespace mapsan {

// The host pages in which a kernel may have left stale data, so that most input and output needs no
// lock. Pages share their bits, so a yes may be wrong, but a no is not.
class MappedPages {
 public:
  void add(HostRange range) {
    any_page(range, [&](std::size_t index, std::uint64_t bit) {
      if ((bits_[index].load(std::memory_order_relaxed) & bit) == 0) bits_[index] |= bit;
      return false;
    });
  }
  [[nodiscard]] bool may_overlap(HostRange range) const {
    return any_page(range, [&](std::size_t index, std::uint64_t bit) {
      return (bits_[index].load(std::memory_order_relaxed) & bit) != 0;
    });
  }

 private:
  static constexpr std::size_t kPages = std::size_t{1} << 20;

  template <typename Test>
  static bool any_page(HostRange range, const Test& test) {
    const HostRange pages = pages_around(range, kPageSize);
    for (std::size_t count = 0; count < std::min(pages.size / kPageSize, kPages); ++count) {
      const std::size_t page = ((pages.begin.value() / kPageSize) + count) % kPages;
      if (test(page / 64, std::uint64_t{1} << (page % 64))) return true;
    }
    return false;
  }

  std::array<std::atomic<std::uint64_t>, kPages / 64> bits_{};
};

}  // namespace mapsan
