// section-out-of-bounds, and map clauses that name device memory.
#include <fmt/core.h>

#include "checks/map/checks.h"
#include "checks/map/fortran.h"
#include "checks/wording.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

constexpr std::uintptr_t kFirstPage = 4096;
constexpr Rule kRule = Rule::section_out_of_bounds;

Finding negative_size(const Plan& plan, const Item& item) {
  Finding finding = about(plan, item, kRule, Severity::error);
  finding.message = fmt::format("{} has a size of {} bytes, which is negative or wraps around",
                                subject(item), static_cast<std::int64_t>(item.range.size));
  finding.fix =
      "the second number of a section is its length, not its upper bound; check for overflow";
  return finding;
}

Finding null_section(const Plan& plan, const Item& item) {
  Finding finding = about(plan, item, kRule, Severity::error);
  finding.message = fmt::format("{} is a section of a null pointer", subject(item));
  finding.fix = "allocate it first, or give the section a length of 0";
  return finding;
}

Finding out_of_bounds(const Plan& plan, const Item& item, const Memory& memory) {
  Finding finding = about(plan, item, kRule, Severity::error);
  finding.message = fmt::format("{} {}", subject(item), overrun(item.range, memory));
  finding.bars = picture({{"storage", memory.range, describe(memory)}, requested_range(item)});
  finding.related = history(memory);
  finding.fix = item.name && item.name->fortran
                    ? "keep the section, or the dummy argument's size, within the array's bounds"
                    : "a section is [first:length], in elements; make it fit, or allocate more";
  if (const std::string colon = add_colon(item.name); !colon.empty()) finding.fix = colon;
  return finding;
}

Finding device_address(const Plan& plan, const Item& item, const Memory& memory) {
  Finding finding =
      about(plan, item, Rule::address_mixup, item.implicit ? Severity::warning : Severity::error);
  finding.message =
      fmt::format("{} is mapped as host storage, but lies in {}", subject(item), describe(memory));
  finding.related = history(memory);
  finding.fix =
      in_language(plan.construct.site,
                  "name device memory in is_device_ptr or has_device_addr, not in a map clause",
                  "name device memory in a deviceptr clause");
  return finding;
}

// A section that begins outside any object is checked by its base, if it is near that one's object.
Memory bounds_by_base(const Context& context, const Item& item) {
  // GCC passes no base. But the allocator begins no block at the very end of another.
  const bool lacks_base = item.base == item.range.begin && context.shadow.environment().is_virtual;
  const Memory memory = context.memory_at(item.base.value() - (lacks_base ? 1 : 0));
  const bool past_end = item.range.begin - memory.range.end() <
                        (memory.range.begin == item.base ? caps::kFarthestOverrun : 1);
  const bool touches = memory.range.overlaps(item.range) || past_end;
  return memory.kind == Memory::Kind::heap && touches ? memory : Memory{};
}

}  // namespace

void check_sections(const Context& context, const Plan& plan, PlanFaults& faults,
                    Results& results) {
  for (const Step& step : plan.latest()) {
    const Item& item = *step.item;
    const auto report = [&](Finding finding) {
      results.add(std::move(finding));
      faults.out_of_bounds.push_back(&item);
    };
    if (item.is_undefined && step.phase != Phase::exit) report(undefined_pointer(plan, item));
    if (item.is_undefined || step.on_pointer || item.descriptor || item.piece ||
        item.range.empty() || step.action == Action::remove)
      continue;
    if (step.phase == Phase::exit && plan.ends_region()) break;
    if (item.range.wraps()) {
      report(item.has_reversed_bounds ? reversed_bounds(plan, item) : negative_size(plan, item));
      continue;
    }
    // What fits in a mapping was checked when that was made, and an exit may name freed storage.
    const bool takes_storage = step.action == Action::create ||
                               (step.phase == Phase::enter && step.action != Action::retain);
    if (!takes_storage && (step.copy != Copy::skipped_not_found || step.mapping)) continue;
    if (step.copies() && item.range.begin.value() < kFirstPage) {
      report(null_section(plan, item));
      continue;
    }
    Memory memory = context.bounds_of(item.range);
    if (memory.on_device() && !context.unified()) {
      results.add(device_address(plan, item, memory));
      continue;
    }
    if (!takes_storage) continue;
    if (!memory.known()) memory = bounds_by_base(context, item);
    if (!memory.known() || memory.kind == Memory::Kind::freed) continue;
    // Outgrowing the object's own mapping is the nearer cause.
    const bool extends_own = step.action == Action::overlap && !step.mapping->storage_released() &&
                             memory.range.contains(step.mapping->storage().begin);
    if (!extends_own && context.leaves(item.range, memory)) {
      report(out_of_bounds(plan, item, memory));
    }
  }
}

}  // namespace mapsan
