#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "engine/engine.h"
#include "interpose/hooked_runtime.h"
#include "process/naming.h"
#include "reporters/publisher.h"

namespace mapsan {

// Where the hooks send their events: the engine of this process, with its real parts. It is never
// destroyed, since static destructors and other threads may call the runtime to the very end.
class Session {
 public:
  // Starts checking, once the process has shown that it offloads. If mapsan was set up wrongly, this
  // says why and ends the process, so that a gate cannot pass unchecked. A process has one session:
  // the result is null if another runtime has started it.
  static Session* start(HookedRuntime& runtime);
  // Null while the process has not offloaded.
  static Session* running();

  // Called before the first device is announced, and before the runtime has set it up. `kernels_run_here` is false
  // for a GPU. Only the first call counts.
  void settle_level(HookedRuntime& runtime, bool kernels_run_here);

  void emit(const Event& event);
  // After a fork.
  void start_as_child();
  // Around the forwarding of a construct. `finish` is called only if `begin` has returned true.
  bool begin(ConstructRun& run);
  void finish(ConstructRun& run, std::span<void* const> bases);
  void leave_unchecked(Unchecked unchecked) {
    publisher.publish({.unchecked = {std::move(unchecked)}});
  }

  // Only `settle_level` changes them.
  Options options;
  Symbols& symbols;
  Naming naming;
  Publisher publisher;
  std::unique_ptr<PluginLoader> plugins;
  Engine engine;
  std::atomic<std::uint64_t> finished_constructs = 0;

 private:
  Session(HookedRuntime& runtime, Options chosen, Symbols& of_process);
  void name_what_needs_decoder();

  std::once_flag level_is_settled_;
  std::once_flag crashes_are_watched_;
};

// Says why the process cannot be checked, and ends it, so that a gate cannot pass unchecked.
[[noreturn]] void give_up(const std::exception& error);

}  // namespace mapsan
