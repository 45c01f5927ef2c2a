// The session's devices: their plugins, and what their drivers do.
#include <algorithm>
#include <array>

#include "interpose/heap/tracking.h"
#include "interpose/hook.h"
#include "interpose/next.h"
#include "interpose/process.h"
#include "interpose/session.h"
#include "interpose/signals.h"

namespace mapsan {
namespace {

using Kind = DriverEvent::Kind;

struct Driver {
  std::string_view plugin;
  std::string_view library;
};
constexpr std::array kDrivers = {Driver{"cuda", "libcuda.so"},
                                 Driver{"hsa", "libhsa-runtime64.so"}};

// CUPTI's callbacks, and the layers under HSA, run within the plugins' calls of a driver.
void ignore_heap_of_drivers() {
  constexpr std::array kParts = {"libcuda.so", "libcupti.so", "libnvidia-", "libhsa", "libdrm"};
  for (const LoadedModule& module : loaded_modules()) {
    const auto is_it = [&](const char* part) { return module.soname().starts_with(part); };
    if (std::ranges::any_of(kParts, is_it)) heap::ignore_calls_from(module.range());
  }
}

}  // namespace

// Outside the lock: a plugin may load libraries, and tells the session what it cannot do.
void Session::start_plugin(Plugin& plugin) {
  if (options_.level == Level::access) {
    // The host has one set of watchpoints, which the first plugin gets.
    Traps* traps = plugin.start_traps(traps_ ? nullptr : claim_signal, options_.exhaustive);
    if (!traps && !traps_)
      unchecked({"the rules of level access that need traps", "they need x86-64"});
    // A wrong result often ends in a failed assertion, before which the read must be reported.
    if (traps && !traps_)
      claim_signal(SIGABRT, [](const siginfo_t&, ucontext_t&, bool) { return false; });
    if (!traps_) traps_ = traps;
  }
  plugin.attach(*this);
}

void Session::use_plugin(Plugin* cpu) {
  if (cpu) start_plugin(*cpu);
  const std::scoped_lock held(mutex_);
  if (cpu) {
    facts_.devices.use_cpu(*cpu);
    cpu->forget_code();
  }
  contents_.use(
      [this](int device, DeviceAddress address, std::span<std::byte> into) {
        Plugin* plugin = facts_.devices.plugin_of(device);
        return plugin ? plugin->read(address, into) : runtime_.read(device, address, into);
      },
      traps_);
}

bool Session::find_driver(int device) {
  void* (*allocate)(std::size_t, int) = nullptr;
  void (*release)(void*, int) = nullptr;
  bool found = false;
  for (const Driver& driver : kDrivers) {
    if (found || !find_library(driver.library)) continue;
    ignore_heap_of_drivers();
    Plugin* plugin = load_plugin(driver.plugin);
    if (!plugin || !bind(allocate, runtime_.library(), "omp_target_alloc") ||
        !bind(release, runtime_.library(), "omp_target_free"))
      continue;
    void* block = allocate(1, device);
    {
      const std::scoped_lock held(mutex_);
      const std::optional<int> ordinal = block ? plugin->adopt(DeviceAddress(block)) : std::nullopt;
      if (ordinal) facts_.devices.use_driver(device, *plugin, *ordinal);
      found = ordinal.has_value();
    }
    release(block, device);
    if (!found) continue;
    start_plugin(*plugin);
    // The plugin may have loaded CUPTI.
    ignore_heap_of_drivers();
  }
  return found;
}

void Session::meet_device(int device) {
  if (device < 0 || std::cmp_greater_equal(device, met_devices_.size()) || met_devices_.at(device))
    return;
  const std::scoped_lock meeting(meeting_);
  if (met_devices_.at(device) || !runtime_.runs_on_device(device)) return;
  const bool only_host_code = runtime_.environment().simulated || runtime_.device_kind() == "cpu";
  if (!only_host_code && find_driver(device)) {
    use_plugin(nullptr);
    if (options_.level == Level::access) {
      unchecked(
          {"stale-device-read, reads outside a section or of unset memory, and the instruction at "
           "fault",
           "on a GPU level access has only canaries, poison, and watchpoints on the host"});
    }
  } else if (!only_host_code && runtime_.device_kind().find("cpu") == std::string::npos) {
    constexpr const char* kWhy = "mapsan has no plugin for this kind of device";
    unchecked(
        {"wrong-accessibility, use-after-free, and device memory that OpenMP did not allocate",
         kWhy});
    if (options_.level == Level::access) unchecked({"the rules of level access", kWhy});
  }
  met_devices_.at(device) = true;
}

void Session::driver_unseen(const char* why) {
  unchecked({"the driver's own allocations, copies and launches, and kernels that die", why});
}

void Session::driver_did(const DriverEvent& event) {
  Visit* visit = inside_hook ? current_visit : nullptr;
  if (event.kind == Kind::synchronised) {
    foreign_kernels_ = false;
  } else if (event.kind == Kind::illegal_address) {
    if (visit && !foreign_kernels_) kernel_died(*visit);
  } else if (visit) {
    visit->driver_events.push_back(event);
  } else if (!inside_hook) {
    const HookScope scope;
    if (event.kind == Kind::launched) foreign_kernels_ = true;
    judge([&](const Context& /*context*/, Verdict& verdict) {
      program_called_driver(event, verdict);
    });
  }
}

void Session::kernel_died(Visit& visit) {
  auto& events = visit.driver_events;
  // The error stays with the context, and meets every later call.
  if (std::ranges::find(events, Kind::launched, &DriverEvent::kind) == events.end() ||
      visit.plan.construct.kind != ConstructKind::kernel || kernel_has_died_.exchange(true))
    return;
  const HookScope scope;
  judge([&](const Context& context, Verdict& verdict) {
    verdict.findings.push_back(kernel_fault(context, visit.plan, visit.suspicions));
  });
}

void Session::program_called_driver(const DriverEvent& event, Verdict& verdict) {
  contents_.driver_did(event, verdict);
  if (event.kind == Kind::allocated) model_.allocations.forget_freed(event.device);
  if (event.kind != Kind::frees) return;
  const Allocation* block = model_.allocations.holding(event.device.begin);
  if (block && !block->freed && block->range.begin == event.device.begin)
    model_.allocations.forget(event.device.begin);
  for (const int device : model_.shadow.devices()) {
    const Mapping* mapping = model_.shadow.table(device).copy_holding(event.device.begin);
    if (!mapping || !mapping->certain()) continue;
    std::vector<std::uintptr_t> calls(32);
    calls.resize(symbols_.backtrace(calls));
    // The runtime frees what is left at exit, and after nowait constructs, outside any hook.
    const auto is_runtime = [&](std::uintptr_t pc) { return facts_.is_offload_runtime(pc); };
    if (std::ranges::none_of(calls, is_runtime))
      verdict.add(freed_by_driver(*mapping, std::move(calls)));
  }
}

}  // namespace mapsan
