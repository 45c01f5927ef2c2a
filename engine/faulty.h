#pragma once

#include "engine/dispatch.h"

namespace mapsan {

// What is wrong at level map gets no second finding for what follows from that, so the contents of the
// mappings that such a construct makes are in doubt. Returns whether all of the construct is wrong.
inline bool doubt_faulty_mappings(Dispatch& dispatch, const ConstructRun& run,
                                  const PlanFaults& faults) {
  const Plan& plan = run.plan;
  const bool faulty =
      plan.fatal() || run.storage_released ||
      std::ranges::any_of(plan.steps, [](const Step& step) { return step.range.wraps(); });
  for (const Step& step : plan.steps) {
    if (!step.mapping || (!faulty && !faults.overruns(step.range))) continue;
    if (step.action == Action::create) step.mapping->doubt.add(Doubt::Reason::faulty_construct);
    if (plan.fatal()) continue;
    dispatch.results.unchecked.push_back(
        {"the contents of some mappings", "they are already reported as wrong at level map"});
  }
  return faulty;
}

}  // namespace mapsan
