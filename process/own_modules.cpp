#include "process/own_modules.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <filesystem>

#include "process/fork_delay.h"
#include "process/modules.h"

namespace mapsan {
namespace {

std::filesystem::path path_of(std::string_view name) {
  const LoadedModule self =
      module_holding(reinterpret_cast<const void*>(&path_of)).value_or(LoadedModule());
  std::error_code missing;
  return std::filesystem::canonical(self.path, missing).parent_path() /
         fmt::format("mapsan/libmapsan-{}.so", name);
}

}  // namespace

bool has_own_module(std::string_view name) { return std::filesystem::exists(path_of(name)); }

void* load_own_module(std::string_view name, std::string_view kind) {
  const ForkDelay delay;
  void* module = dlopen(path_of(name).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* create = module ? dlsym(module, fmt::format("mapsan_create_{}", kind).c_str()) : nullptr;
  if (!create) throw ModuleError(dlerror());
  if (decltype(&mapsan_share_module_list) share = nullptr;
      bind(share, module, "mapsan_share_module_list"))
    share(lock_named(LockName::module_list), search_modules);
  return create;
}

}  // namespace mapsan
