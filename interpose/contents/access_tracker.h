#pragma once

#include <absl/container/btree_map.h>

#include <deque>
#include <vector>

#include "interpose/contents/data_tracker.h"
#include "interpose/contents/host_watches.h"
#include "plugins/traps.h"

namespace mapsan {

// What one construct has asked of the traps.
struct Trapping {
  std::vector<Traps::Request> requests;
  std::vector<Armed> blocks;
  // For each of `blocks`: its mapping's first byte, and what was stale when the kernel started.
  std::vector<std::pair<HostAddress, std::vector<DeviceRange>>> armed_as;
  std::uint64_t kernel_events = 0;
};

// A host pointer that a kernel may follow, with the finding that says so.
struct Suspect {
  HostRange pointee;
  Finding finding;
};

// Level access: tells the traps what to catch, and makes findings of what they have caught. Used
// under the session's lock.
class AccessTracker {
 public:
  AccessTracker(Traps& traps, Sides& sides, DataTracker& data, const Model& model, Program& program)
      : traps_(traps), sides_(sides), data_(data), model_(model), program_(program) {}

  // For the plan's latest steps, before the runtime carries them out.
  void before(const Plan& plan, bool due, Trapping& trapping);
  void after() { traps_.expect_blocks({}); }
  void kernel_starts(const Plan& plan, const void* code, std::vector<Suspect> suspects,
                     Trapping& trapping);
  // Before the plan's exit half is applied.
  void kernel_ends(const Plan& plan, Trapping& trapping, Verdict& verdict);
  void overwritten(HostRange range);
  void storage_released(HostRange range, Verdict& verdict);

  [[nodiscard]] bool has_accesses() const { return traps_.has_accesses(); }
  // `kernel` is the site of the kernel that this thread has run or is running, if any.
  void report(const Site* kernel, Verdict& verdict);

 private:
  struct Unmapped {
    Mapped mapped;
    const Site* site;
  };
  struct StaleGlobal {
    DeviceAddress byte;
    int device;
  };

  std::vector<Mapping*> reachable(const Plan& plan,
                                  const absl::btree_map<Mapping*, std::uint32_t>& uses) const;
  void find_stale(const Mapping& mapping, Armed& block);
  void add_resent(const Plan& plan, const Mapping& mapping, std::vector<DeviceRange>& stale);
  void withhold(const Plan& plan, const Step& step, bool due);
  void report_in_block(const Access& access, Touch touch, Verdict& verdict);
  void report_watched(const Access& access, Touch touch, Verdict& verdict);
  void place_watches();

  Traps& traps_;
  Sides& sides_;
  DataTracker& data_;
  const Model& model_;
  Program& program_;
  HostWatches host_watches_;
  // Of the latest kernel that is running.
  const Site* kernel_ = nullptr;
  std::vector<Suspect> suspects_;
  std::vector<StaleGlobal> stale_globals_;
  absl::btree_map<DeviceAddress, Unmapped> unmapped_;
  std::deque<DeviceAddress> unmapped_order_;
};

}  // namespace mapsan
