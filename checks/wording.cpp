#include "checks/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace mapsan {

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string subject(const Item& item) {
  // The item that spans a struct's members is named after the whole struct, if at all.
  if (item.heads_struct) {
    const Item& first = (&item)[1];
    if (first.name && first.name != item.name && !first.literal) {
      return fmt::format("the part of the struct with {}", first.name->expression);
    }
  }
  return item.name ? item.name->expression : fmt::format("map item {}", item.argument + 1);
}

std::string subject(const Mapping& mapping) {
  if (mapping.members.name) return mapping.members.name->expression;
  if (mapping.name) return mapping.name->expression;
  return fmt::format("the storage at {:#x}", mapping.storage().begin.value());
}

Finding about(const Plan& plan, const Item& item, std::string_view rule, Severity severity) {
  const Name* name = item.heads_struct && !item.name ? (&item)[1].name : item.name;
  return {.rule = std::string(rule),
          .severity = severity,
          .variable = name ? name->expression : "",
          .device = plan.construct.device,
          .location = at(plan.construct.site)};
}

Related mapped_here(const Mapping& mapping) {
  const char* verb = mapping.origin == Origin::global        ? "is a declare target variable"
                     : mapping.origin == Origin::association ? "was associated here"
                                                             : "was mapped here";
  return {"mapped here", fmt::format("{} {}", subject(mapping), verb), at(mapping.site)};
}

LabelledRange present_range(const Step& step, const Mapping& mapping, int device) {
  const Counts counts = step.mapping == &mapping ? step.before : mapping.counts;
  return {
      "present", mapping.storage(),
      fmt::format("{}, {} on device {}, count {}", subject(mapping), bytes(mapping.storage().size),
                  device, counts.infinite() ? "infinite" : std::to_string(counts.total()))};
}

LabelledRange requested_range(const Item& item) {
  return {"requested", item.range, fmt::format("{}, {}", subject(item), bytes(item.range.size))};
}

std::vector<Bar> picture(std::initializer_list<LabelledRange> ranges) {
  const HostAddress origin = std::ranges::min_element(ranges, {}, [](const auto& each) {
                               return each.range.begin;
                             })->range.begin;
  std::vector<Bar> bars;
  for (const LabelledRange& each : ranges) {
    bars.push_back({each.label, each.range.begin - origin, each.range.size, each.caption});
  }
  return bars;
}

}  // namespace mapsan
