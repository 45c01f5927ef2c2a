// A construct's way through the model and the checks.
#include <algorithm>
#include <utility>

#include "engine/audit.h"
#include "engine/contents.h"
#include "engine/copies.h"
#include "engine/handlers.h"
#include "engine/lifetimes.h"
#include "engine/races.h"
#include "engine/support.h"

namespace mapsan {
namespace {

void record(EngineState& state, const Plan& plan) {
  if (state.options.trace || state.options.timeline) state.sink.record(plan);
}

bool is_exact(const Dispatch& dispatch, const ConstructRun& run) {
  return dispatch.state.exact.is_on() && run.runs_here && !run.plan.construct.lacks_device;
}

void check_arguments(Dispatch& dispatch, ConstructRun& run) {
  if (!std::exchange(run.arguments_unchecked, false)) return;
  if (dispatch.facts.kernel && !dispatch.state.code_reader) {
    Plugin* loaded = nullptr;
    dispatch.unlocked([&] { loaded = dispatch.state.plugins.cpu_plugin(); });
    dispatch.state.code_reader = loaded;
  }
  const bool sees_accesses = run.is_rebuilt && is_exact(dispatch, run);
  dispatch.check(
      [&] { check_kernel_arguments(dispatch.context, run.plan, sees_accesses, dispatch.results); });
}

PlanFaults check_steps(Dispatch& dispatch, const Plan& plan) {
  return dispatch.check([&] { return check_plan(dispatch.context, plan, dispatch.results); });
}

// The first use of a declare-target variable may be a copy back, which leaves nothing to compare afterwards.
void locate_fetched_variables(Dispatch& dispatch, const Plan& plan) {
  Probes probes;
  for (const Step& step : plan.steps) {
    if (step.copy == Copy::to_host && step.mapping && step.mapping->origin == Origin::global &&
        !step.mapping->device)
      probes.push_back({.host = step.mapping->host.begin});
  }
  ask_runtime(dispatch, plan.construct.device, probes);
  dispatch.model.shadow.locate(plan, probes);
}

// Asked before the first construct is judged. A kernel's own mappings are gone when it returns, so
// those could not show it afterwards.
void ask_about_zero_copy(EngineState& state, int device) {
  if (state.drivers.has_asked_about_zero_copy()) return;
  Dispatch::run(state, [&](Dispatch& dispatch) {
    bool in_place = false;
    if (!dispatch.context.unified())
      dispatch.unlocked([&] { in_place = state.runtime.maps_in_place(device); });
    // Another thread may have had the answer first.
    if (!in_place || dispatch.context.unified()) return;
    report_zero_copy(dispatch.results);
    state.model.shadow.require_unified_shared_memory();
    state.model.mapped_in_place.emplace();
  });
  state.drivers.note_asked_about_zero_copy();
}

// What the program does with a host address that it takes for a device address is not its mistake.
void follow_untranslated_arrays(Dispatch& dispatch, const Plan& plan) {
  if (plan.construct.kind == ConstructKind::kernel) return;
  for (Mapping* array : check_assumed_shape(dispatch.context, plan, dispatch.results)) {
    if (plan.construct.kind == ConstructKind::enter_data) {
      ++array->untranslated_regions;
      array->doubt.add(Doubt::Reason::faulty_construct);
      if (dispatch.state.contents.are_compared())
        contents::program_writes(dispatch, array->storage());
    } else if (array->untranslated_regions > 0) {
      --array->untranslated_regions;
    }
  }
}

// An allocator's directive maps one heap block.
void name_owner(EngineState& state, const Plan& plan) {
  const Construct& construct = plan.construct;
  if (construct.kind != ConstructKind::enter_data || construct.opens_region) return;
  const auto is_array = [](const Step& step) {
    return !step.on_pointer && !step.item->attach && !step.item->heads_struct &&
           (!step.item->member || step.item->pointee) && step.item->range.size > 0;
  };
  if (std::ranges::count_if(plan.steps, is_array) != 1) return;
  const Step& step = *std::ranges::find_if(plan.steps, is_array);
  const Name* name = step.item->name;
  if (step.action != Action::create || !is_variable(name) || name->fortran ||
      state.process.stacks.stack_holding(step.range.begin))
    return;
  if (const Name* owner = state.owners.of_item(*construct.site, *name)) step.mapping->name = owner;
}

void begin_on_host(EngineState& state, const Construct& construct) {
  state.tallies.count(Tally::Of::on_host);
  const bool offloads = state.runtime.offloads() && !construct.lacks_code;
  Dispatch::run(state, [&](Dispatch& dispatch) {
    // The runtime has shut down, and the missing wait has been reported.
    if (construct.is_nowait && state.tasks.waits_are_over()) return;
    return offloads ? check_device_number(dispatch.context, construct, dispatch.results)
                    : check_fallback(construct, dispatch.results);
  });
}

void begin_without_device(EngineState& state, const Construct& construct) {
  state.tallies.count(Tally::Of::on_host);
  Dispatch::run(state, [&](Dispatch& dispatch) {
    state.model.shadow.simulate();
    state.contents.stop_comparing();
    check_fallback(construct, dispatch.results);
  });
}

void leave_kernel(Dispatch& dispatch, ConstructRun& run, bool before_copies) {
  const bool compares = run.is_fingerprinted && dispatch.state.contents.are_compared();
  run.kernel_ended = true;
  dispatch.state.kernels.remove(run);
  note_unattached_pointers(dispatch.context, run.plan, run.host_pointers, dispatch.results);
  if (compares) contents::kernel_ends(dispatch, run);
  if (is_exact(dispatch, run)) dispatch.state.exact.kernel_ends(dispatch, run);
  const bool counts_copies = dispatch.state.options.transfers;
  if (counts_copies) copies::kernel_ends(dispatch, run);
  dispatch.model.shadow.leave_kernel(run.plan);
  audit::latest_steps(dispatch, run.plan);
  if (!run.storage_released) check_steps(dispatch, run.plan);
  if (counts_copies) copies::begin(dispatch, run, before_copies && !run.storage_released);
  if (compares) contents::kernel_left(dispatch, run, before_copies);
  if (is_exact(dispatch, run)) dispatch.state.exact.kernel_left(dispatch, run);
  record(dispatch.state, run.plan);
  if (counts_copies) run.copies_began = std::chrono::steady_clock::now();
}

// Once for each kernel that may run beside another construct. Reading code calls the dynamic loader, which
// needs the model to be unlocked.
void look_for_atomics(Dispatch& dispatch, const ConstructRun& run) {
  const Construct& construct = run.plan.construct;
  const void* kernel = run.code ? run.code : construct.host_code;
  if (!kernel || run.operation == 0 || dispatch.state.kernel_has_atomics.contains(construct.site))
    return;
  std::optional<KernelCode> code;
  dispatch.unlocked([&] {
    code = dispatch.state.plugins.cpu_plugin()->read_kernel(
        kernel, [](std::uintptr_t) { return Support::is_none; });
  });
  dispatch.state.kernel_has_atomics[construct.site] =
      code ? std::optional(code->has_atomics) : std::nullopt;
}

// Whether a rebuilt kernel calls only code whose reads are checked too.
bool checks_all_reads(Dispatch& dispatch, const ConstructRun& run) {
  const Construct& construct = run.plan.construct;
  if (!dispatch.state.kernel_checks_all_reads.contains(construct.site)) {
    const void* kernel = run.code ? run.code : construct.host_code;
    std::optional<KernelCode> code;
    dispatch.unlocked([&] {
      if (kernel)
        code = dispatch.state.plugins.cpu_plugin()->read_kernel(
            kernel, support_by_name(dispatch.state.symbols));
    });
    dispatch.state.kernel_checks_all_reads[construct.site] = code && !code->has_unchecked_reads;
  }
  return dispatch.state.kernel_checks_all_reads[construct.site];
}

// Holds the plan against what the runtime and the driver have really done.
void check_outcome(Dispatch& dispatch, const event::ConstructEnds& event, const Probes& probes) {
  const Plan& plan = event.run.plan;
  Shadow& shadow = dispatch.model.shadow;
  if (dispatch.context.unified()) {
    check_returned_addresses(plan, event.bases, dispatch.results);
    check_close_copies(dispatch.context, plan, probes, dispatch.results);
  } else if (check_zero_copy(plan, probes, dispatch.results)) {
    shadow.require_unified_shared_memory();
  }
  shadow.locate(plan, probes);
  // The copies of a nowait construct may still be to come.
  if (!event.run.driver_traced || plan.construct.is_nowait || plan.fatal()) return;
  for (Mapping* mapping : disputed_mappings(plan, event.run.driver_events, dispatch.results))
    mapping->doubt.add(Doubt::Reason::driver_disagrees);
}

}  // namespace

void ask_runtime(Dispatch& dispatch, int device, Probes& probes) {
  if (probes.empty()) return;
  dispatch.unlocked([&] {
    for (Probe& probe : probes)
      probe.answer = dispatch.state.runtime.device_address(device, probe.host);
  });
}

void handle(EngineState& state, const event::ConstructBegins& event) {
  ConstructRun& run = event.run;
  Plan& plan = run.plan;
  const Construct& construct = plan.construct;
  state.tallies.count(Tally::Of::constructs);
  run.on_device = !construct.lacks_code && state.runtime.runs_on_device(construct.device);
  if (!run.on_device) return begin_on_host(state, construct);
  if (construct.lacks_device) {
    begin_without_device(state, construct);
  } else {
    meet_device(state, construct.device);
    ask_about_zero_copy(state, construct.device);
  }
  Dispatch::run(state, [&](Dispatch& dispatch) {
    races::take_turn(dispatch, run);
    audit::before_construct(dispatch, plan);
    state.audit.change_begins();
    state.lifetimes.notice_returned_locals(construct.site);
    run.first_new_mapping = state.model.shadow.next_serial();
    run.is_rebuilt = state.exact.is_rebuilt(*construct.site);
    state.model.shadow.apply(plan);
    state.model.note_mapped_in_place(plan);
    state.model.note_descriptors(plan);
    audit::latest_steps(dispatch, plan);
    state.lifetimes.follow(plan);
    name_owner(state, plan);
    const Plugin* driver = state.devices.driver_of(construct.device);
    run.runs_here = !driver;
    run.driver_traced = driver && driver->sees_driver();
    races::construct_begins(dispatch, run);
    const PlanFaults faults = run.storage_released ? PlanFaults() : check_steps(dispatch, plan);
    follow_untranslated_arrays(dispatch, plan);
    // On a GPU, a nowait construct's call may return before its copies are made.
    if (state.options.transfers) {
      copies::begin(dispatch, run,
                    !run.storage_released && faults.out_of_bounds.empty() &&
                        (run.runs_here || !construct.is_nowait));
    }
    for (const Step& step : plan.steps) {
      if (step.copy == Copy::to_device) step.mapping->lacks_host_pointers = false;
    }
    run.is_fingerprinted = state.contents.are_compared() && !is_exact(dispatch, run);
    if (run.is_fingerprinted) contents::construct_begins(dispatch, run, faults);
    if (is_exact(dispatch, run)) {
      locate_fetched_variables(dispatch, plan);
      state.exact.construct_begins(dispatch, run, faults);
    }
    record(state, plan);
    // Without a device, libgomp calls the kernel at once.
    if (construct.host_code && dispatch.context.simulated()) {
      state.kernels.add(run);
      dispatch.facts.kernel = construct.host_code;
    }
    run.arguments_unchecked =
        construct.kind == ConstructKind::kernel && !plan.fatal() && has_pointer_arguments(plan);
    // The CPU device's plugin can read the kernel's code once it starts.
    if (!state.devices.is_in_process(construct.device)) check_arguments(dispatch, run);
    // A note here is about something that works on this device.
    if (driver) {
      std::ranges::copy_if(dispatch.results.findings, std::back_inserter(run.suspicions),
                           [](const Finding& each) { return each.severity != Severity::note; });
    }
  });
  if (state.options.level == Level::access && (!run.is_rebuilt || !run.runs_here))
    state.tallies.count_not_exact(run.is_rebuilt ? nullptr : construct.site);
  if (!run.copies.empty()) run.copies_began = std::chrono::steady_clock::now();
}

void handle(EngineState& state, const event::KernelStarts& event) {
  ConstructRun& run = event.run;
  if (run.runs_here) run.code = event.code;
  copies::end(state, run);
  const bool reads_copies = run.can_compare || state.options.transfers || state.exact.is_on();
  if (!run.arguments_unchecked && !reads_copies && !run.runs_here) return;
  Dispatch::run(state, [&](Dispatch& dispatch) {
    run.has_seen_uses =
        state.options.transfers && is_exact(dispatch, run) && checks_all_reads(dispatch, run);
    if (run.runs_here) state.kernels.add(run);
    Shadow& shadow = state.model.shadow;
    Probes probes;
    if (reads_copies) {
      const int device = run.plan.construct.device;
      probes = shadow.probes(run.plan);
      if (state.options.level == Level::access) shadow.probe_globals(device, probes);
      ask_runtime(dispatch, device, probes);
      shadow.locate(run.plan, probes);
    }
    dispatch.facts.kernel = event.code ? event.code : run.plan.construct.host_code;
    run.variables = event.variables;
    check_arguments(dispatch, run);
    if (run.is_fingerprinted && state.contents.are_compared())
      contents::kernel_starts(dispatch, run);
    if (is_exact(dispatch, run)) state.exact.kernel_starts(dispatch, run, probes);
    if (state.options.transfers) copies::kernel_starts(dispatch, run);
    if (!run.runs_here)
      std::ranges::copy(dispatch.results.findings, std::back_inserter(run.suspicions));
  });
}

void handle(EngineState& state, const event::KernelEnds& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) { leave_kernel(dispatch, event.run, true); });
}

void handle(EngineState& state, const event::ConstructEnds& event) {
  ConstructRun& run = event.run;
  Plan& plan = run.plan;
  assert(run.on_device);
  // The time of a kernel that was not seen to start cannot be told from that of its copies.
  if (plan.construct.kind != ConstructKind::kernel || run.kernel_ended) copies::end(state, run);
  Dispatch::run(state, [&](Dispatch& dispatch) {
    look_for_atomics(dispatch, run);
    check_arguments(dispatch, run);
    if (plan.construct.kind == ConstructKind::kernel && !run.kernel_ended)
      leave_kernel(dispatch, run, false);
    audit::after_construct(dispatch, plan);
    Probes probes = state.model.shadow.probes(plan);
    ask_runtime(dispatch, plan.construct.device, probes);
    check_outcome(dispatch, event, probes);
    if (run.is_fingerprinted && state.contents.are_compared())
      contents::construct_ends(dispatch, run);
    if (is_exact(dispatch, run)) state.exact.construct_ends(dispatch, run);
    if (!run.fetched.empty()) copies::construct_ends(dispatch, run);
    races::construct_ends(dispatch, run);
    state.model.retire_copies(plan);
    state.model.shadow.settle(plan, probes);
    state.audit.change_ends();
    run.held.clear();
  });
  state.tallies.count_stale_arrays();
}

}  // namespace mapsan
