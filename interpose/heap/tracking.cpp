#include "interpose/heap/tracking.h"

#include <gnu/libc-version.h>
#include <link.h>

#include <cstdlib>

#include "interpose/hook.h"
#include "interpose/process.h"
#include "plugins/modules.h"

namespace mapsan::heap {
namespace {

constinit std::array<HostRange, 16> ignored_code;
constinit std::atomic<std::size_t> ignored_count = 0;
// The C library and the dynamic loader.
constinit std::array<HostRange, 2> system_code;

HostRange code_around(const void* address) {
  return module_holding(address).value_or(LoadedModule()).range();
}

// The C library frees on the program's behalf, as in reallocarray.
bool is_allocator(std::uintptr_t pc) { return ignored_code.front().contains(HostAddress(pc)); }

// Whether what the program calls by these names passes through the hooks, both ways.
bool passes_through_hooks(const char* allocate_name, const char* free_name) {
  const auto allocate =
      reinterpret_cast<void* (*)(std::size_t)>(dlsym(RTLD_DEFAULT, allocate_name));
  const auto release = reinterpret_cast<void (*)(void*)>(dlsym(RTLD_DEFAULT, free_name));
  void* block = allocate(64);
  const HostAddress address(block);
  const bool recorded = blocks.find(address).has_value();
  release(block);
  return recorded && !blocks.remove(address.pointer());
}

}  // namespace

bool start_tracking() {
  static constinit std::atomic<bool> started = false;
  if (started.exchange(true)) return tracks_malloc;
  if (!blocks.reserve()) return false;
  ignore_calls_from(code_around(hidden_address<"malloc">()));
  system_code = {code_around(gnu_get_libc_version()),
                 code_around(reinterpret_cast<void*>(_r_debug.r_ldbase))};
  tracks_malloc = true;
  tracks_malloc = passes_through_hooks("malloc", "free");
  // A program's own operator new is seen through malloc, or not at all.
  const auto is_hooked = [](const char* name) {
    Dl_info found{};
    Dl_info self{};
    return dladdr(dlsym(RTLD_DEFAULT, name), &found) != 0 && dladdr(&blocks, &self) != 0 &&
           found.dli_fbase == self.dli_fbase;
  };
  tracks_new =
      tracks_malloc &&
      std::ranges::all_of(std::array{"_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm",
                                     "_ZdlPvSt11align_val_t", "_ZdlPvmSt11align_val_t"},
                          is_hooked);
  hooks_come_first = is_hooked("malloc") && is_hooked("free");
  Dl_info provider{};
  new_is_malloc = tracks_new && hooks_come_first &&
                  dladdr(hidden_address<"_Znwm">(), &provider) != 0 &&
                  std::string_view(provider.dli_fname).find("libstdc++") != std::string_view::npos;
  return tracks_malloc;
}

void ignore_calls_from(HostRange code) {
  const std::size_t count = ignored_count;
  if (is_ignored(code.begin.value()) || count == ignored_code.size()) return;
  ignored_code.at(count) = code;
  ignored_count = count + 1;
}

bool is_ignored(std::uintptr_t pc) {
  return std::ranges::any_of(std::span(ignored_code).first(ignored_count),
                             [&](HostRange code) { return code.contains(HostAddress(pc)); });
}

void announce(HostRange range, std::string_view how, std::uintptr_t caller, bool survives) {
  Session* session = inside_hook ? nullptr : running_session();
  if (!session || (is_ignored(caller) && !is_allocator(caller))) return;
  const HookScope scope;
  session->storage_released({range, how, {caller}}, survives);
}

void announce(const Block& block, std::string_view how, std::uintptr_t caller, bool survives) {
  // These free blocks of their own while they hold locks that the session's holder may want.
  const auto frees = [&](HostRange code) { return code.contains(HostAddress(caller)); };
  if (block.watched || (announcements_left > 0 && std::ranges::none_of(system_code, frees)))
    announce(block.range, how, caller, survives);
}

}  // namespace mapsan::heap

// AddressSanitizer's shared runtime refuses to start behind a preloaded library, in case that hides
// its allocator. These hooks forward to it.
MAPSAN_HOOK const char* __asan_default_options() { return "verify_asan_link_order=0"; }
