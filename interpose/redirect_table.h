#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "interpose/libc/hidden.h"
#include "interpose/redirects.h"
#include "interpose/tasks.h"

// For the hooks that each stand for one routine.
namespace mapsan {

template <SymbolName kName>
constinit std::atomic<void*> redirected = nullptr;

// The function that the hook of this name hides.
template <SymbolName kName, typename Result = void, typename... Arguments>
Result call_redirected(Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(
      redirected<kName>.load(std::memory_order_relaxed))(arguments...);
}

// The hook on the routine that gives a task its copy of a reduction.
template <SymbolName kName>
void* join_reduction(void* first, void* second, void* third) {
  tasks::join_reduction();
  return call_redirected<kName, void*>(first, second, third);
}

struct NamedRedirect {
  std::string_view name;
  void* hook;
  std::atomic<void*>* real;
};

#define MAPSAN_REDIRECT(name, ...) \
  NamedRedirect { name, reinterpret_cast<void*>(&__VA_ARGS__), &redirected<name> }

inline Redirect find_redirect(std::span<const NamedRedirect> table, std::string_view name) {
  for (const NamedRedirect& each : table) {
    if (each.name == name)
      return {each.hook, each.real, [](const LoadedModule&, void*) { return true; }};
  }
  return {};
}

}  // namespace mapsan
