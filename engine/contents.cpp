#include "engine/contents.h"

#include <algorithm>
#include <utility>

#include "checks/data/checks.h"
#include "engine/copies.h"
#include "engine/dispatch.h"
#include "engine/faulty.h"
#include "engine/markers.h"
#include "engine/stale_host.h"
#include "shadow/caps.h"

namespace mapsan::contents {
namespace {

// Fetches the device's side of what the latest steps make, copy, fail to copy or remove.
void fetch_for_steps(Dispatch& dispatch, const Plan& plan, bool carried_out) {
  for (const Step& step : plan.latest()) {
    if (carried_out && step.mapping && step.mapping->removed) continue;
    const bool skips_copy_to =
        step.phase == Phase::enter && step.copy != Copy::not_asked && !step.item->implicit;
    if (step.mapping && (step.action == Action::create || step.action == Action::remove ||
                         step.copies() || skips_copy_to)) {
      dispatch.bytes.want(*step.mapping,
                          dispatch.state.trapping.is_on() ? step.mapping->storage() : step.range);
    }
  }
  dispatch.fetch();
}

void say_what_was_not_read(Dispatch& dispatch) {
  if (std::exchange(dispatch.both_sides.sampled, false)) {
    dispatch.results.unchecked.push_back(
        {"the contents of large mappings on a GPU, but for evenly spaced samples",
         "reading them would take longer than the kernels; --exhaustive reads all"});
  }
  if (std::exchange(dispatch.both_sides.failed, false)) {
    dispatch.results.unchecked.push_back(
        {"the contents of some mappings", "their memory could not be read"});
  }
}

void before_copies(Dispatch& dispatch, ConstructRun& run) {
  const Plan& plan = run.plan;
  if (run.within_budget) fetch_for_steps(dispatch, plan, false);
  for (const Step* step : dispatch.contents().before_copies(plan, run.within_budget))
    check_copy(dispatch.context, plan, *step, dispatch.results);
  ContentsTracker::forget_skips(plan);
  for (const Step& step : plan.latest()) {
    if (step.mapping && (step.copy != Copy::not_asked || step.action == Action::remove))
      stale_host::before_step(dispatch, run, step);
  }
  dispatch.state.trapping.before_copies(dispatch, run);
  say_what_was_not_read(dispatch);
}

void after_copies(Dispatch& dispatch, ConstructRun& run) {
  if (run.within_budget) {
    if (dispatch.state.options.level == Level::access) plant_markers(dispatch, run.plan);
    fetch_for_steps(dispatch, run.plan, true);
  }
  dispatch.contents().after_copies(run.plan, run.within_budget);
}

// Notes which constructs can have changed the device copies that stay. What a library writes through
// use_device_ptr or use_device_addr counts as a kernel's change.
void note_users(Dispatch& dispatch, const ConstructRun& run) {
  const Construct& construct = run.plan.construct;
  for (const Step& step : run.plan.steps) {
    Mapping* mapping = step.mapping;
    const bool lends = step.item->returns_address && construct.kind == ConstructKind::enter_data;
    if (!mapping || mapping->removed || (construct.kind != ConstructKind::kernel && !lends))
      continue;
    if (!std::exchange(mapping->last_user, construct.site)) {
      dispatch.state.mapped_pages.add(mapping->storage());
      if (mapping->contents) dispatch.state.tallies.note_stale_array(*mapping);
    }
    if (!lends) continue;
    ++dispatch.model.kernel_events;
    if (run.within_budget && mapping->device) dispatch.model.lent_copies.push_back(mapping->device);
  }
}

// The region may be over, so the host could now read what the library has changed.
void take_back_copies(Dispatch& dispatch, const ConstructRun& run) {
  for (const DeviceAddress copy : std::exchange(dispatch.model.lent_copies, {})) {
    const auto find = [&] {
      const Mapping* mapping = dispatch.model.copy_holding(copy);
      return mapping && mapping->contents && dispatch.stays_mapped(run.plan, *mapping)
                 ? const_cast<Mapping*>(mapping)
                 : nullptr;
    };
    if (!dispatch.state.trapping.is_on() || !find()) continue;
    dispatch.bytes.want(*find(), find()->storage());
    dispatch.fetch();
    Mapping* mapping = find();
    if (!mapping || !dispatch.contents().follow(*mapping, run.plan.shares(*mapping))) continue;
    dispatch.contents().compare(*mapping, mapping->storage());
    stale_host::mark(dispatch, *mapping);
  }
}

}  // namespace

bool construct_begins(Dispatch& dispatch, ConstructRun& run, const PlanFaults& faults) {
  EngineState& state = dispatch.state;
  const Plan& plan = run.plan;
  const bool faulty = doubt_faulty_mappings(dispatch, run, faults);
  // On a GPU, a nowait construct's copies may be under way when its call returns.
  const bool in_flight = plan.construct.is_nowait && !run.runs_here;
  const bool admitted =
      !in_flight && (state.options.exhaustive ||
                     state.contents.budget_admits(plan.construct.site, plan.mapped_bytes()) ||
                     copies::needs_traps(dispatch, plan));
  run.within_budget = admitted && !faulty;
  if (plan.construct.kind == ConstructKind::exit_data) take_back_copies(dispatch, run);
  if (plan.construct.kind == ConstructKind::kernel) stale_host::before_kernel(dispatch);
  before_copies(dispatch, run);
  return admitted;
}

void kernel_starts(Dispatch& dispatch, ConstructRun& run, const void* code) {
  Trapping& trapping = dispatch.state.trapping;
  run.kernel_started = true;
  after_copies(dispatch, run);
  if (run.within_budget) {
    for (const Mapping* mapping : run.plan.mappings())
      dispatch.bytes.want(*mapping, {mapping->storage().begin, caps::kBytesSearchedForPointers});
    dispatch.fetch();
    std::vector<SuspectPointer> suspects = dispatch.check([&] {
      return check_host_pointers(dispatch.context, run.plan, trapping.is_on(), dispatch.results);
    });
    trapping.kernel_starts(dispatch, run, code, std::move(suspects));
    say_what_was_not_read(dispatch);
  }
  ++dispatch.model.kernel_events;
}

void kernel_ends(Dispatch& dispatch, ConstructRun& run) {
  const Plan& plan = run.plan;
  // The start may have had nothing to do under the lock, or no plugin may have seen it.
  if (!run.kernel_started) dispatch.contents().after_copies(plan, false);
  ++dispatch.model.kernel_events;
  check_canaries(dispatch, plan, run.within_budget);
  dispatch.state.trapping.kernel_ends(dispatch, run);
  if (!run.within_budget) return;
  for (const Step& step : plan.steps) {
    const Contents* contents = step.mapping ? step.mapping->contents.get() : nullptr;
    if (contents && contents->skipped_to)
      dispatch.bytes.want(*step.mapping, contents->skipped_to->range);
  }
  dispatch.fetch();
  for (const SkippedCopy& skipped : dispatch.contents().take_skipped_to(plan))
    check_skipped_copy_to(dispatch.context, skipped, dispatch.results);
}

void kernel_left(Dispatch& dispatch, ConstructRun& run, bool before_copies) {
  if (!before_copies) {
    run.within_budget = false;
    dispatch.results.unchecked.push_back(
        {"levels data and access for what a kernel maps itself, and accesses by kernels",
         "mapsan cannot see this runtime start a kernel"});
  }
  contents::before_copies(dispatch, run);
}

void construct_ends(Dispatch& dispatch, ConstructRun& run) {
  after_copies(dispatch, run);
  check_copied_poison(dispatch, run.plan);
  note_users(dispatch, run);
  if (run.within_budget && dispatch.state.trapping.is_on()) {
    for (const Step& step : run.plan.latest()) {
      if (step.copy == Copy::to_host) stale_host::after_copy_back(dispatch, run.plan, step);
    }
  }
  stale_host::keep_dropped_contents(dispatch, run.plan);
  dispatch.state.trapping.place_watches(dispatch.model);
  dispatch.state.trapping.construct_ends();
  say_what_was_not_read(dispatch);
}

void program_writes(Dispatch& dispatch, HostRange written) {
  dispatch.state.trapping.report_accesses(dispatch);
  if (written.wraps()) return;
  dispatch.contents().forget(written);
  stale_host::forget(dispatch, written);
  dispatch.state.trapping.place_watches(dispatch.model);
}

void program_writes(Dispatch& dispatch, DeviceRange written) {
  if (const Mapping* copy = dispatch.model.copy_holding(written.begin))
    program_writes(dispatch, HostRange{copy->on_host(written.begin), written.size});
}

void runtime_stopping(Dispatch& dispatch) {
  dispatch.state.trapping.report_accesses_and_limits(dispatch, nullptr);
  for (const int device : dispatch.model.shadow.devices()) {
    for (const Mapping* mapping : dispatch.model.shadow.table(device).all()) {
      if (mapping->contents && mapping->contents->skipped_from && mapping->users == 0)
        dispatch.bytes.want(*mapping, mapping->contents->skipped_from->range);
    }
  }
  dispatch.fetch();
  for (const SkippedCopy& skipped :
       dispatch.contents().take_skipped_back(dispatch.state.inherited.mappings))
    check_skipped_copy_back(dispatch.context, skipped, dispatch.results);
}

}  // namespace mapsan::contents
