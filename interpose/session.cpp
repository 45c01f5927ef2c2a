#include "interpose/session.h"

#include <algorithm>
#include <utility>

#include "interpose/heap/tracking.h"
#include "interpose/hook.h"
#include "interpose/process.h"
#include "interpose/signals.h"
#include "reporters/trace.h"

namespace mapsan {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local Visit* current_visit = nullptr;

bool changes_tables(const ApiCall& call) {
  return call.routine == Routine::associate || call.routine == Routine::disassociate;
}

}  // namespace

Session::Session(Runtime& runtime, const Options& options, Symbols& symbols)
    : runtime_(runtime),
      options_(options),
      symbols_(symbols),
      publisher_(options, symbols),
      sees_heap_(heap::start_tracking()),
      model_(runtime.environment()),
      facts_(symbols, model_),
      lifetimes_(model_, facts_),
      contents_(options, model_, facts_) {
  facts_.stacks.add_own();
  if (options.level == Level::access) runtime.switch_off_pool();
}

template <typename Work>
void Session::judge(const Work& work) {
  Verdict verdict;
  {
    const std::scoped_lock held(mutex_);
    if (facts_.stacks.add_own()) call_at_thread_exit();
    model_.host_device = host_device_.load(std::memory_order_relaxed);
    work(Context{model_, model_.shadow, facts_}, verdict);
  }
  publisher_.publish(verdict);
}

void Session::count(Tally::Of what) {
  host_device_.store(runtime_.host_device(), std::memory_order_relaxed);
  std::atomic<Counter*>& slot = tallies_.at(static_cast<std::size_t>(what));
  Counter* counter = slot;
  if (!counter) {
    counter = publisher_.tally(
        {what, runtime_.name(), runtime_.offloads() ? runtime_.device_kind() : "no device"});
    slot = counter;
    if (!said_unchecked_.exchange(true)) say_what_is_unchecked();
  }
  counter->fetch_add(1, std::memory_order_relaxed);
}

void Session::say_what_is_unchecked() {
  judge([&](const Context& /*context*/, Verdict& verdict) {
    if (!sees_heap_) {
      verdict.unchecked.push_back(
          {"section-out-of-bounds, freed-while-mapped, stale-mapping, pending-transfer and "
           "unmapped-pointer on heap blocks",
           "the program's allocator comes before mapsan's hooks, so its blocks cannot be seen"});
    }
    if (!facts_.plugin && model_.host_device > 0) {
      verdict.unchecked.push_back(
          {"wrong-accessibility, use-after-free, and device memory that OpenMP did not allocate",
           "mapsan has no plugin for this kind of device"});
    }
    if (!facts_.plugin && model_.host_device > 0 && options_.level != Level::map) {
      verdict.unchecked.push_back(
          {"the rules of levels data and access", "mapsan has no plugin for this kind of device"});
    }
  });
}

void Session::trace(const Plan& plan) {
  if (!options_.trace) return;
  publisher_.trace(format_trace(plan, publisher_.where(plan.construct.site), *options_.trace));
}

bool Session::begin(Visit& visit) {
  Plan& plan = visit.plan;
  count(Tally::Of::constructs);
  if (!runtime_.runs_on_device(plan.construct.device)) {
    const bool offloads = runtime_.offloads();
    judge([&](const Context& context, Verdict& verdict) {
      return offloads ? check_device_number(context, plan.construct, verdict)
                      : check_fallback(plan.construct, verdict);
    });
    return false;
  }
  bool within_budget = true;
  judge([&](const Context& context, Verdict& verdict) {
    ++changes_begun_;
    model_.shadow.apply(plan);
    lifetimes_.follow(plan);
    trace(plan);
    check_plan(context, plan, verdict);
    within_budget = contents_.begin(plan, visit.contents, verdict);
    visit.arguments_due = plan.construct.kind == ConstructKind::kernel && !plan.fatal() &&
                          has_pointer_arguments(plan);
    // A plugin may be able to read the kernel's code when it starts.
    if (!facts_.plugin) check_arguments(visit, context, verdict);
  });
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
  return Launch{construct.leading_parameters + static_cast<std::size_t>(passed), construct.device};
}

void Session::kernel_starts(const void* code) {
  Visit& visit = *current_visit;
  if (visit.arguments_due || visit.contents.due) {
    const HookScope scope;
    Probes probes;
    if (visit.contents.due) {
      judge([&](const Context& /*context*/, Verdict& /*verdict*/) {
        probes = Shadow::probes(visit.plan);
        if (options_.level == Level::access)
          model_.shadow.probe_globals(visit.plan.construct.device, probes);
      });
      ask_runtime(visit.plan.construct.device, probes);
    }
    judge([&](const Context& context, Verdict& verdict) {
      model_.shadow.locate(visit.plan, probes);
      facts_.kernel = code;
      check_arguments(visit, context, verdict);
      facts_.kernel = nullptr;
      contents_.kernel_starts(context, visit.plan, code, visit.contents, verdict);
    });
  }
  // The kernel is the program's code, and may run the program's tasks while it waits for its own.
  inside_hook = false;
}

void Session::kernel_ends() {
  inside_hook = true;
  const HookScope scope;
  judge([&](const Context& context, Verdict& verdict) {
    leave_kernel(*current_visit, true, context, verdict);
  });
}

void Session::leave_kernel(Visit& visit, bool before_copies, const Context& context,
                           Verdict& verdict) {
  visit.kernel_over = true;
  contents_.kernel_ends(visit.plan, visit.contents, verdict);
  model_.shadow.leave_kernel(visit.plan);
  trace(visit.plan);
  check_plan(context, visit.plan, verdict);
  contents_.kernel_left(visit.plan, visit.contents, before_copies, verdict);
}

void Session::ask_runtime(int device, Probes& probes) {
  for (Probe& probe : probes) probe.answer = runtime_.device_address(device, probe.host);
}

void Session::finish(Visit& visit, std::span<void* const> bases) {
  Plan& plan = visit.plan;
  current_visit = visit.outer;
  Probes probes;
  const auto settle = [&](const Context& context, Verdict& verdict) {
    if (context.unified()) {
      check_returned_addresses(plan, bases, verdict);
      check_close_copies(context, plan, probes, verdict);
    }
    model_.shadow.locate(plan, probes);
    contents_.finish(plan, visit.contents, verdict);
    model_.retire_copies(plan);
    model_.shadow.settle(plan, probes);
    ++changes_finished_;
  };
  judge([&](const Context& context, Verdict& verdict) {
    check_arguments(visit, context, verdict);
    if (plan.construct.kind == ConstructKind::kernel && !visit.kernel_over)
      leave_kernel(visit, false, context, verdict);
    probes = Shadow::probes(plan);
    if (probes.empty()) settle(context, verdict);
  });
  if (probes.empty()) return;
  ask_runtime(plan.construct.device, probes);
  judge(settle);
}

std::uint64_t Session::begin(const ApiCall& call) {
  count(Tally::Of::api_calls);
  std::uint64_t ticket = 0;
  judge([&](const Context& context, Verdict& verdict) {
    ticket = changes_finished_;
    if (changes_tables(call)) ++changes_begun_;
    check_call(context, call, verdict);
    if (call.routine == Routine::free) {
      // Blocks that the host can use can be mapped.
      const Memory block = context.memory_at(call.target.address);
      if (block.known() && !block.on_device() && verdict.findings.empty()) {
        lifetimes_.released({block.range, call.name, {call.site->pc}}, false, unfinished_tasks_ > 0,
                            verdict);
      }
    }
    model_.apply_call(call);
  });
  return ticket;
}

void Session::finish(const ApiCall& call, std::uint64_t ticket) {
  if (options_.trace == "") publisher_.trace(format_trace(call, publisher_.where(call.site)));
  judge([&](const Context& context, Verdict& verdict) {
    check_query_of_padding(context, call, verdict);
    check_answer(context, call, changes_begun_ == ticket, verdict);
    if (context.unified()) check_allocation_is_separate(context, call, verdict);
    model_.apply_result(call);
    if (changes_tables(call)) ++changes_finished_;
    if (call.routine == Routine::associate && call.result == 0) {
      lifetimes_.follow_association(call.target.device, HostAddress(call.target.address));
    }
    // The CPU device's blocks come from malloc, so the program could give one to free.
    if (call.routine == Routine::allocate && call.result != 0 && sees_heap_) {
      heap::blocks.watch(HostAddress(call.result));
    }
  });
}

void Session::storage_released(Death death, bool survives) {
  judge([&](const Context& context, Verdict& verdict) {
    const Allocation* block = model_.allocations.holding(DeviceAddress(death.range.begin.value()));
    const bool allocated = block && !block->freed;
    // Enough calls to get out of a container's destructor; most deaths are not worth even that.
    constexpr int kTracedAfterTask = 64;
    const bool soon_after_task =
        heap::announcements_left > 0 &&
        heap::announcements_left-- > DeathLog::kRemembered - kTracedAfterTask;
    if (allocated || soon_after_task || !model_.mappings_of(death.range).empty()) {
      death.calls.resize(16);
      death.calls.resize(symbols_.backtrace(death.calls));
    }
    contents_.storage_released(death, verdict);
    check_host_free(context, death, verdict);
    if (allocated) model_.allocations.forget(block->range.begin);
    lifetimes_.released(death, survives, unfinished_tasks_ > 0, verdict);
  });
}

Task Session::task_created(HostAddress caller_stack) {
  Task task;
  task.frames.resize(4);
  task.frames.resize(symbols_.frames(caller_stack, {task.frames.data(), task.frames.size()}));
  judge([&](const Context& /*context*/, Verdict& /*verdict*/) {
    ++unfinished_tasks_;
    heap::announcements_left = DeathLog::kRemembered;
    task.deaths_before = model_.deaths.count();
  });
  return task;
}

void Session::task_finished() {
  judge([&](const Context& /*context*/, Verdict& verdict) {
    if (--unfinished_tasks_ > 0) return;
    heap::announcements_left = 0;
    lifetimes_.report_deferred(verdict);
  });
}

void Session::thread_exits() {
  const std::scoped_lock held(mutex_);
  const HostRange stack = facts_.stacks.remove_own();
  for (const auto& [mapping, device] : model_.mappings_of(stack)) {
    const std::optional<Frame> frame = mapping->lifetime ? mapping->lifetime->frame : std::nullopt;
    if (frame) Model::mark_dead(*mapping, {stack, "", {frame->return_address}}, mapping->counts);
  }
}

void Session::report_accesses() {
  if (!contents_.has_accesses()) return;
  judge([&](const Context& /*context*/, Verdict& verdict) { contents_.report_accesses(verdict); });
}

void Session::add_global(const Global& global) {
  const std::scoped_lock held(mutex_);
  model_.shadow.add_global(global);
  contents_.note_global(global.range);
}

void Session::runtime_stopping() {
  judge([&](const Context& /*context*/, Verdict& verdict) { contents_.at_exit(verdict); });
}

void Session::use_plugin(Plugin* plugin) {
  const bool wants_traps = plugin && options_.level == Level::access;
  Traps* traps = wants_traps ? plugin->start_traps(claim_signal, options_.exhaustive) : nullptr;
  // A wrong result often ends in a failed assertion, before which the read must be reported.
  if (traps) claim_signal(SIGABRT, [](const siginfo_t&, ucontext_t&, bool) { return false; });
  if (wants_traps && !traps) unchecked({"the rules of level access", "they need x86-64"});
  if (plugin) plugin->attach(*this);
  const std::scoped_lock held(mutex_);
  facts_.plugin = plugin;
  contents_.use(plugin, traps);
  if (plugin) plugin->forget_code();
}

void Session::runtime_stopped() {
  judge([&](const Context& context, Verdict& verdict) {
    lifetimes_.report_deferred(verdict);
    check_leaks(context, inherited_, verdict);
    model_.shadow.reset(runtime_.environment());
    model_.allocations = {};
    inherited_ = {};
  });
}

void Session::unchecked(Unchecked gap) {
  Verdict verdict{.unchecked = {std::move(gap)}};
  publisher_.publish(verdict);
}

int Session::end() {
  judge([&](const Context& context, Verdict& verdict) {
    contents_.report_accesses(verdict);
    lifetimes_.report_deferred(verdict);
    check_leaks(context, inherited_, verdict);
  });
  return publisher_.finish();
}

void Session::before_fork() {
  mutex_.lock();
  publisher_.lock();
  symbols_.lock();
  // Other fork handlers may free memory while these are held.
  inside_hook = true;
}

void Session::after_fork(bool in_child) {
  if (in_child) {
    inherited_ = {model_.shadow.next_serial(), model_.allocations.next_serial()};
    publisher_.forget_parent();
    for (std::atomic<Counter*>& slot : tallies_) slot = nullptr;
  }
  inside_hook = false;
  symbols_.unlock();
  publisher_.unlock();
  mutex_.unlock();
}

}  // namespace mapsan
