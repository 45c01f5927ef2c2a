#include "shadow/plan.h"

#include <algorithm>

namespace mapsan {

absl::btree_map<Mapping*, std::uint32_t> Plan::uses() const {
  absl::btree_map<Mapping*, std::uint32_t> counted;
  for (const Step& step : steps) {
    if (step.mapping) ++counted[step.mapping];
  }
  return counted;
}

bool Plan::is_shared() const {
  return std::ranges::any_of(uses(), [](const auto& use) { return use.first->users > use.second; });
}

bool Plan::leaves_no_trace() const {
  std::int64_t references = 0;
  int created = 0;
  for (const Step& step : steps) {
    if (step.fatal || !step.certain() || step.action == Action::attach) return false;
    if (!step.mapping) continue;
    if (step.mapping->dead() || (step.copies() && !step.mapping->removed)) return false;
    if (step.action == Action::create && !step.mapping->removed) return false;
    references += std::int64_t{step.after.total()} - step.before.total();
    created += int{step.action == Action::create} - int{step.action == Action::remove};
  }
  return references == 0 && created == 0;
}

}  // namespace mapsan
