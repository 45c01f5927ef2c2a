// A construct's way through the session.
#include <algorithm>
#include <utility>

#include "interpose/hook.h"
#include "interpose/session.h"
#include "reporters/trace.h"

namespace mapsan {
namespace {

// On an APU the runtime may choose to map nothing, which shows in no argument.
bool copies_nothing(const Plan& plan, const Probes& probes) {
  return std::ranges::any_of(probes, [&](const Probe& probe) {
    const Mapping& mapping = *probe.mapping;
    return !probe.answer && !mapping.removed && mapping.certain() && mapping.stamp == probe.stamp &&
           mapping.origin == Origin::clause && mapping.site == plan.construct.site &&
           !mapping.device;
  });
}

}  // namespace

void Session::trace(const Plan& plan) {
  if (!options_.trace) return;
  publisher_.trace(format_trace(plan, publisher_.where(plan.construct.site), *options_.trace));
}

bool Session::begin(Visit& visit) {
  Plan& plan = visit.plan;
  count(Tally::Of::constructs);
  if (plan.construct.lacks_code || !runtime_.runs_on_device(plan.construct.device)) {
    count(Tally::Of::on_host);
    const bool offloads = runtime_.offloads() && !plan.construct.lacks_code;
    judge([&](const Context& context, Verdict& verdict) {
      return offloads ? check_device_number(context, plan.construct, verdict)
                      : check_fallback(plan.construct, verdict);
    });
    return false;
  }
  meet_device(plan.construct.device);
  bool within_budget = true;
  judge(
      [&](const Context& context, Verdict& verdict) {
        ++changes_begun_;
        visit.disturbances = repeats_.disturbances();
        // While the mappings that they concern are still there.
        contents_.report_accesses(verdict);
        model_.shadow.apply(plan);
        lifetimes_.follow(plan);
        trace(plan);
        check_plan(context, plan, verdict);
        visit.storage_died = verdict.has("pending-transfer");
        if (const std::uint64_t repeats = Repeats::take_count(plan.construct.site))
          contents_.budget().pass_over(plan.construct.site, repeats);
        within_budget = contents_.begin(plan, visit.contents, verdict);
        if (options_.timeline) timeline_.record(plan);
        visit.arguments_due = plan.construct.kind == ConstructKind::kernel && !plan.fatal() &&
                              has_pointer_arguments(plan);
        visit.runs_here = !facts_.devices.driver_of(plan.construct.device);
        // The CPU device's plugin reads the kernel's code when it starts.
        if (!facts_.devices.cpu() || !visit.runs_here) check_arguments(visit, context, verdict);
        if (!visit.runs_here) visit.suspicions = verdict.findings;
      },
      &visit);
  if (!within_budget) count(Tally::Of::past_budget);
  visit.outer = std::exchange(current_visit, &visit);
  return true;
}

void Session::check_arguments(Visit& visit, const Context& context, Verdict& verdict) {
  if (std::exchange(visit.arguments_due, false))
    check_kernel_arguments(context, visit.plan, verdict);
}

std::optional<KernelObserver::Launch> Session::launch() {
  const Visit* visit = inside_hook ? current_visit : nullptr;
  if (!visit || visit->plan.construct.kind != ConstructKind::kernel || visit->kernel_over)
    return {};
  const Construct& construct = visit->plan.construct;
  const auto passed =
      std::ranges::count_if(construct.items, [](const Item& item) { return item.parameter; });
  return Launch{construct.leading_parameters + static_cast<std::size_t>(passed), construct.device,
                visit->contents.due, visit->repeated};
}

void Session::kernel_starts(const void* code) {
  Visit& visit = *current_visit;
  if (visit.arguments_due || visit.contents.due) {
    const HookScope scope;
    Probes probes;
    if (visit.contents.due) {
      judge(
          [&](const Context& /*context*/, Verdict& /*verdict*/) {
            probes = model_.shadow.probes(visit.plan);
            if (options_.level == Level::access)
              model_.shadow.probe_globals(visit.plan.construct.device, probes);
          },
          &visit);
      ask_runtime(visit.plan.construct.device, probes);
    }
    judge(
        [&](const Context& context, Verdict& verdict) {
          model_.shadow.locate(visit.plan, probes);
          facts_.kernel = code;
          check_arguments(visit, context, verdict);
          facts_.kernel = nullptr;
          contents_.kernel_starts(context, visit.plan, code, visit.contents, verdict);
          if (!visit.runs_here)
            std::ranges::copy(verdict.findings, std::back_inserter(visit.suspicions));
        },
        &visit);
  }
  // The kernel is the program's code, and may run the program's tasks while it waits for its own.
  inside_hook = !visit.runs_here;
}

void Session::kernel_ends() {
  inside_hook = true;
  if (current_visit->repeated) return;
  const HookScope scope;
  judge([&](const Context& context,
            Verdict& verdict) { leave_kernel(*current_visit, true, context, verdict); },
        current_visit);
}

void Session::leave_kernel(Visit& visit, bool before_copies, const Context& context,
                           Verdict& verdict) {
  visit.kernel_over = true;
  contents_.kernel_ends(visit.plan, visit.contents, verdict);
  model_.shadow.leave_kernel(visit.plan);
  trace(visit.plan);
  if (!visit.storage_died) check_plan(context, visit.plan, verdict);
  contents_.kernel_left(visit.plan, visit.contents, before_copies, verdict);
  if (options_.timeline) timeline_.record(visit.plan);
}

void Session::ask_runtime(int device, Probes& probes) {
  for (Probe& probe : probes) probe.answer = runtime_.device_address(device, probe.host);
}

void Session::finish(Visit& visit, std::span<void* const> bases) {
  Plan& plan = visit.plan;
  current_visit = visit.outer;
  if (visit.repeated && Repeats::finish()) return;
  Probes probes;
  const auto settle = [&](const Context& context, Verdict& verdict) {
    if (context.unified()) {
      check_returned_addresses(plan, bases, verdict);
      check_close_copies(context, plan, probes, verdict);
    }
    if (!context.unified() && copies_nothing(plan, probes)) {
      model_.shadow.require_unified_shared_memory();
      verdict.unchecked.push_back(
          {"counts and copies", "the runtime maps nothing here, as on a zero-copy APU"});
    }
    model_.shadow.locate(plan, probes);
    const Plugin* driver = facts_.devices.driver_of(plan.construct.device);
    // The copies of a nowait construct may still be to come.
    if (driver && driver->sees_driver() && !plan.construct.task && !plan.fatal()) {
      for (Mapping* mapping : disputed_mappings(plan, visit.driver_events, verdict))
        mapping->uncertain = true;
    }
    contents_.finish(plan, visit.contents, verdict);
    model_.retire_copies(plan);
    if (plan.construct.kind == ConstructKind::kernel) consider_lease(visit, verdict);
    model_.shadow.settle(plan, probes);
    ++changes_finished_;
  };
  judge(
      [&](const Context& context, Verdict& verdict) {
        check_arguments(visit, context, verdict);
        if (plan.construct.kind == ConstructKind::kernel && !visit.kernel_over)
          leave_kernel(visit, visit.repeated, context, verdict);
        probes = model_.shadow.probes(plan);
        if (probes.empty()) settle(context, verdict);
      },
      &visit);
  if (probes.empty()) return;
  ask_runtime(plan.construct.device, probes);
  judge(settle, &visit);
}

}  // namespace mapsan
