#pragma once

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

#include "shadow/source.h"

namespace mapsan {

// Decides at which visits of a site contents are checked: the first ones always, the more of them the
// less data they touch, and from then on those whose number is a power of two.
class Budget {
 public:
  bool admits(const Site* site, std::uint64_t bytes) {
    constexpr std::uint64_t kBytesPerSite = std::uint64_t{64} << 20;
    constexpr std::uint64_t kFewest = 2;
    constexpr std::uint64_t kMost = 64;
    const std::uint64_t visit = ++visits_[site];
    return std::has_single_bit(visit) ||
           visit <= std::clamp(kBytesPerSite / std::max<std::uint64_t>(bytes, 1), kFewest, kMost);
  }

  // After a visit that was not admitted: counts ahead those that follow it and would not be either.
  std::uint32_t pass_over(const Site* site, std::uint32_t most) {
    std::uint64_t& visits = visits_[site];
    const auto passed = std::min<std::uint64_t>(std::bit_ceil(visits + 1) - visits - 1, most);
    visits += passed;
    return static_cast<std::uint32_t>(passed);
  }

 private:
  boost::unordered_flat_map<const Site*, std::uint64_t> visits_;
};

}  // namespace mapsan
