#include "interpose/lifetimes.h"

#include <utility>

#include "interpose/heap/tracking.h"

namespace mapsan {

void Lifetimes::watch(Mapping& mapping, bool outlives_construct) {
  const HostAddress address = mapping.storage().begin;
  if (!facts_.stacks.stack_holding(address)) {
    if (heap::tracks_malloc) heap::blocks.watch(address);
  } else if (outlives_construct) {
    if (auto frame = facts_.frame_holding(address)) mapping.lifetime_record().frame = frame;
  }
}

void Lifetimes::notice_return(Mapping& mapping, Counts counts, bool walk) {
  Lifetime* lifetime = mapping.lifetime.get();
  if (!lifetime || !lifetime->frame || lifetime->death || mapping.leftover()) return;
  const Frame frame = *lifetime->frame;
  if (walk && lifetime->walks_left > 0) --lifetime->walks_left;
  if (facts_.has_returned(frame, walk)) {
    Model::mark_dead(mapping, {frame.locals, "", {frame.return_address}}, counts);
  }
}

void Lifetimes::follow(const Plan& plan) {
  const bool outlives = plan.construct.kind == ConstructKind::enter_data;
  for (const Step& step : plan.steps) {
    Mapping* mapping = step.mapping;
    if (!mapping || step.action == Action::remove) continue;
    const bool adopts_leftover =
        step.item->mapper_root && step.phase == Phase::enter && mapping->mapper_entries == 1;
    if (step.action == Action::create || adopts_leftover) {
      mapping->lifetime.reset();
      watch(*mapping, outlives);
    } else if (mapping->lifetime) {
      const bool other_variable = step.item->name != mapping->name || step.range != mapping->host;
      notice_return(*mapping, step.before,
                    step.fatal || (other_variable && step.copy != Copy::not_asked &&
                                   mapping->lifetime->walks_left > 0));
    }
  }
}

void Lifetimes::follow_association(int device, HostAddress host) {
  if (Mapping* mapping = model_.shadow.table(device).starting_at(host)) watch(*mapping, true);
}

void Lifetimes::released(const Death& death, bool survives, bool tasks_unfinished,
                         Verdict& verdict) {
  if (tasks_unfinished && !survives) model_.deaths.add(death);
  for (const MappingOnDevice& mapped : model_.mappings_of(death.range)) {
    Mapping& mapping = *mapped.mapping;
    if (!survives) Model::mark_dead(mapping, death, mapping.counts);
    if (!mapping.certain()) continue;
    Finding finding = freed_while_mapped(mapped, death);
    if (tasks_unfinished) {
      finding.with_stack = false;
      deferred_.push_back({mapped.device, mapping.host.begin, mapping.serial, std::move(finding)});
    } else {
      verdict.add(std::move(finding));
    }
  }
}

void Lifetimes::report_deferred(Verdict& verdict) {
  for (Deferred& each : deferred_) {
    const Mapping* mapping = model_.shadow.table(each.device).starting_at(each.host);
    if (mapping && mapping->serial == each.serial)
      verdict.findings.push_back(std::move(each.finding));
  }
  deferred_.clear();
  model_.deaths.clear();
}

}  // namespace mapsan
