// The devices: their plugins, and what their drivers have seen.
#include "engine/drivers.h"

#include <algorithm>

#include "engine/contents.h"
#include "engine/handlers.h"

namespace mapsan {
namespace {

using Kind = DriverEvent::Kind;

void leave_unchecked(EngineState& state, const char* what, const char* why) {
  state.sink.publish({.unchecked = {{what, why}}});
}

// `add` puts the plugin among the devices, once it is ready.
template <typename Add>
void start_plugin(EngineState& state, Plugin& plugin, const Add& add) {
  rebuilt::Observer* observer = state.plugins.start(plugin);
  Dispatch::run(state, [&](Dispatch& /*dispatch*/) {
    add();
    if (observer && !state.exact.observer()) state.exact.start(*observer, state.model);
    if (!observer || &plugin != state.devices.cpu())
      state.contents.start_comparing(state.options.level);
  });
}

bool find_driver(EngineState& state, int device) {
  for (const Library driver : {Library::cuda_driver, Library::hsa_driver}) {
    Plugin* plugin = state.plugins.plugin_for(driver);
    const DeviceAddress block = plugin ? state.runtime.allocate_byte(device) : DeviceAddress();
    if (!block) continue;
    const std::optional<int> ordinal = plugin->adopt(block);
    state.runtime.free_byte(device, block);
    if (!ordinal) continue;
    start_plugin(state, *plugin,
                 [&, number = *ordinal] { state.devices.use_driver(device, *plugin, number); });
    return true;
  }
  return false;
}

void kernel_died(EngineState& state, const ConstructRun& run) {
  // The error stays with the context, and meets every later call.
  if (std::ranges::count(run.driver_events, Kind::launched, &DriverEvent::kind) == 0 ||
      run.plan.construct.kind != ConstructKind::kernel || !state.drivers.note_dead_kernel())
    return;
  Dispatch::run(state, [&](Dispatch& dispatch) {
    check_kernel_fault(dispatch.context, run.plan, run.suspicions, dispatch.results);
  });
}

void program_called_driver(Dispatch& dispatch, const DriverEvent& call) {
  dispatch.model.apply_driver_call(call);
  check_driver_call(dispatch.context, call, dispatch.results);
  if (!dispatch.state.contents.are_compared()) return;
  if (call.kind == Kind::copied_to_host)
    contents::program_writes(dispatch, HostRange{call.host, call.device.size});
  if (call.kind == Kind::copied_to_device || call.kind == Kind::wrote_device)
    contents::program_writes(dispatch, call.device);
}

}  // namespace

// Threads that meet a device at the same time each do all of this, so that none has to wait for
// another that is inside the driver.
void meet_device(EngineState& state, int device) {
  if (!state.drivers.is_new(device) || !state.runtime.runs_on_device(device)) return;
  assert(holds_no_lock());
  const std::string kind = state.runtime.device_kind();
  const bool only_host_code =
      state.runtime.environment().simulated || kind == "cpu" || kind == "virtual";
  const bool at_access = state.options.level == Level::access;
  if (!only_host_code && find_driver(state, device)) {
    if (at_access) {
      leave_unchecked(
          state,
          "stale-device-read, reads outside a section or of unset memory, and the instruction at "
          "fault",
          "on a GPU, level access sees only writes past a section, unset data that is copied back, "
          "and the host's reads");
    }
  } else if (!only_host_code && kind.find("cpu") == std::string::npos) {
    constexpr const char* kWhy = "mapsan has no plugin for this kind of device";
    leave_unchecked(
        state,
        "wrong-accessibility, use-after-free, and device memory that OpenMP did not allocate",
        kWhy);
    if (at_access) leave_unchecked(state, "the accesses of kernels", kWhy);
  }
  state.drivers.note_met(device);
}

void handle(EngineState& state, const event::DevicesAvailable& event) {
  if (!event.has_cpu_device) {
    return Dispatch::run(state, [&](Dispatch& /*dispatch*/) {
      if (rebuilt::Observer* observer = rebuilt::Observer::running();
          observer && !state.exact.observer())
        state.exact.start(*observer, state.model);
      state.contents.start_comparing(state.options.level);
    });
  }
  Plugin& cpu = *state.plugins.cpu_plugin();
  start_plugin(state, cpu, [&] {
    state.devices.use_cpu(cpu);
    cpu.forget_code();
  });
}

void handle(EngineState& state, const event::DriverCalled& event) {
  const DriverEvent& call = event.call;
  if (call.kind == Kind::synchronised) {
    state.drivers.foreign_kernels_finished();
  } else if (call.kind == Kind::illegal_address) {
    if (event.during && !state.drivers.foreign_kernels_may_run()) kernel_died(state, *event.during);
  } else if (event.during) {
    event.during->driver_events.push_back(call);
  } else {
    if (call.kind == Kind::launched) state.drivers.foreign_kernel_launched();
    Dispatch::run(state, [&](Dispatch& dispatch) { program_called_driver(dispatch, call); });
  }
}

void handle(EngineState& state, const event::AccessesTrapped& /*event*/) {
  Dispatch::run(state, [](Dispatch& /*takes_them_along*/) {});
}

void handle(EngineState& state, const event::AccessSeen& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    event.answer = state.exact.is_on() ? state.exact.take_from_thread(dispatch, event.access)
                                       : rebuilt::Answer();
  });
}

void handle(EngineState& state, const event::ConcurrentLoopEnds& /*event*/) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    if (state.exact.is_on()) state.exact.concurrent_loop_ends(dispatch);
  });
}

void handle(EngineState& state, const event::KernelsRunUnseen& /*event*/) {
  Dispatch::run(state, [&](Dispatch& /*dispatch*/) { state.contents.stop_comparing(); });
}

}  // namespace mapsan
