#pragma once

#include <boost/icl/interval_map.hpp>
#include <memory>
#include <optional>

#include "shadow/stale_host_data.h"

namespace mapsan {

// What a finding needs to know of the host storage that has dropped words.
class DroppedArrays {
 public:
  using Array = StaleArray;

  void add(HostRange range, const Array& array) {
    arrays_.set({interval(range), std::make_shared<const Array>(array)});
  }
  void remove(HostRange range) { arrays_.erase(interval(range)); }
  // The first that overlaps the range, or null.
  [[nodiscard]] const Array* in(HostRange range) const {
    const auto found = arrays_.find(interval(range));
    return found == arrays_.end() ? nullptr : found->second.get();
  }
  [[nodiscard]] std::optional<HostRange> first_range() const {
    if (arrays_.empty()) return {};
    const Interval& first = arrays_.begin()->first;
    return HostRange::between(HostAddress(first.lower()), HostAddress(first.upper()));
  }

 private:
  using Interval = boost::icl::right_open_interval<std::uintptr_t>;
  static Interval interval(HostRange range) { return {range.begin.value(), range.end().value()}; }

  boost::icl::interval_map<std::uintptr_t, std::shared_ptr<const Array>,
                           boost::icl::partial_absorber, std::less, boost::icl::inplace_identity,
                           boost::icl::inter_section, Interval>
      arrays_;
};

}  // namespace mapsan
