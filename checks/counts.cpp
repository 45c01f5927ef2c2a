// parent-mapped-twice.
#include <absl/container/btree_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "checks/checks.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

bool skips_copy_back(const Step& step) {
  return step.copy == Copy::skipped_still_referenced && !step.item->implicit &&
         !step.item->descriptor && step.certain();
}

// After this construct nobody is left to bring the data back.
bool abandoned(const Mapping& mapping) { return mapping.removed || mapping.leftover(); }

Finding lost_copy(const Plan& plan, const Step& lost, const Step& rival) {
  const std::string item = subject(*lost.item);
  Finding finding = about(plan, *lost.item, "parent-mapped-twice", Severity::error);
  if (lost.item->list != 0 && rival.item->list == lost.item->list) {
    finding.message =
        fmt::format("a mapper counts the storage of {} twice, so it is not copied back", item);
    finding.fix = "make the mapper name that storage once, or add the always modifier";
  } else {
    finding.message = fmt::format("{} is not copied back, because {} counts the same storage again",
                                  item, subject(*rival.item));
    finding.fix = "map that storage once, or give both items the same section and a type with from";
  }
  if (lost.mapping->site != plan.construct.site) finding.related = {mapped_here(*lost.mapping)};
  return finding;
}

}  // namespace

void check_double_count(const Plan& plan, Verdict& verdict) {
  const auto suspect = [](const Step& step) {
    return skips_copy_back(step) && abandoned(*step.mapping);
  };
  if (std::ranges::none_of(plan.latest(), suspect)) return;
  absl::btree_map<const Mapping*, std::vector<const Step*>> releases;
  for (const Step& step : plan.latest()) {
    if (step.action == Action::release) releases[step.mapping].push_back(&step);
  }
  for (const Step& step : plan.latest()) {
    if (!suspect(step)) continue;
    const std::vector<const Step*>& others = releases[step.mapping];
    const bool copied = std::ranges::any_of(others, [&](const Step* other) {
      return other->copy == Copy::to_host && other->range.contains(step.range);
    });
    if (copied) continue;
    const auto references = [&](const Step* other) {
      return other != &step && (other->counted || other->item->mapper_root);
    };
    // A member borrows its parent's reference, so for it one other reference is the normal case.
    if (std::ranges::count_if(others, references) < (step.counted ? 1 : 2)) continue;
    verdict.add(
        lost_copy(plan, step, **std::ranges::find_if(std::views::reverse(others), references)));
  }
}

}  // namespace mapsan
