#pragma once

#include <atomic>
#include <optional>
#include <string_view>

#include "plugins/modules.h"

// Finds the offload runtimes, and the definitions that the hooks on them hide.
namespace mapsan {

std::optional<LoadedModule> find_library(std::string_view soname);
// The handle is never closed: that keeps the runtime, and so the addresses of its functions.
void* open_library(const LoadedModule& module);

// Null if there is none. RTLD_NEXT misses a runtime that came with RTLD_LOCAL.
void* next_definition(const char* name);

// Looks it up once, but again each time while there is none: the runtime may be loaded later.
template <auto Hook>
decltype(Hook) next(const char* name) {
  static std::atomic<void*> known = nullptr;
  void* found = known.load(std::memory_order_relaxed);
  if (!found) {
    found = next_definition(name);
    known.store(found, std::memory_order_relaxed);
  }
  return reinterpret_cast<decltype(Hook)>(found);
}

#define MAPSAN_NEXT(hook) ::mapsan::next<&(hook)>(#hook)

}  // namespace mapsan
