// parent-mapped-twice.
#include <absl/container/btree_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <vector>

#include "checks/map/checks.h"
#include "checks/wording.h"
#include "shadow/range_set.h"

namespace mapsan {
namespace {

bool skips_copy_back(const Step& step) {
  return step.copy == Copy::skipped_still_referenced && !step.item->implicit &&
         !step.item->descriptor && step.certain();
}

// After this construct nobody is left to bring the data back.
bool abandoned(const Mapping& mapping) { return mapping.removed || mapping.leftover(); }

bool holds_reference(const Step& step) { return step.counted || step.item->mapper_root; }

// What the steps that release one mapping do together.
struct Releases {
  RangeSet<HostSide> copied;
  std::vector<const Step*> references;
};

Finding lost_copy(const Plan& plan, const Step& lost, const Step& rival) {
  const std::string item = subject(*lost.item);
  Finding finding = about(plan, *lost.item, Rule::parent_mapped_twice, Severity::error);
  const bool by_mapper = lost.item->list != 0 && rival.item->list == lost.item->list;
  // LLVM numbers a component's parent in 16 bits.
  constexpr std::ptrdiff_t kMostComponents = 65535;
  if (by_mapper &&
      std::ranges::count(plan.construct.items, lost.item->list, &Item::list) > kMostComponents) {
    finding.message = fmt::format(
        "LLVM loses copies of {}, since a mapper has more than 65,535 components for one item",
        item);
    finding.fix = "map the array in shorter sections, or without the mapper";
  } else if (by_mapper) {
    finding.message =
        fmt::format("a mapper counts the storage of {} twice, so it is not copied back", item);
    finding.fix = "make the mapper name that storage once";
  } else {
    finding.message = fmt::format("{} is not copied back, because {} counts the same storage again",
                                  item, subject(*rival.item));
    // No two items of one construct may name the same storage.
    const Item& wider = rival.item->range.size > lost.item->range.size ? *rival.item : *lost.item;
    const bool sends = lost.item->to || rival.item->to;
    finding.fix = fmt::format(
        fmt::runtime(is_openacc(plan.construct.site)
                         ? "name that storage once: write {}({}) in place of both items"
                         : "name that storage once: write map({}: {}) in place of both items"),
        in_language(plan.construct.site, sends ? "tofrom" : "from", sends ? "copy" : "copyout"),
        wider.name ? list_item(*wider.name) : "...");
    if (!wider.range.contains(lost.item->range.hull(rival.item->range)))
      finding.fix += ", with a section that covers both";
  }
  if (lost.mapping->site != plan.construct.site) finding.related = {mapped_here(*lost.mapping)};
  return finding;
}

}  // namespace

void check_double_count(const Plan& plan, Results& results) {
  const auto suspect = [](const Step& step) {
    return skips_copy_back(step) && abandoned(*step.mapping);
  };
  if (std::ranges::none_of(plan.latest(), suspect)) return;
  absl::btree_map<const Mapping*, Releases> releases;
  for (const Step& step : plan.latest()) {
    if (step.action != Action::release) continue;
    if (step.copy == Copy::to_host) releases[step.mapping].copied.add(step.range);
    if (holds_reference(step)) releases[step.mapping].references.push_back(&step);
  }
  // All components of a mapper would give the same finding.
  std::set<const Name*> reported;
  for (const Step& step : plan.latest()) {
    if (!suspect(step)) continue;
    const auto& [copied, references] = releases[step.mapping];
    // A member borrows its parent's reference, so for it one other reference is the normal case.
    const std::size_t others = references.size() - (holds_reference(step) ? 1 : 0);
    if (others < (step.counted ? 1U : 2U) || copied.covers(step.range) ||
        !reported.insert(step.item->name).second)
      continue;
    results.add(lost_copy(plan, step, *references.rbegin()[references.back() == &step ? 1 : 0]));
  }
}

}  // namespace mapsan
