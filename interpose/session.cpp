// The life of a session: its start, its end, and fork.
#include "interpose/session.h"

#include <fmt/core.h>

#include <utility>

#include "interpose/heap/tracking.h"
#include "interpose/hook.h"
#include "interpose/process.h"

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
      contents_(options, model_, facts_, facts_.devices),
      timeline_(publisher_) {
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
    counter = publisher_.tally({what, runtime_.name(),
                                runtime_.offloads() ? runtime_.device_kind() : "no device",
                                runtime_.environment().simulated ? Level::map : options_.level});
    slot = counter;
    if (!sees_heap_ && !said_unchecked_.exchange(true)) {
      unchecked(
          {"section-out-of-bounds, freed-while-mapped, stale-mapping, pending-transfer and "
           "unmapped-pointer on heap blocks",
           "the program's allocator comes before mapsan's hooks, so its blocks cannot be seen"});
    }
  }
  counter->fetch_add(1, std::memory_order_relaxed);
}

void Session::report_accesses() {
  if (!contents_.has_accesses()) return;
  judge([&](const Context& /*context*/, Verdict& verdict) { contents_.report_accesses(verdict); });
}

void Session::add_global(const Global& global) {
  const std::scoped_lock held(mutex_);
  make_way(nullptr);
  model_.shadow.add_global(global);
  contents_.note_global(global.range);
}

void Session::runtime_stopping() {
  judge([&](const Context& /*context*/, Verdict& verdict) {
    contents_.at_exit(inherited_.mappings, verdict);
  });
}

void Session::runtime_stopped() {
  judge([&](const Context& context, Verdict& verdict) {
    lifetimes_.report_deferred(verdict);
    check_leaks(context, inherited_, verdict);
    model_.shadow.reset(runtime_.environment());
    model_.allocations = {};
    inherited_ = {};
  });
  for (std::atomic<bool>& met : met_devices_) met = false;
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
    // libgomp ends the program in the middle of a construct that it cannot carry out.
    if (!current_visit) check_leaks(context, inherited_, verdict);
  });
  return publisher_.finish();
}

void Session::before_fork() {
  naming_.mutex.lock();
  mutex_.lock();
  make_way(nullptr);
  publisher_.lock();
  symbols_.lock();
  // Other fork handlers may free memory while these are held.
  inside_hook = true;
}

void Session::after_fork(bool in_child) {
  if (in_child) {
    inherited_ = {model_.shadow.next_serial(), model_.allocations.next_serial()};
    publisher_.forget_parent();
    timeline_.forget();
    for (std::atomic<Counter*>& slot : tallies_) slot = nullptr;
  }
  inside_hook = false;
  symbols_.unlock();
  publisher_.unlock();
  mutex_.unlock();
  naming_.mutex.unlock();
}

}  // namespace mapsan
