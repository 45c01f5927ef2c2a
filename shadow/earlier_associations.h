#pragma once

#include <boost/icl/interval_map.hpp>
#include <cstdint>
#include <vector>

#include "shadow/word_state.h"

namespace mapsan {

// The host storage that each part of a device block was last associated with.
class EarlierAssociations {
 public:
  void add(AnyRange device, AnyAddress host) {
    distances_.set({interval(device), distance(device, host)});
  }
  void forget(AnyRange device) { distances_.erase(interval(device)); }

  // The parts of `device` that were the copy of the same bytes as in an association with `host`.
  [[nodiscard]] std::vector<AnyRange> parts_of(AnyRange device, AnyAddress host) const {
    std::vector<AnyRange> parts;
    for (const auto& [part, earlier] : distances_& interval(device)) {
      if (earlier == distance(device, host))
        parts.push_back(AnyRange::between(AnyAddress(part.lower()), AnyAddress(part.upper())));
    }
    return parts;
  }

 private:
  using Interval = boost::icl::right_open_interval<std::uintptr_t>;
  static Interval interval(AnyRange range) { return {range.begin.value(), range.end().value()}; }
  static std::uintptr_t distance(AnyRange device, AnyAddress host) {
    return host.value() - device.begin.value();
  }

  boost::icl::interval_map<std::uintptr_t, std::uintptr_t, boost::icl::partial_enricher, std::less,
                           boost::icl::inplace_plus, boost::icl::inter_section, Interval>
      distances_;
};

}  // namespace mapsan
