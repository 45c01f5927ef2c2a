#pragma once

#include <vector>

#include "observe/contents/comparer.h"
#include "shadow/model.h"

namespace mapsan {

// Keeps the contents of mappings up to date from one construct to the next. What a construct past the
// budget copies is forgotten.
class ContentsTracker {
 public:
  // With `by_word`, mappings that are not too long are followed word by word.
  ContentsTracker(Model& model, Comparer& bytes, bool by_word)
      : model_(model), bytes_(bytes), by_word_(by_word) {}

  // A declare-target variable starts out equal on both sides, long before any construct.
  // Returns false if the variable is too large.
  bool note_initial(HostRange global, MemoryReader& reader);

  // These three are for the plan's latest steps. Before the runtime carries them out, the first
  // compares what they will overwrite or drop, and returns those steps for the checks.
  std::vector<const Step*> before_copies(const Plan& plan, bool within_budget);
  // After those checks: a copy makes up for an earlier one that was skipped.
  static void forget_skips(const Plan& plan);
  void after_copies(const Plan& plan, bool within_budget);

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
  void compare(Mapping& mapping, HostRange range);
  // Compares all of the mapping, and returns whether the device has changed it. `saw_stores` if traps have seen
  // the stores of the only kernel that has run since the last comparison.
  bool compare_after_kernel(Mapping& mapping, bool saw_stores);

 private:
  void note_skip(const Plan& plan, const Step& step, bool within_budget);
  [[nodiscard]] std::size_t granule(std::size_t size) const;
  [[nodiscard]] bool is_worth_following(const Plan& plan, const Step& created) const;

  Model& model_;
  Comparer& bytes_;
  bool by_word_;
};

}  // namespace mapsan
