#pragma once

#include <boost/icl/interval_set.hpp>
#include <cstdint>

#include "shadow/address.h"

namespace mapsan {

// The union of many ranges.
template <typename Side>
class RangeSet {
 public:
  void add(Range<Side> range) { set_.add(interval(range)); }
  void remove(Range<Side> range) { set_.subtract(interval(range)); }
  [[nodiscard]] bool empty() const { return set_.empty(); }
  [[nodiscard]] bool covers(Range<Side> range) const {
    return boost::icl::contains(set_, interval(range));
  }
  [[nodiscard]] bool overlaps(Range<Side> range) const {
    return boost::icl::intersects(set_, interval(range));
  }
  [[nodiscard]] std::vector<Range<Side>> parts_in(Range<Side> range) const {
    std::vector<Range<Side>> parts;
    for (const Interval part : set_& interval(range))
      parts.push_back({Address<Side>(part.lower()), part.upper() - part.lower()});
    return parts;
  }

 private:
  using Interval = boost::icl::right_open_interval<std::uintptr_t>;
  static Interval interval(Range<Side> range) { return {range.begin.value(), range.end().value()}; }

  boost::icl::interval_set<std::uintptr_t, std::less, Interval> set_;
};

}  // namespace mapsan
