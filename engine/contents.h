#pragma once

#include "checks/map/checks.h"
#include "engine/construct_run.h"
#include "options/options.h"

namespace mapsan {

class Dispatch;

// Decides whether the contents of mappings are compared by their fingerprints.
class ContentsState {
 public:
  // Called once some device can be read.
  void start_comparing(Level level) { are_compared_ = level != Level::map; }
  void stop_comparing() { are_compared_ = false; }
  [[nodiscard]] bool are_compared() const { return are_compared_; }

 private:
  bool are_compared_ = false;
};

}  // namespace mapsan

// What level data adds to each event, as does level access on a GPU: it brings the fingerprints up to date, and
// runs the checks on them. These are called only while the engine compares contents.
namespace mapsan::contents {

void construct_begins(Dispatch& dispatch, ConstructRun& run, const PlanFaults& faults);
void kernel_starts(Dispatch& dispatch, ConstructRun& run);
// Before the kernel's mappings are released in the model, and after.
void kernel_ends(Dispatch& dispatch, ConstructRun& run);
void kernel_left(Dispatch& dispatch, ConstructRun& run, bool before_copies);
void construct_ends(Dispatch& dispatch, ConstructRun& run);

// The program copies into mapped storage itself, and so has taken over keeping that storage current.
void program_writes(Dispatch& dispatch, HostRange written);
void program_writes(Dispatch& dispatch, DeviceRange written);

void runtime_stopping(Dispatch& dispatch);

}  // namespace mapsan::contents
