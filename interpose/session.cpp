// The life of a session: its start, its plugin, its end, and fork.
#include "interpose/session.h"

#include <fmt/core.h>

#include <utility>

#include "interpose/heap/tracking.h"
#include "interpose/hook.h"
#include "interpose/process.h"
#include "interpose/signals.h"

namespace mapsan {

Session::Session(Runtime& runtime, const Options& options, Symbols& symbols)
    : runtime_(runtime),
      options_(options),
      symbols_(symbols),
      publisher_(options, symbols),
      naming_(symbols),
      sees_heap_(heap::start_tracking()),
      model_(runtime.environment()),
      facts_(symbols, model_),
      lifetimes_(model_, facts_),
      contents_(options, model_, facts_) {
  facts_.stacks.add_own();
  if (options.unified_memory) model_.shadow.require_unified_shared_memory();
  if (options.level == Level::access) runtime.switch_off_pool();
}

void Session::meet_thread() {
  if (facts_.stacks.add_own()) call_at_thread_exit();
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
  judge([&](const Context& context, Verdict& verdict) {
    if (!sees_heap_) {
      verdict.unchecked.push_back(
          {"section-out-of-bounds, freed-while-mapped, stale-mapping, pending-transfer and "
           "unmapped-pointer on heap blocks",
           "the program's allocator comes before mapsan's hooks, so its blocks cannot be seen"});
    }
    if (facts_.plugin || model_.host_device == 0 || context.simulated()) return;
    verdict.unchecked.push_back(
        {"wrong-accessibility, use-after-free, and device memory that OpenMP did not allocate",
         "mapsan has no plugin for this kind of device"});
    if (options_.level == Level::access) {
      verdict.unchecked.push_back(
          {"the rules of level access", "mapsan has no plugin for this kind of device"});
    }
  });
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
  contents_.use(
      [this, plugin](int device, DeviceAddress address, std::span<std::byte> into) {
        return plugin ? plugin->read(address, into) : runtime_.read(device, address, into);
      },
      traps);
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

void Session::lose_sight_of_contents(const char* what, const char* why) {
  judge([&](const Context& /*context*/, Verdict& verdict) {
    contents_.use({}, nullptr);
    verdict.unchecked.push_back(
        {fmt::format("{}, and levels data and access from then on", what), why});
  });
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
  naming_.mutex.lock();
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
  naming_.mutex.unlock();
}

}  // namespace mapsan
