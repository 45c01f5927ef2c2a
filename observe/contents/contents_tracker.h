#pragma once

#include <vector>

#include "observe/contents/comparer.h"
#include "shadow/model.h"

namespace mapsan {

// Keeps the contents of mappings up to date from one construct to the next.
class ContentsTracker {
 public:
  ContentsTracker(Model& model, Comparer& bytes) : model_(model), bytes_(bytes) {}

  // A declare-target variable starts out equal on both sides, long before any construct.
  void note_initial(HostRange global, MemoryReader& reader);

  // For a step that skips a copy to the device: the parts that have to be compared. It reads only the host's side.
  std::vector<HostRange> changed_on_host(const Plan& plan, const Step& step);

  // These three are for the plan's latest steps. Before the runtime carries them out, the first
  // compares what they will overwrite or drop, and returns those steps for the checks. Without
  // `can_compare`, what the steps copy is forgotten.
  std::vector<const Step*> before_copies(const Plan& plan, bool can_compare);
  // After those checks: a copy makes up for an earlier one that was skipped.
  static void forget_skips(const Plan& plan);
  void after_copies(const Plan& plan, bool can_compare);

  // The copies to the device that were skipped for the kernel that has just ended.
  std::vector<SkippedCopy> take_skipped_to(const Plan& plan);
  // The copies back that are still missing at exit. Mappings with a serial number below `first_own`
  // are left to the parent process.
  std::vector<SkippedCopy> take_skipped_back(std::uint64_t first_own);

  // The program has copied into this host range, or into its device copy, without a map clause.
  void forget(HostRange written);

  // Makes sure that the mapping has contents. False if they cannot be followed, as when it is
  // `shared` with another unfinished construct, whose copies could come between any two comparisons.
  bool follow(Mapping& mapping, bool shared);
  // Returns whether the device has changed the range.
  bool compare(Mapping& mapping, HostRange range);

 private:
  void note_skip(const Plan& plan, const Step& step, bool can_compare);

  Model& model_;
  Comparer& bytes_;
};

}  // namespace mapsan
