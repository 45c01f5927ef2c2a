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
    Visits& visits = visits_[site];
    visits.always = std::clamp(kBytesPerSite / std::max<std::uint64_t>(bytes, 1), kFewest, kMost);
    if (++visits.count < visits.next_due) return visits.count <= visits.always;
    visits.next_due = std::bit_ceil(visits.count + 1);
    return true;
  }

  // How many visits are to come before the next that is admitted.
  std::uint64_t until_due(const Site* site) {
    const Visits& visits = visits_[site];
    const bool now = visits.count < visits.always || visits.count >= visits.next_due;
    return now ? 0 : visits.next_due - visits.count - 1;
  }
  // Counts visits that have not asked. If one of them was due, the next is.
  void pass_over(const Site* site, std::uint64_t count) { visits_[site].count += count; }

 private:
  struct Visits {
    std::uint64_t count = 0;
    std::uint64_t always = 0;
    std::uint64_t next_due = 1;
  };

  boost::unordered_flat_map<const Site*, Visits> visits_;
};

}  // namespace mapsan
