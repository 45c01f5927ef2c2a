#pragma once

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

#include "shadow/caps.h"
#include "shadow/source.h"

namespace mapsan {

// Decides at which runs of a directive the contents of its mappings are compared: at the very first, at those
// whose number is a power of two and, while they touch little data, at the early ones. All but the very first
// share an allowance of bytes, which grows with what all constructs touch.
class Budget {
 public:
  bool admits(const Site* site, std::uint64_t bytes) {
    const std::uint64_t run = ++runs_[site];
    allowance_ += bytes / caps::kBytesPerAllowedByte;
    const bool is_power = std::has_single_bit(run);
    if (run <= caps::kRunsAlwaysCompared || (is_power && bytes <= caps::kBytesWithoutAllowance))
      return true;
    const bool is_early = run <= caps::kLastEarlyRun && bytes <= caps::kBytesOfEarlyRuns / run &&
                          (run <= caps::kConsecutiveRuns ||
                           run % (std::bit_floor(run) / caps::kRunsBetweenPowers) == 0);
    if ((!is_power && !is_early) || bytes > allowance_) return false;
    allowance_ -= bytes;
    return true;
  }

 private:
  boost::unordered_flat_map<const Site*, std::uint64_t> runs_;
  std::uint64_t allowance_ = caps::kFirstAllowance;
};

}  // namespace mapsan
