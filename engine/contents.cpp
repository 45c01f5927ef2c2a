#include "engine/contents.h"

#include <algorithm>
#include <utility>

#include "checks/data/checks.h"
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
    if (!step.mapping) continue;
    if (step.action == Action::create || step.action == Action::remove || step.copies()) {
      dispatch.bytes.want(*step.mapping, step.range);
    } else if (step.copy == Copy::skipped_already_present && !step.item->implicit &&
               !dispatch.state.devices.is_in_process(plan.construct.device)) {
      for (const HostRange part : dispatch.contents().changed_on_host(plan, step))
        dispatch.bytes.want(*step.mapping, part);
    }
  }
  dispatch.fetch();
}

void say_what_was_not_read(Dispatch& dispatch) {
  if (std::exchange(dispatch.both_sides.failed, false)) {
    dispatch.results.unchecked.push_back(
        {"the contents of some mappings", "their memory could not be read"});
  }
}

void before_copies(Dispatch& dispatch, ConstructRun& run) {
  const Plan& plan = run.plan;
  if (run.can_compare) fetch_for_steps(dispatch, plan, false);
  for (const Step* step : dispatch.contents().before_copies(plan, run.can_compare))
    check_copy(dispatch.context, plan, *step, dispatch.results);
  ContentsTracker::forget_skips(plan);
  for (const Step& step : plan.latest()) {
    if (step.mapping && (step.copy != Copy::not_asked || step.action == Action::remove))
      stale_host::before_step(dispatch, run, step);
  }
  say_what_was_not_read(dispatch);
}

void after_copies(Dispatch& dispatch, ConstructRun& run) {
  if (run.can_compare) {
    if (dispatch.state.options.level == Level::access) plant_markers(dispatch, run.plan);
    fetch_for_steps(dispatch, run.plan, true);
  }
  dispatch.contents().after_copies(run.plan, run.can_compare);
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
    if (pages::are_in_use() && run.can_compare && mapping->device)
      dispatch.model.lent_copies.push_back(mapping->device);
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
    if (!find()) continue;
    dispatch.bytes.want(*find(), find()->storage());
    dispatch.fetch();
    if (Mapping* mapping = find()) stale_host::guard_changes(dispatch, run.plan, *mapping, nullptr);
  }
}

// On a GPU, only a comparison after each kernel shows what the host must not read.
void guard_changes_of_kernel(Dispatch& dispatch, const Plan& plan) {
  const auto reachable = [&] {
    std::vector<Mapping*> mappings = dispatch.model.reachable_by(plan, {});
    std::erase_if(mappings, [&](const Mapping* each) {
      return !each->contents || !dispatch.stays_mapped(plan, *each);
    });
    return mappings;
  };
  for (const Mapping* mapping : reachable()) dispatch.bytes.want(*mapping, mapping->storage());
  dispatch.fetch();
  for (Mapping* mapping : reachable())
    stale_host::guard_changes(dispatch, plan, *mapping, plan.construct.site);
}

}  // namespace

void construct_begins(Dispatch& dispatch, ConstructRun& run, const PlanFaults& faults) {
  const Plan& plan = run.plan;
  const bool faulty = doubt_faulty_mappings(dispatch, run, faults);
  // On a GPU, a nowait construct's copies may be under way when its call returns.
  const bool in_flight = plan.construct.is_nowait && !run.runs_here;
  run.can_compare = !in_flight && !faulty;
  if (in_flight) {
    dispatch.results.unchecked.push_back({"the contents of mappings at nowait constructs on a GPU",
                                          "their copies and kernels may still be under way"});
  }
  if (plan.construct.kind == ConstructKind::exit_data) take_back_copies(dispatch, run);
  before_copies(dispatch, run);
}

void kernel_starts(Dispatch& dispatch, ConstructRun& run) {
  run.kernel_started = true;
  after_copies(dispatch, run);
  if (run.can_compare) {
    for (const Mapping* mapping : run.plan.mappings()) {
      if (!mapping->lacks_host_pointers)
        dispatch.bytes.want(
            *mapping, {mapping->storage().begin, caps::kBytesSearchedForPointers + sizeof(void*)});
    }
    dispatch.fetch();
    const HostPointers found = dispatch.check(
        [&] { return check_host_pointers(dispatch.context, run.plan, false, dispatch.results); });
    for (Mapping* mapping : found.without_any) mapping->lacks_host_pointers = true;
    // A GPU's kernel may die of them, and then has no end.
    if (run.runs_here) {
      run.host_pointers = found.unattached;
    } else {
      dispatch.check([&] {
        note_unattached_pointers(dispatch.context, run.plan, found.unattached, dispatch.results);
      });
    }
    say_what_was_not_read(dispatch);
  }
  ++dispatch.model.kernel_events;
}

void kernel_ends(Dispatch& dispatch, ConstructRun& run) {
  const Plan& plan = run.plan;
  // The start may have had nothing to do under the lock, or no plugin may have seen it.
  if (!run.kernel_started) dispatch.contents().after_copies(plan, false);
  ++dispatch.model.kernel_events;
  check_canaries(dispatch, plan, run.can_compare);
  if (!run.can_compare) return;
  if (pages::are_in_use()) guard_changes_of_kernel(dispatch, plan);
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
    run.can_compare = false;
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
  stale_host::keep_dropped_contents(dispatch, run.plan);
  say_what_was_not_read(dispatch);
}

void program_writes(Dispatch& dispatch, HostRange written) {
  if (written.wraps()) return;
  dispatch.contents().forget(written);
  stale_host::forget(dispatch, written);
  if (pages::are_in_use()) dispatch.state.exact.forget_stale_on_gpu(written);
}

void program_writes(Dispatch& dispatch, DeviceRange written) {
  if (const Mapping* copy = dispatch.model.copy_holding(written.begin))
    program_writes(dispatch, HostRange{copy->on_host(written.begin), written.size});
}

void runtime_stopping(Dispatch& dispatch) {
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
