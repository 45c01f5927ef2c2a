#pragma once

#include <cstdint>

#include "checks/map/checks.h"
#include "engine/budget.h"
#include "engine/construct_run.h"
#include "options/options.h"

namespace mapsan {

class Dispatch;

// Decides whether the contents of mappings are compared at all, and at which runs of a directive.
class ContentsState {
 public:
  // Called once some device can be read.
  void start_comparing(Level level) { are_compared_ = level != Level::map; }
  void stop_comparing() { are_compared_ = false; }
  [[nodiscard]] bool are_compared() const { return are_compared_; }

  // Counts a run of the directive, whose mappings have so many bytes.
  bool budget_admits(const Site* site, std::uint64_t bytes) { return budget_.admits(site, bytes); }

 private:
  bool are_compared_ = false;
  Budget budget_;
};

}  // namespace mapsan

// What levels data and access add to each event: they bring the contents up to date, set the traps,
// and run the checks on both. These are called only while the engine compares contents.
namespace mapsan::contents {

// Returns false if the budget leaves the construct out.
bool construct_begins(Dispatch& dispatch, ConstructRun& run, const PlanFaults& faults);
void kernel_starts(Dispatch& dispatch, ConstructRun& run, const void* code);
// Before the kernel's mappings are released in the model, and after.
void kernel_ends(Dispatch& dispatch, ConstructRun& run);
void kernel_left(Dispatch& dispatch, ConstructRun& run, bool before_copies);
void construct_ends(Dispatch& dispatch, ConstructRun& run);

// The program copies into mapped storage itself, and so has taken over keeping that storage current.
void program_writes(Dispatch& dispatch, HostRange written);
void program_writes(Dispatch& dispatch, DeviceRange written);

void runtime_stopping(Dispatch& dispatch);

}  // namespace mapsan::contents
