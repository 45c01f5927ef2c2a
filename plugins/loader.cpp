#include "plugins/loader.h"

#include <map>
#include <mutex>

#include "observe/pages/gate.h"
#include "observe/pages/page_table.h"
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
  ModuleLoader(DriverObserver& observer, ClaimSignal claim, rebuilt::Listener listener)
      : observer_(observer), claim_(claim), listener_(listener) {}

  Plugin* cpu_plugin() override { return cpu_ = load("cpu"); }

  Plugin* plugin_for(Library driver) override {
    const std::string_view name = driver == Library::cuda_driver ? "cuda" : "hsa";
    if (!find_library(driver)) return nullptr;
    ignore_heap_of_drivers();
    return has_own_module(name) ? load(name) : nullptr;
  }

  const char* start_observer(bool kernels_run_here) override {
    if (kernels_run_here && rebuilt::program_is_rebuilt())
      return rebuilt::Observer::start(listener_), nullptr;
    static const std::string kNeedsRebuild =
        kWhyNoDecoder +
        std::string("; rebuild the program with mapsan flags, and run it without a GPU");
    if (!has_own_module("traps")) return kNeedsRebuild.c_str();
    Traps traps{};
#ifdef __x86_64__
    reinterpret_cast<decltype(&mapsan_create_traps)>(load_own_module("traps", "traps"))(mapsan_gate,
                                                                                        traps);
#endif
    return rebuilt::Observer::start_with_pages(listener_, traps, claim_);
  }

  rebuilt::Observer* start(Plugin& plugin) override {
    rebuilt::Observer* observer = rebuilt::Observer::running();
    if (observer && &plugin == cpu_) {
      observer->attach_modules();
      observer->device_memory.serve_cpu_device();
    }
    if (observer) plugin.start_padding();
    plugin.attach(observer_);
    // The plugin may have loaded CUPTI.
    ignore_heap_of_drivers();
    return observer;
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

  DriverObserver& observer_;
  ClaimSignal claim_;
  rebuilt::Listener listener_;
  std::atomic<Plugin*> cpu_ = nullptr;
  std::map<std::string_view, Plugin*> loaded_;
};

}  // namespace

std::unique_ptr<PluginLoader> make_plugin_loader(DriverObserver& observer, ClaimSignal claim,
                                                 rebuilt::Listener listener) {
  return std::make_unique<ModuleLoader>(observer, claim, listener);
}

}  // namespace mapsan
