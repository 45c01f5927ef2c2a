// map-extension and padding-overlap.
#include <fmt/core.h>

#include <utility>

#include "checks/checks.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

bool holds_data(const Context& context, const Members& members, const Site& site) {
  if (members.kind != Members::Kind::pointer_sized) return members.kind == Members::Kind::data;
  return members.name && context.program.member_is_pointer(site, *members.name) == false;
}

// Flang's names do not show which element of an array a component belongs to.
std::optional<std::string> struct_path(const Name& member) {
  const std::string& text = member.expression;
  if (text.find('.') == std::string::npos && text.find("->") == std::string::npos) return {};
  return element_path(text);
}

// The earlier mapping of other data members of the struct that the step maps members of.
const Mapping* present_sibling(const Context& context, const Plan& plan, const Step& step,
                               const Members& members, Verdict& verdict) {
  const Item& item = *step.item;
  if (members.kind < Members::Kind::pointer_sized || members.implicit) return nullptr;
  const MappingTable& table = context.shadow.table(plan.construct.device);
  for (const Mapping* sibling : table.with_base(item.base, item.range.begin)) {
    const bool settled = sibling->counts.total() > sibling->pending_increments;
    if (!settled || !sibling->certain() || sibling->storage().contains(item.range) ||
        sibling->members.kind < Members::Kind::pointer_sized) {
      continue;
    }
    if (!members.name || !sibling->members.name) {
      verdict.unchecked.push_back(
          {"map-extension of struct members", "the members have no names; compile with -g"});
      return nullptr;
    }
    const std::optional<std::string> path = struct_path(*members.name);
    if (path && path == struct_path(*sibling->members.name) &&
        holds_data(context, members, *plan.construct.site) &&
        holds_data(context, sibling->members, *sibling->site)) {
      return sibling;
    }
  }
  return nullptr;
}

Finding more_of_struct(const Plan& plan, const Step& step, const Members& members,
                       const Mapping& sibling) {
  Finding finding = about(plan, *step.item, "map-extension", Severity::error);
  finding.variable = members.name->expression;
  finding.message = fmt::format("{} maps more of a struct that is already partly present, as {}",
                                finding.variable, subject(sibling));
  finding.bars =
      picture({present_range(step, sibling, finding.device), requested_range(*step.item)});
  finding.related = {mapped_here(sibling)};
  finding.fix = fmt::format("map {} in the same construct as {}, or map the whole struct there",
                            finding.variable, subject(sibling));
  return finding;
}

Finding extension(const Plan& plan, const Step& step, const Mapping& mapping) {
  const std::string item = subject(*step.item);
  Finding finding = about(plan, *step.item, "map-extension", Severity::error);
  if (step.phase == Phase::enter) {
    finding.message = fmt::format("{} extends a mapping that is already present", item);
    finding.fix =
        fmt::format("map all of {} where {} is mapped, or unmap that before this construct", item,
                    subject(mapping));
  } else {
    finding.message = fmt::format("{} reaches outside its mapping, so it is not {}", item,
                                  step.phase == Phase::exit ? "unmapped" : "updated");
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
    "map the struct from a member that begins at a multiple of 8 bytes, or use LLVM 19 or later";

Finding padding_overlap(const Plan& plan, const Step& step) {
  const Mapping& mapping = *step.mapping;
  Finding finding = about(plan, *step.item, "padding-overlap", Severity::warning);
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
  return step.mapping->leftover() || step.mapping->members.kind == Members::Kind::pointers ||
         members_of(item, plan.construct).kind == Members::Kind::pointers;
}

bool reaches_only_padding(const Step& step) {
  return step.mapping->host_padding > 0 && step.action != Action::remove &&
         !step.item->heads_struct && !step.item->range.overlaps(step.mapping->storage());
}

}  // namespace

void check_extension(const Context& context, const Plan& plan, Verdict& verdict) {
  for (const Step& step : plan.latest()) {
    if (!step.mapping || !step.certain() || step.range.empty()) continue;
    if (step.phase == Phase::exit && plan.construct.kind == ConstructKind::kernel) return;
    const bool overlaps = step.action == Action::overlap;
    if (step.on_pointer) continue;
    const bool outside_storage = !step.mapping->storage().contains(step.item->range);
    if (!overlaps && !outside_storage && step.action != Action::create) continue;

    if (step.phase == Phase::enter) {
      const Members members = members_of(*step.item, plan.construct);
      if (const Mapping* sibling = present_sibling(context, plan, step, members, verdict)) {
        verdict.add(more_of_struct(plan, step, members, *sibling));
        continue;
      }
    }
    if (step.action == Action::create || step.action == Action::remove) continue;
    // An exit that finds padding only takes back the count of an entry that was already reported.
    if (step.phase == Phase::exit && !overlaps && !step.copies()) continue;
    if (step.item->implicit || (step.phase != Phase::enter && harmless_when_ignored(plan, step))) {
      continue;
    }
    if (const Mapping* mapping = extended_mapping(context, plan, step)) {
      verdict.add(extension(plan, step, *mapping));
    } else if (overlaps || reaches_only_padding(step)) {
      verdict.add(padding_overlap(plan, step));
    }
  }
}

void check_query_of_padding(const Context& context, const ApiCall& call, Verdict& verdict) {
  if (call.routine != Routine::is_present && call.routine != Routine::mapped_pointer) return;
  const HostAddress address(call.target.address);
  const Mapping* mapping = context.shadow.holder(call.target.device, address);
  if (!mapping || !mapping->certain() || mapping->storage().contains(address)) return;
  verdict.add({.rule = "padding-overlap",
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
