// freed-while-mapped and stale-mapping, and associations whose block is gone.
#include <fmt/core.h>

#include "checks/map/checks.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

// These findings lead with their cause, the place where the storage was mapped.
Finding about_mapping(const Mapping& mapping, int device, Rule rule, Severity severity) {
  return {.rule = rule,
          .severity = severity,
          .variable = mapping.name ? subject(mapping) : "",
          .item = item_of(Mapped(mapping)),
          .device = device,
          .location = at(mapping.site)};
}

// What a mapping that should be gone does to the step; empty if it does no harm.
std::string_view harm(const Step& step, std::uint32_t stale_count) {
  if (step.action == Action::overlap)
    return step.fatal ? "collides with it, and the runtime aborts" : "";
  const auto meant = [&](Counts counts) -> std::int64_t {
    return counts.infinite() ? 1 : std::int64_t{counts.total()} - stale_count;
  };
  if (step.copy == Copy::skipped_already_present && meant(step.after) == 1) {
    return "passes for present, and is not copied to the device";
  }
  if (step.copy == Copy::skipped_still_referenced && meant(step.before) == 1) {
    return "stays referenced, and is not copied back";
  }
  return "";
}

Related noticed_here(const Plan& plan, const Step& step, std::string_view effect) {
  return {"noticed here", fmt::format("{} {}", subject(*step.item), effect),
          at(plan.construct.site)};
}

void check_released(const Plan& plan, const Step& step, const Lifetime& lifetime,
                    const StorageRelease& release, Results& results) {
  // Compilers leave the descriptors of dummy arguments behind, and refresh them when they return.
  if ((step.item->descriptor || (step.mapping->descriptor && step.phase != Phase::enter)) &&
      !step.fatal)
    return;
  std::string_view effect = harm(step, lifetime.stale_count);
  if (step.copies() && step.phase != Phase::enter && step.item->list == 0 &&
      step.before.total() <= lifetime.stale_count) {
    effect = "is copied through it, although that storage is gone";
  }
  if (effect.empty()) return;
  const Mapping& mapping = *step.mapping;
  Finding finding =
      about_mapping(mapping, plan.construct.device, Rule::stale_mapping, Severity::error);
  finding.message =
      fmt::format("{} stays mapped after its {}", subject(mapping),
                  release.how.empty() ? "function has returned" : "storage is released");
  finding.related = {died_here(release), noticed_here(plan, step, effect)};
  finding.fix = fmt::format(
      "unmap {} with {} while its storage still exists, and with {} if the host needs its results",
      subject(mapping), exit_data(mapping.site), in_language(mapping.site, "from", "copyout"));
  results.add(finding);
}

void check_leftover(const Traits& traits, const Plan& plan, const Step& step, Results& results) {
  const Mapping& mapping = *step.mapping;
  const bool collides = step.action == Action::overlap && mapping.leftover();
  if (!collides && (mapping.origin == Origin::pointer || step.item->list != 0)) return;
  const std::string_view effect = harm(step, 1);
  if (effect.empty() || (step.action == Action::overlap && !collides)) return;
  Finding finding =
      about_mapping(mapping, plan.construct.device, Rule::stale_mapping, Severity::error);
  finding.message = fmt::format(
      "the runtime has kept {}{} mapped although the program released it; this is a fault of {}",
      mapping.origin == Origin::pointer ? "the pointer to " : "", subject(mapping),
      traits.vendor());
  finding.related = {noticed_here(plan, step, effect)};
  finding.fix =
      traits.family == Family::gcc
          ? "map it where it is declared instead of as a dummy argument, or use " +
                in_language(mapping.site, "target data", "a data construct")
          : "map the struct and its pointees without a mapper, or keep it in storage that is "
            "not reused";
  results.add(finding);
}

Finding association_without_block(const Plan& plan, const Step& step, const Site* freed) {
  Finding finding = about(plan, *step.item, Rule::use_after_free, Severity::error);
  finding.message =
      fmt::format("{} is associated with device memory that has been freed", subject(*step.item));
  finding.related = {mapped_here(*step.mapping),
                     {"freed here", "the device memory was freed here", at(freed)}};
  finding.fix = in_language(freed, "call omp_target_disassociate_ptr before omp_target_free",
                            "call acc_unmap_data before acc_free");
  return finding;
}

Finding freed_while_mapped(const Mapping& mapping, const StorageRelease& release) {
  Finding finding =
      about_mapping(mapping, mapping.device_number, Rule::freed_while_mapped, Severity::warning);
  const bool associated = mapping.origin == Origin::association;
  finding.message =
      fmt::format("{} is still {} on device {} when its storage is released", subject(mapping),
                  associated ? "associated" : "mapped", mapping.device_number);
  finding.related = {died_here(release)};
  finding.fix = fmt::format(
      "{} before the {}; whatever gets that address next will pass for present",
      associated ? "disassociate it"
      : release.how == "realloc"
          ? fmt::format("unmap it with {}, and with {} if a kernel has changed it,",
                        exit_data(mapping.site), in_language(mapping.site, "from", "copyout"))
          : "unmap it with " + exit_data(mapping.site),
      mapping.name && mapping.name->fortran ? "deallocation" : release.how);
  if (mapping.name && mapping.name->fortran && !associated)
    finding.fix += ", and an exit data after the deallocation finds nothing";
  return finding;
}

}  // namespace

void check_stale_mappings(const Context& context, const Plan& plan, Results& results) {
  for (const Step& step : plan.latest()) {
    if (!step.mapping || !step.certain() || step.action == Action::create) continue;
    const Lifetime* lifetime = step.mapping->lifetime.get();
    if (lifetime && lifetime->release) {
      check_released(plan, step, *lifetime, *lifetime->release, results);
    } else if (step.mapping->leftover_count() > 0) {
      check_leftover(context.shadow.traits(), plan, step, results);
    }
    const bool launches =
        plan.construct.kind == ConstructKind::kernel && step.phase == Phase::enter;
    if (lifetime && lifetime->device_freed && (step.copies() || launches)) {
      results.add(association_without_block(plan, step, lifetime->device_freed));
    }
  }
}

void check_release(const Context& context, const StorageRelease& release,
                   std::vector<DeferredFinding>* deferred, Results& results) {
  for (const Mapping* mapping : context.model.mappings_of(release.range)) {
    if (!mapping->certain() || mapping->is_declared) continue;
    Finding finding = freed_while_mapped(*mapping, release);
    finding.with_stack = deferred == nullptr;
    if (deferred) {
      deferred->push_back({mapping->host.begin, mapping->serial, std::move(finding)});
    } else {
      results.add(std::move(finding));
    }
  }
}

void check_deferred(const Context& context, std::span<const DeferredFinding> deferred,
                    Results& results) {
  for (const DeferredFinding& each : deferred) {
    const Mapping* mapping =
        context.shadow.table(each.finding.device).starting_at(each.mapping_begin);
    if (mapping && mapping->serial == each.serial) results.findings.push_back(each.finding);
  }
}

}  // namespace mapsan
