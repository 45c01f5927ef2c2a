#pragma once

#include <set>
#include <vector>

#include "checks/map/checks.h"
#include "process/stacks.h"
#include "shadow/model.h"

namespace mapsan {

class Dispatch;

// Keeps the model informed of when the host storage of a mapping is released.
class Lifetimes {
 public:
  Lifetimes(Model& model, Stacks& stacks) : model_(model), stacks_(stacks) {}

  // Starts watching the storage of new mappings, and notices the functions that have returned since the
  // older mappings were made.
  void follow(const Plan& plan);
  void watch_storage(Mapping& mapping, bool outlives_construct);

  void release_storage(Dispatch& dispatch, const StorageRelease& release, bool stays_in_place);
  // Once no task is left that could still unmap what was released.
  void report_deferred(Dispatch& dispatch);

  // Before a construct is applied: finds the mapped variables of functions that have since returned.
  void notice_returned_locals(const Site* site);
  [[nodiscard]] const std::vector<ReturnedLocal>& returned_locals() const {
    return returned_locals_;
  }

 private:
  Model& model_;
  Stacks& stacks_;
  std::vector<DeferredFinding> deferred_;
  // Frames that were live at the last construct, and whose variables target enter data has mapped.
  std::vector<Frame> mapped_frames_;
  // The constructs at which the stack has been walked to look for those frames.
  std::set<const Site*> frames_sought_;
  std::vector<ReturnedLocal> returned_locals_;
};

}  // namespace mapsan
