#pragma once

#include <absl/container/inlined_vector.h>

#include <map>
#include <optional>
#include <vector>

#include "checks/finding.h"
#include "observe/traps.h"
#include "shadow/host_storage.h"
#include "shadow/range_set.h"
#include "shadow/words.h"

namespace mapsan {

// Shares the few watchpoints among the stale and unset bytes whose pages cannot be closed.
class Watches {
 public:
  struct Array {
    // Where it is between kernels, and where the code of its side finds it.
    AnyRange home;
    AnyAddress place;
    bool by_kernel = false;
    // Its values were asked for, or its mapping is gone. What just stays on the device is often scratch space.
    bool is_urgent = false;
    // For a local variable.
    std::optional<Frame> frame;
  };

  // Chooses anew which of its bytes are worth watching.
  void review(Words& words, const Array& array);
  // The watches on the rest of an array go on.
  void forget(AnyRange storage);
  // Whether the other side has stored its old value again in a watched byte, which is then no longer wrong.
  [[nodiscard]] bool has_outdated(const Words& words, const CopyPair& pair) const;
  // What the host's pointers that the running kernel has got lead to.
  void watch_pointees(std::vector<HostRange> pointees);
  void note_kernels(bool any_runs);
  // The unwatched bytes of its array may have been stored to as well.
  void end(Words& words, const WatchHit& hit);
  // The watched bytes in the range, which are sure to have had no store.
  [[nodiscard]] std::vector<AnyRange> watched_in(AnyRange range) const;

  // Sets the watchpoints, if anything has changed.
  void place(Watchpoints& watchpoints, Results& results);
  [[nodiscard]] bool are_refused() const { return refusal_ != 0; }
  void after_fork_in_child() { has_changed_ = true; }

 private:
  struct Entry {
    Array array;
    std::uint64_t serial = 0;
    absl::InlinedVector<Watch, caps::kWatchedBytesOfArray> watches;
  };

  void drop_unplaced(Entry& entry);
  void end_one(Words& words, const WatchHit& hit);
  [[nodiscard]] std::vector<Watch> in_order() const;

  std::map<AnyAddress, Entry> arrays_;
  // The host runs with no watch on these stale bytes, and may store their old values again. So they get none later.
  RangeSet<AnySide> unwatched_;
  std::vector<HostRange> pointees_;
  std::vector<Watch> placed_;
  std::uint64_t reviews_ = 0;
  bool kernel_runs_ = false;
  bool has_changed_ = false;
  bool must_wake_ = false;
  int refusal_ = 0;
};

}  // namespace mapsan
