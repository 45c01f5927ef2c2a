#include "plugins/loader.h"

#include <map>
#include <mutex>

#include "process/heap.h"
#include "process/modules.h"
#include "process/own_modules.h"

namespace mapsan {
namespace {

// A driver may hold a lock while it frees, for which a thread that calls it is waiting.
void ignore_heap_of_drivers() {
  const std::vector<LoadedModule> modules = loaded_modules();
  const std::scoped_lock held(lock_named(LockName::startup));
  for (const LoadedModule& module : modules) {
    if (is_driver(module.library())) heap::ignore_calls_from(module.range());
  }
}

class ModuleLoader final : public PluginLoader {
 public:
  ModuleLoader(const Options& options, DriverObserver& observer, ClaimSignal claim,
               rebuilt::Listener listener)
      : options_(options), observer_(observer), claim_(claim), listener_(listener) {}

  Plugin* cpu_plugin() override { return cpu_ = load("cpu"); }

  Plugin* plugin_for(Library driver) override {
    const std::string_view name = driver == Library::cuda_driver ? "cuda" : "hsa";
    if (!find_library(driver)) return nullptr;
    ignore_heap_of_drivers();
    return has_own_module(name) ? load(name) : nullptr;
  }

  Started start(Plugin& plugin) override {
    const Started started = options_.level == Level::access ? start_observers(plugin) : Started();
    plugin.attach(observer_);
    // The plugin may have loaded CUPTI.
    ignore_heap_of_drivers();
    return started;
  }

  void after_fork_in_child() override {
    for (const auto& [name, plugin] : loaded_) {
      if (plugin) plugin->after_fork_in_child();
    }
  }

 private:
  // The dynamic loader is called before the lock is taken: its own lock is held while a library
  // registers its images.
  Plugin* load(std::string_view name) {
    const auto create =
        reinterpret_cast<decltype(&mapsan_create_plugin)>(load_own_module(name, "plugin"));
    const std::scoped_lock held(lock_named(LockName::startup));
    const auto [known, is_new] = loaded_.try_emplace(name);
    if (is_new) known->second = create(lock_named(LockName::plugins));
    return known->second;
  }

  // The first device decides how accesses are seen.
  Started start_observers(Plugin& plugin) {
    const bool is_in_process = &plugin == cpu_;
    const bool is_rebuilt = is_in_process && rebuilt::program_is_rebuilt();
    {
      const std::scoped_lock held(lock_named(LockName::startup));
      if (is_rebuilt && !host_traps_ && !rebuilt::Observer::running())
        rebuilt::Observer::start(listener_);
    }
    rebuilt::Observer* exact = rebuilt::Observer::running();
    if (!exact) return start_traps(plugin);
    exact->attach_modules();
    if (is_in_process) exact->device_memory.serve_cpu_device();
    return {.rebuilt = exact};
  }

  Started start_traps(Plugin& plugin) {
    const auto create = reinterpret_cast<decltype(&mapsan_create_traps)>(
        has_own_module("traps") ? load_own_module("traps", "traps") : nullptr);
    const std::scoped_lock held(lock_named(LockName::startup));
    if (create && !host_traps_) {
      host_traps_ = create(claim_, options_.exhaustive);
      // A wrong result often ends in a failed assertion, before which the read must be reported.
      claim_(SIGABRT, [](const siginfo_t&, ucontext_t&, Interrupted) { return false; });
    }
    return {host_traps_, plugin.start_traps(claim_, options_.exhaustive)};
  }

  const Options& options_;
  DriverObserver& observer_;
  ClaimSignal claim_;
  rebuilt::Listener listener_;
  std::atomic<Plugin*> cpu_ = nullptr;
  std::map<std::string_view, Plugin*> loaded_;
  HostTraps* host_traps_ = nullptr;
};

}  // namespace

std::unique_ptr<PluginLoader> make_plugin_loader(const Options& options, DriverObserver& observer,
                                                 ClaimSignal claim, rebuilt::Listener listener) {
  return std::make_unique<ModuleLoader>(options, observer, claim, listener);
}

}  // namespace mapsan
