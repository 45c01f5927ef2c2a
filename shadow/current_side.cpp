#include "shadow/current_side.h"

#include <algorithm>

namespace mapsan {
namespace {

CurrentSide after_removal(const Plan& plan, const Mapping& mapping, Comparison seen) {
  if (!mapping.kernel_since_copy &&
      std::ranges::any_of(plan.steps_on(&mapping),
                          [](const Step& step) { return step.copy == Copy::to_host; }))
    return CurrentSide::both;
  if (seen.device_changed) return CurrentSide::lost;
  return mapping.kernel_since_copy && !seen.is_known ? CurrentSide::maybe_lost : CurrentSide::host;
}

}  // namespace

CurrentSide follow_current_side(const Plan& plan, const Step& step) {
  if (!step.mapping) return step.action == Action::share ? CurrentSide::both : CurrentSide::host;
  Mapping& mapping = *step.mapping;
  if (plan.latest_begin > 0 && step.action == Action::release) mapping.kernel_since_copy = true;
  if (step.copies()) {
    if (step.range.contains(mapping.storage()))
      mapping.kernel_since_copy = mapping.never_copied = false;
    return CurrentSide::both;
  }
  if (step.action == Action::create) mapping.never_copied = true;
  const Comparison seen = mapping.contents ? mapping.contents->in(step.range) : Comparison();
  if (step.action == Action::remove) return after_removal(plan, mapping, seen);
  const bool just_seen = step.copy == Copy::skipped_already_present || !mapping.kernel_since_copy;
  if (just_seen && seen.host_is_newer) return CurrentSide::host;
  if (seen.device_changed) return CurrentSide::device;
  if (mapping.kernel_since_copy) return CurrentSide::maybe_device;
  return mapping.never_copied ? CurrentSide::host : CurrentSide::both;
}

}  // namespace mapsan
