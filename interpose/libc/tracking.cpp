#include "interpose/libc/tracking.h"

#include <gnu/libc-version.h>
#include <link.h>

#include <cstdlib>

#include "interpose/hook.h"
#include "interpose/libc/bypass.h"
#include "interpose/libc/own_pages.h"
#include "interpose/session.h"
#include "process/modules.h"

namespace mapsan::heap {
namespace {

constinit HostRange allocator_code;
// The C library and the dynamic loader.
constinit std::array<HostRange, 2> system_code;

// The C library frees on the program's behalf, as in reallocarray.
bool is_allocator(std::uintptr_t pc) { return allocator_code.contains(HostAddress(pc)); }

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
  allocator_code = module_range(hidden_address<"malloc">());
  ignore_calls_from(allocator_code);
  system_code = {module_range(gnu_get_libc_version()),
                 module_range(reinterpret_cast<void*>(_r_debug.r_ldbase))};
  watch_imports();
  tracks_malloc = true;
  tracks_malloc = passes_through_hooks("malloc", "free");
  // A program's own operator new is seen through malloc, or not at all.
  const auto is_hooked = [](const char* name) {
    return module_range(&blocks).contains(HostAddress(dlsym(RTLD_DEFAULT, name)));
  };
  tracks_new =
      tracks_malloc &&
      std::ranges::all_of(std::array{"_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm",
                                     "_ZdlPvSt11align_val_t", "_ZdlPvmSt11align_val_t"},
                          is_hooked);
  hooks_come_first = is_hooked("malloc") && is_hooked("free");
  new_is_malloc =
      tracks_new && hooks_come_first &&
      library_holding(HostAddress(hidden_address<"_Znwm">()).value()) == Library::cxx_gnu;
  return tracks_malloc;
}

void excuse_loaders_block(const void* block, std::uintptr_t caller) {
  if (module_range(reinterpret_cast<void*>(_r_debug.r_ldbase)).contains(HostAddress(caller)))
    __lsan_ignore_object(block);
}

void announce(HostRange range, std::string_view how, std::uintptr_t caller, bool stays_in_place) {
  Session* session = inside_hook ? nullptr : Session::running();
  if (!session || (is_ignored(caller) && !is_allocator(caller))) return;
  const HookScope scope;
  StorageRelease release{range, how, {caller}};
  session->emit(event::StorageReleased{release, stays_in_place});
}

void announce(const Block& block, std::string_view how, std::uintptr_t caller,
              bool stays_in_place) {
  // These free blocks of their own while they hold locks that the holder of the model's lock may want.
  const auto frees = [&](HostRange code) { return code.contains(HostAddress(caller)); };
  if (block.watched || (announcements_left > 0 && std::ranges::none_of(system_code, frees)))
    announce(block.range, how, caller, stays_in_place);
  if (block.watched) pages::release(any_side(block.range));
  if (block.range.size < kPageSize && !block.pages) note_release_of_small_block(block);
}

}  // namespace mapsan::heap

// AddressSanitizer's shared runtime refuses to start behind a preloaded library, in case that hides
// its allocator. These hooks forward to it.
MAPSAN_HOOK const char* __asan_default_options() { return "verify_asan_link_order=0"; }
