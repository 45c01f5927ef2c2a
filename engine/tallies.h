#pragma once

#include <array>
#include <atomic>
#include <set>
#include <utility>

#include "engine/engine.h"
#include "shadow/mapping.h"

namespace mapsan {

// The figures of the summary. Counting may call the runtime, so it is done with no lock held.
class Tallies {
 public:
  explicit Tallies(const EngineParts& parts) : parts_(parts) {}

  // Adds one to a figure.
  void count(Tally::Of what);
  // A construct has run at level access without the exact check. `site` is null if its code is rebuilt.
  void count_not_exact(const Site* site);
  // The number of the host, as the runtime has told it at the latest count.
  [[nodiscard]] int host_device() const { return host_device_.load(std::memory_order_relaxed); }

  // Under the lock of the model: the host's copy may be out of date while the host runs. The array is noted
  // for the summary, unless the host's reads are trapped.
  void note_stale_array(const Mapping& mapping);
  // Counts the arrays that have been noted since the last call.
  void count_stale_arrays();

  void after_fork_in_child();

 private:
  Counter* start(Tally::Of what, std::string not_rebuilt = {});

  EngineParts parts_;
  std::array<std::atomic<Counter*>, Tally::kKinds> counters_{};
  std::atomic<int> host_device_ = 0;
  // The first bytes of the latest modules that have been named as not rebuilt.
  std::array<std::atomic<std::uintptr_t>, 61> named_modules_{};
  // By directive and name.
  std::set<std::pair<const Site*, const Name*>> stale_arrays_;
  std::atomic<int> uncounted_arrays_ = 0;
};

}  // namespace mapsan
