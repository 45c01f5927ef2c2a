// skipped-copy-to, skipped-copy-back, overwritten-host-write and lost-device-write.
#include <fmt/core.h>

#include "checks/data/checks.h"
#include "checks/elements.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

Finding about_range(const Mapped& mapped, Rule rule, Severity severity, const Site* site,
                    HostRange differing) {
  Finding finding{.rule = rule,
                  .severity = severity,
                  .variable = mapped.name ? mapped.name->expression : "",
                  .item = item_of(mapped),
                  .device = mapped.device,
                  .location = at(site),
                  .with_stack = false};
  finding.bars = picture({{"mapped", mapped.storage,
                           fmt::format("{}, {}", subject(mapped), bytes(mapped.storage.size))},
                          {"differs", differing,
                           fmt::format("bytes {} to {}", differing.begin - mapped.storage.begin,
                                       differing.end() - mapped.storage.begin - 1)}});
  if (mapped.site && mapped.site != site) {
    finding.related = {mapped_here(mapped)};
  }
  return finding;
}

std::string item_of(const Skip& skip, const Mapped& mapped) {
  return skip.name ? skip.name->expression : subject(mapped);
}

std::string fix_for_skipped_to(const Skip& skip) {
  return in_language(skip.site, "use target update to(...), or map(always, to: ...)",
                     "use update device(...); copyin copies only what is not yet present");
}

std::string fix_for_skipped_back(const Skip& skip) {
  return in_language(
      skip.site,
      "use target update from(...) or map(always, from: ...), or give the outermost mapping a from",
      "use update self(...), or put it in a copyout clause where it is unmapped last");
}

// A Fortran library puts its results in copyout so that it works whether or not the caller keeps them on the
// device. If the host does read them, that is found there.
bool is_librarys(Program& program, const Mapped& mapped, const Skip& skip) {
  return skip.name && skip.name->fortran && mapped.site &&
         !program.are_in_one_procedure(*mapped.site, *skip.site);
}

// `differing` runs from the first byte that differs to the last.
Finding skipped_copy_to(Program& program, const Mapped& mapped, const Skip& skip,
                        HostRange differing) {
  Finding finding =
      about_range(mapped, Rule::skipped_copy_to, Severity::warning, skip.site, differing);
  finding.message =
      fmt::format("{} is not copied because it is already present, but the host has changed {}",
                  item_of(skip, mapped), elements(program, mapped, differing));
  finding.fix = fix_for_skipped_to(skip);
  return finding;
}

Finding skipped_copy_back(Program& program, const Mapped& mapped, const Skip& skip,
                          HostRange differing, const Site* dropped) {
  Finding finding = about_range(
      mapped, Rule::skipped_copy_back,
      skip.both_ways || is_librarys(program, mapped, skip) ? Severity::note : Severity::warning,
      skip.site, differing);
  finding.message = fmt::format(
      "{} is not copied back because it is still referenced, and the device's {} never reaches the "
      "host",
      item_of(skip, mapped), elements(program, mapped, differing));
  if (dropped)
    finding.related.push_back(
        {"dropped here", "the device's changes were dropped here", at(dropped)});
  finding.fix = fix_for_skipped_back(skip);
  return finding;
}

Finding overwritten_host_write(Program& program, const Mapped& mapped, const Site* site,
                               HostRange differing) {
  Finding finding =
      about_range(mapped, Rule::overwritten_host_write, Severity::warning, site, differing);
  finding.message =
      fmt::format("the copy back of {} overwrites {}, which only the host has changed",
                  subject(mapped), elements(program, mapped, differing));
  finding.fix =
      fmt::format("use {} after the host's writes, or do not copy this back", update_device(site));
  finding.with_stack = true;
  return finding;
}

Finding lost_device_write(Program& program, const Mapped& mapped, const Site* site,
                          HostRange differing) {
  Finding finding = about_range(mapped, Rule::lost_device_write, Severity::note, site, differing);
  finding.message = fmt::format("the device has changed {}, which is unmapped without a copy back",
                                elements(program, mapped, differing));
  finding.fix = in_language(site, "map it from or tofrom", "use copyout or copy") +
                ", unless it is scratch space";
  return finding;
}

Finding overwritten_device_write(Program& program, const Mapped& mapped, const Site* site,
                                 HostRange differing) {
  Finding finding = about_range(mapped, Rule::lost_device_write, Severity::note, site, differing);
  finding.message = fmt::format(
      "the device has changed {}, which this update overwrites with the host's older values",
      elements(program, mapped, differing));
  finding.fix = reverse_update(site) +
                ", or send only what the host has changed, unless the array is meant to be reset";
  return finding;
}

// A copy to the device, or the removal of the mapping, drops what the device has changed.
void check_dropped_changes(const Context& context, const Plan& plan, const Step& step,
                           Results& results) {
  const Mapping& mapping = *step.mapping;
  const std::optional<Skip>& skip = mapping.contents->skipped_from;
  const bool unmapped = step.action == Action::remove;
  if (!skip && !unmapped && step.phase != Phase::update) return;
  const std::vector<HostRange> returning = plan.copied_back(mapping);
  const auto dropped_in = [&](HostRange part) {
    return context.both_sides.differing(mapping, part, Difference::only_device_changed, returning);
  };
  const Site* site = plan.construct.site;
  if (const HostRange lost = skip ? dropped_in(step.range.intersection(skip->range)) : HostRange{};
      skip && !lost.empty()) {
    results.add(skipped_copy_back(context.program, Mapped(mapping), *skip, lost, site));
    return;
  }
  const HostRange unasked =
      unmapped || step.phase == Phase::update ? dropped_in(step.range) : HostRange{};
  if (unasked.empty()) return;
  results.add((unmapped ? lost_device_write : overwritten_device_write)(
      context.program, Mapped(mapping), site, unasked));
}

}  // namespace

Finding note_on_skipped_copy_to(const Mapped& mapped, const Skip& skip, HostRange stale) {
  Finding finding = about_range(mapped, Rule::skipped_copy_to, Severity::note, skip.site, stale);
  finding.message =
      fmt::format("{} is not copied because it is already present, so a kernel reads old values",
                  item_of(skip, mapped));
  finding.fix = fix_for_skipped_to(skip);
  return finding;
}

Finding note_on_skipped_copy_back(const Mapped& mapped, const Skip& skip, HostRange stale) {
  Finding finding = about_range(mapped, Rule::skipped_copy_back, Severity::note, skip.site, stale);
  finding.message = fmt::format(
      "{} is not copied back because it is still referenced, so the host uses old values",
      item_of(skip, mapped));
  finding.fix = fix_for_skipped_back(skip);
  return finding;
}

void check_lost_changes(const Context& context, const Mapped& mapped,
                        const std::optional<Skip>& skip, const Site* site, HostRange lost,
                        bool is_unmapped, Results& results) {
  if (skip && is_librarys(context.program, mapped, *skip) && (!site || !is_unmapped)) return;
  if (skip && skip->range.overlaps(lost) && !is_librarys(context.program, mapped, *skip)) {
    results.findings.push_back(
        skipped_copy_back(context.program, mapped, *skip, lost.intersection(skip->range), site));
  } else {
    results.add((is_unmapped ? lost_device_write : overwritten_device_write)(context.program,
                                                                             mapped, site, lost));
  }
}

void note_overwritten_host_write(const Context& context, const Mapped& mapped, const Site* site,
                                 HostRange lost, Results& results) {
  Finding finding = overwritten_host_write(context.program, mapped, site, lost);
  finding.severity = Severity::note;
  results.add(std::move(finding));
}

void check_copy(const Context& context, const Plan& plan, const Step& step, Results& results) {
  if (step.copy != Copy::to_host) return check_dropped_changes(context, plan, step, results);
  const HostRange lost =
      context.both_sides.differing(*step.mapping, step.range, Difference::only_host_changed, {});
  if (lost.empty()) return;
  results.add(
      overwritten_host_write(context.program, Mapped(*step.mapping), plan.construct.site, lost));
}

void check_skipped_copy_to(const Context& context, const SkippedCopy& skipped, Results& results) {
  const auto& [mapping, skip] = skipped;
  // A kernel that changes the data may not have wanted the host's values.
  const Comparison seen = mapping->contents->in(skip.range);
  if (seen.device_changed || seen.device_may_have_written) return;
  const HostRange stale =
      context.both_sides.differing(*mapping, skip.range, Difference::only_host_changed, {});
  if (!stale.empty()) results.add(skipped_copy_to(context.program, Mapped(*mapping), skip, stale));
}

void check_skipped_copy_back(const Context& context, const SkippedCopy& skipped, Results& results) {
  const auto& [mapping, skip] = skipped;
  // By now a local variable's frame holds other things.
  const bool host_gone = mapping->lifetime && mapping->lifetime->frame;
  const HostRange lost = context.both_sides.differing(
      *mapping, skip.range,
      host_gone ? Difference::device_changed : Difference::only_device_changed, {});
  if (lost.empty()) return;
  results.findings.push_back(
      skipped_copy_back(context.program, Mapped(*mapping), skip, lost, nullptr));
}

}  // namespace mapsan
