#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "checks/contents.h"
#include "interpose/contents/sides.h"
#include "plugins/traps.h"

namespace mapsan {

// Chooses which stale bytes of the host the few watchpoints stand on.
class HostWatches {
 public:
  struct Stale {
    Mapped mapped;
    std::uint64_t serial;
    Withheld withheld;
    // The first, the last and a middle one.
    std::vector<HostAddress> bytes;
    std::optional<Frame> frame;
    // What the host had there.
    std::map<HostAddress, std::byte> values;
  };

  // Chooses anew among the bytes that the device changed last, apart from those in `returning`.
  void choose(Sides& sides, Program& program, const Mapping& mapping, int device,
              const std::vector<HostRange>& returning);
  [[nodiscard]] Stale* of(const Mapping& mapping);
  // Returns whether there were any in the range. A copy to the device leaves the host as stale as it
  // was, if the changes that it lacks were dropped with their mapping.
  bool drop(HostRange range, bool keep_dropped_changes = false);
  // The bytes in the range that still lack what a kernel other than `kernel` changed and dropped.
  [[nodiscard]] std::vector<HostAddress> lacking(HostRange range, const Site* kernel) const;
  // The record with a watch on the byte, which it then no longer has.
  std::optional<Stale> take(HostAddress byte);

  // Fills up what a kernel's own watches leave of the watchpoints.
  void complete(std::vector<Watch>& watches) const;
  [[nodiscard]] bool empty() const { return stale_.empty(); }

 private:
  // The latest first.
  std::deque<Stale> stale_;
};

}  // namespace mapsan
