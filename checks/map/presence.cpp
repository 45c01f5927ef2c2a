// not-present and host-fallback.
#include <fmt/core.h>

#include <algorithm>

#include "checks/map/checks.h"
#include "checks/map/fortran.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

void add_other_device(const Context& context, const Step& step, Finding& finding) {
  for (const int device : context.shadow.devices()) {
    const Mapping* mapping = context.shadow.holder(device, step.range.begin);
    if (device == finding.device || !mapping || mapping->leftover()) continue;
    finding.related.push_back(mapped_elsewhere(*mapping));
    finding.fix =
        fmt::format("name device {} here, or map it on device {} too", device, finding.device);
    return;
  }
}

bool is_declared_allocatable(const Context& context, const Item& item) {
  return item.name && item.name->fortran &&
         std::ranges::any_of(context.shadow.globals(), [&](const Global& each) {
           return each.name && each.name->expression == root_variable(item.name->expression) &&
                  item.name->expression.find('%') == std::string::npos;
         });
}

const char* requirement(const Site* site, const Step& step) {
  if (!is_openacc(site)) return "as its present modifier requires";
  return step.phase == Phase::update ? "so this update aborts"
                                     : "as present or default(present) requires";
}

}  // namespace

bool is_stray_piece(const Plan& plan, const Step& step) {
  if (!step.item->piece) return false;
  const auto same_item = [&](const Step* other) {
    return other->item->argument == step.item->argument;
  };
  // Only the first piece that misses speaks for its item.
  if (&step != plan.steps.data() && same_item(&step - 1)) return true;
  const Step* first = &step;
  for (; first != plan.steps.data() + plan.steps.size() && same_item(first); ++first) {
    if (first->action == Action::update) return true;
  }
  return false;
}

void check_presence(const Context& context, const Plan& plan, Results& results) {
  if (!context.shadow.knows_all_mappings()) return;
  for (const Step& step : plan.latest()) {
    const bool required = step.fatal && step.item->present && step.action != Action::remove;
    const bool translated = step.fatal && step.item->returns_address;
    if ((!required && !translated && step.copy != Copy::skipped_not_found) || !step.certain())
      continue;
    // map-extension speaks of an update that reaches outside its mapping.
    if (is_openacc(plan.construct.site) && step.mapping) continue;
    if (!required && (step.item->descriptor || is_stray_piece(plan, step))) continue;
    // OpenMP 5.1 allows use_device_ptr on absent storage, so only an actual abort proves it wrong.
    const bool proven = required || (translated && !context.simulated());
    const std::string item = subject(*step.item);
    Finding finding =
        about(plan, *step.item, Rule::not_present, proven ? Severity::error : Severity::warning);
    const Site* site = plan.construct.site;
    finding.message =
        fmt::format("{} is not present on device {}, {}", item, finding.device,
                    required     ? requirement(site, step)
                    : translated ? "so libgomp cannot give its device address, and aborts"
                    : step.phase == Phase::update ? "so this update does nothing"
                                                  : "so nothing is copied back");
    finding.fix = is_openacc(site)
                      ? fmt::format(
                            "put {} in a copyin or create clause before this directive, and delete "
                            "it no earlier",
                            item)
                      : fmt::format("map {} before this construct, and unmap it no earlier", item);
    if (step.phase == Phase::update) {
      finding.fix += "; if it is meant to be on the device only sometimes, give the update " +
                     in_language(site, "that condition in an if clause", "an if_present clause");
    }
    if (is_openacc(site) && is_declared_allocatable(context, *step.item)) {
      finding.fix = fmt::format(
          "this is the compiler's fault: GCC does not map an allocatable of a declare directive "
          "when it is allocated; put enter "
          "data create({}) after its allocate, and exit data delete before its deallocate",
          root_variable(item));
    }
    if (site->is_fortran && plan.construct.kind == ConstructKind::kernel &&
        step.item->pointer.size > sizeof(void*) &&
        context.program.frame_holding(step.item->pointer.begin))
      finding.fix += "; if it is a pointer that has not been associated, nullify it";
    if (const std::string colon = add_colon(step.item->name); !colon.empty())
      finding.fix = fmt::format("if all elements are meant, {}; otherwise {}", colon, finding.fix);
    if (step.item->name && step.item->name->fortran)
      explain_absence(context, step.range, item, finding);
    add_other_device(context, step, finding);
    results.add(finding);
  }
}

void check_fallback(const Construct& construct, Results& results) {
  results.unchecked.push_back(
      construct.lacks_device
          ? missed_part_of_run(
                "levels data and access, since the constructs ran on the host",
                "this machine has no device for the program, so only level map was "
                "applied; for the rest, build it with -fopenmp-targets=" MAPSAN_HOST_TRIPLE)
          : missed_part_of_run("constructs that ran on the host",
                               construct.lacks_code
                                   ? "the program has no code for the device"
                                   : "there is no device, or offloading is disabled"));
  if (construct.kind != ConstructKind::kernel) return;
  results.add(
      {.rule = Rule::host_fallback,
       .severity = Severity::warning,
       .message = fmt::format("this kernel ran on the host, where {} clauses do nothing",
                              in_language(construct.site, "map", "data")),
       .location = at(construct.site),
       .fix = construct.lacks_code
                  ? "build the program with -foffload for this machine's device"
                  : "check OMP_TARGET_OFFLOAD, the driver, and that -fopenmp-targets names a "
                    "device of this machine"});
}

}  // namespace mapsan
