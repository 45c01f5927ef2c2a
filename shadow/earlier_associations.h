#pragma once

#include <boost/icl/interval_map.hpp>
#include <cstdint>
#include <vector>

#include "shadow/word_state.h"

namespace mapsan {

// What each part of a device block, and of the host's storage, was last associated with.
class EarlierAssociations {
 public:
  void add(AnyRange device, AnyAddress host) {
    by_device_.set({interval(device), distance(device, host)});
    by_host_.set({interval({host, device.size}), distance(device, host)});
  }
  void forget(AnyRange device) { by_device_.erase(interval(device)); }

  // For an association of `device` with `host`: the parts of the first that were the copy of the same bytes,
  // and the parts of the second that have had no other copy since.
  [[nodiscard]] std::vector<AnyRange> same_on_device(AnyRange device, AnyAddress host) const {
    return parts_at(by_device_, device, distance(device, host));
  }
  [[nodiscard]] std::vector<AnyRange> same_on_host(AnyRange device, AnyAddress host) const {
    return parts_at(by_host_, {host, device.size}, distance(device, host));
  }

 private:
  using Interval = boost::icl::right_open_interval<std::uintptr_t>;
  static Interval interval(AnyRange range) { return {range.begin.value(), range.end().value()}; }
  static std::uintptr_t distance(AnyRange device, AnyAddress host) {
    return host.value() - device.begin.value();
  }

  using Distances =
      boost::icl::interval_map<std::uintptr_t, std::uintptr_t, boost::icl::partial_enricher,
                               std::less, boost::icl::inplace_plus, boost::icl::inter_section,
                               Interval>;

  static std::vector<AnyRange> parts_at(const Distances& distances, AnyRange range,
                                        std::uintptr_t wanted) {
    std::vector<AnyRange> parts;
    for (const auto& [part, earlier] : distances& interval(range)) {
      if (earlier == wanted)
        parts.push_back(AnyRange::between(AnyAddress(part.lower()), AnyAddress(part.upper())));
    }
    return parts;
  }

  Distances by_device_;
  Distances by_host_;
};

}  // namespace mapsan
