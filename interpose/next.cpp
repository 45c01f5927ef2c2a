#include "interpose/next.h"

#include <dlfcn.h>

#include "interpose/hook.h"

namespace mapsan {

std::optional<LoadedModule> find_library(std::string_view soname) {
  for (const LoadedModule& module : loaded_modules()) {
    if (module.soname().starts_with(soname)) return module;
  }
  return {};
}

void* open_library(const LoadedModule& module) {
  return dlopen(module.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

void* next_definition(const char* name) {
  const HookScope scope;
  if (void* found = look_up(RTLD_NEXT, name)) return found;
  for (const LoadedModule& module : loaded_modules()) {
    if (module.file_name().find("omp") == std::string_view::npos || module.soname().empty())
      continue;
    if (void* found = look_up(open_library(module), name)) return found;
  }
  return nullptr;
}

}  // namespace mapsan
