#include "interpose/session.h"

#include <utility>

#include "reporters/trace.h"

namespace mapsan {

Session::Session(Runtime& runtime, const Options& options, Symbols& symbols)
    : runtime_(runtime),
      options_(options),
      symbols_(symbols),
      publisher_(options, symbols),
      shadow_(runtime.environment()),
      program_(symbols) {}

template <typename Work>
void Session::judge(const Work& work) {
  Verdict verdict;
  {
    const std::scoped_lock held(mutex_);
    work(Context{shadow_, allocations_, program_, host_device_}, verdict);
  }
  publisher_.publish(verdict);
}

void Session::count(Tally::Of what) {
  host_device_ = runtime_.host_device();
  std::atomic<Counter*>& slot = tallies_.at(static_cast<std::size_t>(what));
  Counter* counter = slot;
  if (!counter) {
    counter = publisher_.tally(
        {what, runtime_.name(), runtime_.offloads() ? runtime_.device_kind() : "no device"});
    slot = counter;
    if (options_.level != Level::map && what == Tally::Of::constructs) {
      unchecked(
          {"the rules of levels data and access", "this version has those of level map only"});
    }
  }
  counter->fetch_add(1, std::memory_order_relaxed);
}

void Session::trace(const Plan& plan) {
  if (!options_.trace) return;
  publisher_.trace(format_trace(plan, publisher_.where(plan.construct.site), *options_.trace));
}

bool Session::begin(Plan& plan) {
  count(Tally::Of::constructs);
  const bool on_device = runtime_.runs_on_device(plan.construct.device);
  const bool fell_back = !on_device && !runtime_.offloads();
  judge([&](const Context& context, Verdict& verdict) {
    if (fell_back) check_fallback(plan.construct, verdict);
    if (!on_device) return;
    shadow_.apply(plan);
    trace(plan);
    check_plan(context, plan, verdict);
  });
  return on_device;
}

void Session::finish(Plan& plan, std::span<void* const> bases) {
  Probes probes;
  const auto settle = [&](const Context& context, Verdict& verdict) {
    if (shadow_.environment().unified_shared_memory) {
      check_returned_addresses(plan, bases, verdict);
      check_close_copies(context, plan, probes, verdict);
    }
    shadow_.settle(plan, probes);
  };
  judge([&](const Context& context, Verdict& verdict) {
    if (plan.construct.kind == ConstructKind::kernel) {
      shadow_.leave_kernel(plan);
      trace(plan);
      check_plan(context, plan, verdict);
    }
    probes = Shadow::probes(plan);
    if (probes.empty()) settle(context, verdict);
  });
  if (probes.empty()) return;
  for (Probe& probe : probes) {
    probe.answer = runtime_.device_address(plan.construct.device, probe.host);
  }
  judge(settle);
}

void Session::begin(const ApiCall& call) {
  count(Tally::Of::api_calls);
  judge([&](const Context&, Verdict&) {
    if (is_device(call.target.device) && shadow_.traits().queries_load_globals) {
      shadow_.load_globals(call.target.device);
    }
    // Before the call, since another thread may be given the same address before it returns.
    if (call.routine == Routine::free) allocations_.release(DeviceAddress(call.target.address));
  });
}

void Session::finish(const ApiCall& call) {
  if (options_.trace == "") publisher_.trace(format_trace(call, publisher_.where(call.site)));
  judge([&](const Context& context, Verdict& verdict) {
    check_result(context, call, verdict);
    const Operand& target = call.target;
    if (call.routine == Routine::allocate && call.result != 0) {
      allocations_.add(
          {{DeviceAddress(call.result), target.size}, target.device, call.kind, call.site});
    } else if (call.routine == Routine::associate && call.result == 0) {
      shadow_.associate(target.device, {HostAddress(target.address), target.size},
                        DeviceAddress(call.source.address) + call.source.offset, call.site);
    } else if (call.routine == Routine::disassociate && call.result == 0) {
      shadow_.disassociate(target.device, HostAddress(target.address));
    }
  });
}

void Session::runtime_stopped() {
  judge([&](const Context& context, Verdict& verdict) {
    check_leaks(context, inherited_, verdict);
    shadow_.reset(runtime_.environment());
    allocations_ = {};
    inherited_ = {};
  });
}

void Session::unchecked(Unchecked gap) {
  Verdict verdict{.unchecked = {std::move(gap)}};
  publisher_.publish(verdict);
}

int Session::end() {
  judge(
      [&](const Context& context, Verdict& verdict) { check_leaks(context, inherited_, verdict); });
  return publisher_.finish();
}

void Session::before_fork() {
  mutex_.lock();
  publisher_.lock();
  symbols_.lock();
}

void Session::after_fork(bool in_child) {
  if (in_child) {
    inherited_ = {shadow_.next_serial(), allocations_.next_serial()};
    publisher_.forget_parent();
    for (std::atomic<Counter*>& slot : tallies_) slot = nullptr;
  }
  symbols_.unlock();
  publisher_.unlock();
  mutex_.unlock();
}

}  // namespace mapsan
