#pragma once

#include <memory>

#include "observe/rebuilt/observer.h"
#include "plugins/plugin.h"
#include "process/libraries.h"

namespace mapsan {

// Why a mapsan lacks the module that reads instructions.
#ifdef __x86_64__
constexpr const char* kWhyNoDecoder =
    "this mapsan was built without Zydis, with which it reads instructions";
#else
constexpr const char* kWhyNoDecoder = "mapsan does not read Arm's instructions";
#endif

// Loads and starts the plugins. Thread-safe; its calls throw ModuleError and rebuilt::CannotCheck.
class PluginLoader {
 public:
  virtual ~PluginLoader() = default;

  virtual Plugin* cpu_plugin() = 0;
  // Null if the process has not loaded the driver, or mapsan has no plugin that can use it.
  virtual Plugin* plugin_for(Library driver) = 0;

  // Called once, for level access. Returns why that is not possible, or null.
  virtual const char* start_observer(bool kernels_run_here) = 0;
  // Called whenever the runtime may have loaded more of itself. Returns null below level access.
  virtual rebuilt::Observer* start(Plugin& plugin) = 0;

  virtual void after_fork_in_child() = 0;
};

std::unique_ptr<PluginLoader> make_plugin_loader(DriverObserver& observer, ClaimSignal claim,
                                                 rebuilt::Listener listener);

}  // namespace mapsan
