#pragma once

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

#include "shadow/source.h"

namespace mapsan {

// Decides at which runs of a directive the contents of its mappings are compared: at the first two, at
// those whose number is a power of two and, while they touch little data, at all of the first 64, every 8th
// up to 128 and every 16th up to 256. The later runs share an allowance of bytes, which grows with what all
// constructs touch.
class Budget {
 public:
  bool admits(const Site* site, std::uint64_t bytes) {
    constexpr std::uint64_t kBytesPerSite = std::uint64_t{64} << 20;
    constexpr std::uint64_t kAll = 64;
    constexpr std::uint64_t kMost = 256;
    constexpr std::uint64_t kBetweenPowers = 8;
    constexpr std::uint64_t kFree = std::uint64_t{16} << 10;
    constexpr std::uint64_t kShare = 128;
    const std::uint64_t run = ++runs_[site];
    allowance_ += bytes / kShare;
    const bool is_power = std::has_single_bit(run);
    if (run <= 2 || (is_power && bytes <= kFree)) return true;
    const bool is_early = run <= kMost && bytes <= kBytesPerSite / run &&
                          (run <= kAll || run % (std::bit_floor(run) / kBetweenPowers) == 0);
    if ((!is_power && !is_early) || bytes > allowance_) return false;
    allowance_ -= bytes;
    return true;
  }

 private:
  boost::unordered_flat_map<const Site*, std::uint64_t> runs_;
  std::uint64_t allowance_ = std::uint64_t{12} << 20;
};

}  // namespace mapsan
