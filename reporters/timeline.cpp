#include "reporters/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "checks/wording.h"
#include "reporters/trace.h"
#include "shadow/caps.h"
#include "shadow/current_side.h"

namespace mapsan {
namespace {

// A count that climbs in a loop would make each round a step of its own.
constexpr std::uint32_t kHighestCount = 9;

std::uint32_t clamped(Counts counts) {
  return counts.infinite() ? kHighestCount + 1 : std::min(counts.total(), kHighestCount);
}

std::string format_count(Counts counts) {
  if (counts.infinite()) return "infinite";
  return fmt::format("{}{}", clamped(counts), counts.total() >= kHighestCount ? "+" : "");
}

// A variable goes by the name that it was mapped under, whatever later constructs call it.
const Name* name_of(const Step& step) {
  return step.mapping && step.mapping->name ? step.mapping->name : step.item->name;
}

Moment describe(const Plan& plan, const Step& step, CurrentSide side) {
  const Name* name = name_of(step);
  const bool skipped = step.copy != Copy::not_asked && !step.copies();
  Moment moment{
      .variable = name ? std::string(without_trailing_subscripts(name->expression))
                       : fmt::format("unnamed map item {}", step.item->argument + 1),
      .item = subject(*step.item),
      .device = plan.construct.device,
      .location = at(plan.construct.site),
      .construct = std::string(describe(plan)),
      .action = std::string(describe(step.action)),
      .copy = std::string(kCopyMarks.at(skipped ? 3 : static_cast<std::size_t>(step.copy))),
      .reason = std::string(describe(step.copy)),
      .current = std::string(kSides.at(static_cast<std::size_t>(side)))};
  if (step.copies()) moment.bytes = step.range.size;
  if (name && !name->recovered && !name->file.empty())
    moment.declared =
        fmt::format("{}:{}", std::filesystem::path(name->file).filename().string(), name->line);
  if (step.mapping && step.action != Action::remove) {
    moment.references = format_count(step.before);
    if (clamped(step.after) != clamped(step.before))
      moment.references += " -> " + format_count(step.after);
  }
  return moment;
}

}  // namespace

Moment Timeline::stale_read(const Finding& finding) {
  const std::string variable(without_trailing_subscripts(finding.variable));
  return {.variable =
              variable.empty() ? fmt::format("unnamed map item {}", finding.item.number) : variable,
          .declared = declared_[variable],
          .item = finding.variable,
          .device = finding.device,
          .location = finding.location,
          .construct = std::string(kHostRead),
          .reason = finding.message,
          .current = "device"};
}

bool Timeline::record(const Plan& plan, const std::function<Counter*(Moment)>& tell) {
  bool has_room = true;
  for (const Step& step : plan.latest()) {
    const Item& item = *step.item;
    if (step.on_pointer || item.descriptor || (item.range.empty() && !step.mapping)) continue;
    const CurrentSide side = follow_current_side(plan, step);
    std::uint64_t outcome = 0;
    for (const unsigned part :
         {static_cast<unsigned>(step.phase), static_cast<unsigned>(step.action),
          static_cast<unsigned>(step.copy), static_cast<unsigned>(side), clamped(step.before),
          clamped(step.after)})
      outcome = outcome << 8 | part;
    const Key key{plan.construct.site, name_of(step), item.argument, plan.construct.device,
                  outcome};
    if (const auto known = told_.find(key); known != told_.end()) {
      known->second->fetch_add(1, std::memory_order_relaxed);
    } else if (told_.size() < caps::kTimelineSteps) {
      Moment moment = describe(plan, step, side);
      declared_[moment.variable] = moment.declared;
      told_[key] = tell(std::move(moment));
    } else {
      has_room = false;
    }
  }
  return has_room;
}

}  // namespace mapsan
