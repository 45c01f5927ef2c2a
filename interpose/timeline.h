#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <tuple>

#include "interpose/publisher.h"
#include "shadow/plan.h"

namespace mapsan {

// Tells each distinct step of each variable once, and counts its repeats. Used under the session's lock.
class Timeline {
 public:
  explicit Timeline(Publisher& publisher) : publisher_(publisher) {}

  // For the plan's latest steps, once their contents have been looked at.
  void record(const Plan& plan);
  // In the child of a fork, whose counters may have been its parent's own.
  void forget() { told_.clear(); }

 private:
  using Key = std::tuple<const Site*, const Name*, std::uint32_t, int, std::uint64_t>;

  Publisher& publisher_;
  boost::unordered_flat_map<Key, Counter*> told_;
};

}  // namespace mapsan
