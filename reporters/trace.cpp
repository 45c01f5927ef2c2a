#include "reporters/trace.h"

#include <fmt/core.h>

#include <array>

#include "checks/wording.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

bool is_about(const Name* name, std::string_view variable) {
  return name && (name->expression == variable || root_variable(name->expression) == variable ||
                  last_identifier(name->expression) == variable);
}

std::string format_counts(Counts counts) {
  const std::string dynamic = counts.infinite() ? "infinite" : std::to_string(counts.dynamic);
  return counts.hold > 0 ? fmt::format("{} (hold {})", dynamic, counts.hold) : dynamic;
}

std::string format_action(const Step& step) {
  const std::string counts =
      step.before == step.after
          ? fmt::format("count stays {}", format_counts(step.after))
          : fmt::format("count {} -> {}", format_counts(step.before), format_counts(step.after));
  switch (step.action) {
    case Action::create:
      return "created, " + counts;
    case Action::retain:
    case Action::update:
      return "present, " + counts;
    case Action::release:
      return "released, " + counts;
    case Action::remove:
      return "removed";
    case Action::attach:
      return "attached";
    case Action::absent:
      return "not present";
    case Action::overlap:
      return fmt::format("does not fit in {}", subject(*step.mapping));
    case Action::share:
      return "shared with the host";
  }
  return "";
}

std::string_view format_copy(Copy copy) {
  switch (copy) {
    case Copy::not_asked:
      return "";
    case Copy::to_device:
      return ", copied to the device";
    case Copy::to_host:
      return ", copied to the host";
    case Copy::skipped_already_present:
      return ", not copied: it was already present";
    case Copy::skipped_still_referenced:
      return ", not copied back: it is still referenced";
    case Copy::skipped_attached_pointer:
      return ", not copied: it holds an attached pointer";
    case Copy::skipped_not_found:
      return ", not copied";
  }
  return "";
}

std::string_view format_kind(const Plan& plan) {
  constexpr std::array<std::string_view, 4> kKinds = {"enter data", "exit data", "update",
                                                      "kernel"};
  return plan.latest_begin > 0 ? "end of kernel" : kKinds.at(static_cast<int>(plan.construct.kind));
}

}  // namespace

std::string format_trace(const Plan& plan, std::string_view where, std::string_view variable) {
  std::string lines;
  for (const Step& step : plan.latest()) {
    if (!variable.empty() && !is_about(step.item->name, variable) &&
        !(step.mapping && is_about(step.mapping->name, variable))) {
      continue;
    }
    lines += printable(fmt::format(
                 "    {}{} [{:#x}, {}]: {}{}{}{}", step.on_pointer ? "pointer to " : "",
                 subject(*step.item), step.range.begin.value(), bytes(step.range.size),
                 format_action(step), format_copy(step.copy),
                 step.fatal ? "; the runtime aborts" : "", step.certain() ? "" : "; uncertain")) +
             '\n';
  }
  if (lines.empty() && (!variable.empty() || plan.latest_begin > 0)) return "";
  return fmt::format("{}: trace: {} on device {}\n{}", where, format_kind(plan),
                     plan.construct.device, lines);
}

std::string format_trace(const ApiCall& call, std::string_view where) {
  return fmt::format("{}: trace: {} on device {}: [{:#x}, {}] gives {:#x}\n", where, call.name,
                     call.target.device, call.target.address + call.target.offset,
                     bytes(call.target.size), call.result);
}

}  // namespace mapsan
