#pragma once

#include <memory>

#include "observe/rebuilt/observer.h"
#include "options/options.h"
#include "plugins/plugin.h"
#include "process/libraries.h"

namespace mapsan {

// Loads and starts the plugins. Thread-safe; its calls throw ModuleError and rebuilt::CannotCheck.
class PluginLoader {
 public:
  virtual ~PluginLoader() = default;

  virtual Plugin* cpu_plugin() = 0;
  // Null if the process has not loaded the driver, or mapsan has no plugin that can use it.
  virtual Plugin* plugin_for(Library driver) = 0;

  // Null below level access, and where there are no such traps.
  struct Started {
    HostTraps* host = nullptr;
    DeviceTraps* device = nullptr;
    // For a rebuilt program on a device in this process, in place of the traps.
    rebuilt::Observer* rebuilt = nullptr;
  };
  // Called whenever the runtime may have loaded more of itself.
  virtual Started start(Plugin& plugin) = 0;

  virtual void after_fork_in_child() = 0;
};

std::unique_ptr<PluginLoader> make_plugin_loader(const Options& options, DriverObserver& observer,
                                                 ClaimSignal claim, rebuilt::Listener listener);

}  // namespace mapsan
