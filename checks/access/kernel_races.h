#pragma once

#include <optional>
#include <span>

#include "checks/context.h"
#include "checks/finding.h"
#include "shadow/kernel_race.h"
#include "shadow/plan.h"

namespace mapsan {

// The clashes of one run of a kernel on one variable.
struct RacingVariable {
  std::vector<const Clash*> clashes;
  // For mapped storage: under the name that the kernel has for it, if it has one.
  std::optional<Mapped> mapped;
  // See KernelRaces. It is not known which loop another thread was in.
  bool has_loops_in_a_row = false;
};

// kernel-race.
void check_race(const Context& context, const Construct& kernel, const RacingVariable& variable,
                Results& results);
// Lists what the run has not shown.
void note_unchecked_races(const KernelRaces& run, Results& results);

}  // namespace mapsan
