// map-extension and padding-overlap.
#include <fmt/core.h>

#include <utility>

#include "checks/map/checks.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

std::string_view effect_of_misfit(const Step& step) {
  if (step.fatal) return ", which aborts the program on a device";
  if (step.action == Action::overlap)
    return step.phase == Phase::exit ? ", so it is not unmapped" : ", so it is not updated";
  return step.copies() ? ", and the copy back reads past the device's storage" : "";
}

// That is the first item of a kernel, and no variable.
bool may_be_frame(const Context& context, const Plan& plan, const Item& item) {
  const Construct& construct = plan.construct;
  const bool is_variable =
      item.name && item.name->layout && item.name->layout->storage == item.range;
  return construct.kind == ConstructKind::kernel && construct.site->is_fortran &&
         item.argument == 0 && !is_variable && context.program.frame_holding(item.range.begin);
}

Finding extension(const Context& context, const Plan& plan, const Step& step,
                  const Mapping& mapping) {
  const std::string item = subject(*step.item);
  Finding finding = about(plan, *step.item, Rule::map_extension, Severity::error);
  if (step.phase == Phase::enter) {
    finding.message = fmt::format("{} extends a mapping that is already present", item);
    finding.fix = fmt::format(
        "map all of {} where {} is mapped, or unmap that before this construct, with {} if a "
        "kernel has changed it",
        item, subject(mapping), in_language(mapping.site, "from", "copyout"));
    if (may_be_frame(context, plan, *step.item)) {
      finding.fix = fmt::format(
          "if this procedure has contained procedures, this is the compiler's fault: GCC maps all "
          "variables that those use as one item, so give {} the save attribute, or rebuild with "
          "`mapsan flags`. Otherwise {}",
          subject(mapping), finding.fix);
    }
  } else {
    finding.message = fmt::format("{} reaches outside its mapping{}", item, effect_of_misfit(step));
    finding.fix =
        fmt::format("name no more than the {} that were mapped, with the same element type",
                    bytes(mapping.storage().size));
  }
  finding.bars =
      picture({present_range(step, mapping, finding.device), requested_range(*step.item)});
  finding.related = {mapped_here(mapping)};
  return finding;
}

constexpr std::string_view kPaddingFix =
    "map the struct from a member that begins at a multiple of 8 bytes, or use LLVM 17 or later";

Finding padding_overlap(const Plan& plan, const Step& step) {
  const Mapping& mapping = *step.mapping;
  Finding finding = about(plan, *step.item, Rule::padding_overlap, Severity::warning);
  finding.message =
      step.action == Action::overlap
          ? fmt::format("{} collides with {} only through alignment padding", subject(*step.item),
                        subject(mapping))
          : fmt::format("{} is not mapped, but passes for present in the alignment padding of {}",
                        subject(*step.item), subject(mapping));
  finding.bars =
      picture({present_range(step, mapping, finding.device), requested_range(*step.item)});
  finding.related = {mapped_here(mapping)};
  finding.fix = kPaddingFix;
  return finding;
}

// The mapping that the item does not fit in, whatever the padding.
const Mapping* extended_mapping(const Context& context, const Plan& plan, const Step& step) {
  const HostRange range = step.item->range;
  const auto extends = [&](const Mapping* mapping) {
    return mapping->storage().overlaps(range) && !mapping->storage().contains(range);
  };
  if (extends(step.mapping)) return step.mapping;
  if (!context.shadow.traits().pads_host_range) return nullptr;
  for (const Mapping* mapping : context.shadow.table(plan.construct.device).overlapping(range)) {
    if (extends(mapping) && mapping->certain()) return mapping;
  }
  return nullptr;
}

// An exit or update that does not fit is ignored, which is harmless for these.
bool harmless_when_ignored(const Plan& plan, const Step& step) {
  const Item& item = *step.item;
  if (step.phase == Phase::update && !item.to && !item.from) return true;
  return (step.action == Action::overlap && step.mapping->leftover()) || step.mapping->descriptor ||
         step.mapping->members.kind == MemberKind::pointer ||
         members_of(item, plan.construct).kind == MemberKind::pointer;
}

// libgomp takes the name of a struct for those of its members that are mapped.
bool releases_members(const Step& step) {
  return step.action == Action::release && !step.copies() && step.mapping->members.siblings &&
         step.item->range.begin == step.mapping->base;
}

bool reaches_only_padding(const Step& step) {
  return step.mapping->host_padding > 0 && step.action != Action::remove &&
         !step.item->heads_struct && !step.item->range.overlaps(step.mapping->storage());
}

}  // namespace

void check_extension(const Context& context, const Plan& plan, const PlanFaults& faults,
                     Results& results) {
  for (const Step& step : plan.latest()) {
    if (!step.mapping || !step.certain() || step.range.empty()) continue;
    // stale-mapping names the cause of these.
    if (step.mapping->storage_released() || (step.fatal && step.mapping->leftover())) continue;
    if (step.phase == Phase::exit && plan.ends_region()) return;
    const bool overlaps = step.action == Action::overlap;
    if (step.on_pointer || (step.item->descriptor && !step.fatal)) continue;
    const bool outside_storage = !step.mapping->storage().contains(step.item->range);
    if ((!overlaps && !outside_storage) || step.action == Action::remove ||
        is_stray_piece(plan, step) || releases_members(step))
      continue;
    // An exit that finds padding only takes back the count of an entry that was already reported.
    const bool padded = context.shadow.traits().pads_host_range;
    if (padded && step.phase == Phase::exit && !overlaps && !step.copies()) continue;
    const bool tolerated =
        step.item->implicit || (step.phase != Phase::enter && harmless_when_ignored(plan, step));
    if (tolerated && (!step.fatal || step.item->present)) continue;
    if (faults.overruns(step.item->range)) continue;
    if (const Mapping* mapping = extended_mapping(context, plan, step)) {
      results.add(extension(context, plan, step, *mapping));
    } else if (padded && (overlaps || reaches_only_padding(step))) {
      results.add(padding_overlap(plan, step));
    }
  }
}

void check_query_of_padding(const Context& context, const ApiCall& call, Results& results) {
  if (call.routine != Routine::is_present && call.routine != Routine::mapped_pointer) return;
  const HostAddress address(call.target.address);
  const Mapping* mapping = context.shadow.holder(call.target.device, address);
  if (!mapping || !mapping->certain() || mapping->storage().contains(address)) return;
  results.add({.rule = Rule::padding_overlap,
               .severity = Severity::warning,
               .message = fmt::format("{} finds storage that is not mapped, but lies in the "
                                      "alignment padding of {}",
                                      call.name, subject(*mapping)),
               .variable = mapping->name ? subject(*mapping) : "",
               .device = call.target.device,
               .location = at(call.site),
               .related = {mapped_here(*mapping)},
               .fix = std::string(kPaddingFix)});
}

}  // namespace mapsan
