#include "plugins/gpu_plugin.h"

#include <pthread.h>

#include <algorithm>

#include "plugins/imports.h"
#ifdef __x86_64__
#include "plugins/host/host_traps.h"
#endif

namespace mapsan {
namespace {

bool forked = false;

}  // namespace

GpuPlugin::GpuPlugin() {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

bool GpuPlugin::is_forked() { return forked; }

Traps* GpuPlugin::start_traps([[maybe_unused]] ClaimSignal claim, bool /*exhaustive*/) {
  pads_blocks_ = true;
#ifdef __x86_64__
  if (claim && !traps_) {
    auto* traps = new HostTraps;
    traps->install(claim);
    traps_ = traps;
  }
#endif
  return traps_;
}

void GpuPlugin::note_padded(std::uintptr_t block, std::size_t size) {
  const std::scoped_lock held(mutex_);
  padded_.erase(padded_.lower_bound(block), padded_.lower_bound(block + size + kMargin));
  padded_[block] = size;
}

// Frees are not followed, so the driver must confirm that the block is still the padded one.
DeviceRange GpuPlugin::margin_of(DeviceAddress address) {
  const HostRange block = memory_at(address.value()).range;
  const std::scoped_lock held(mutex_);
  const auto found = padded_.find(block.begin.value());
  if (found == padded_.end() || block.size < found->second + kMargin) return {};
  return {DeviceAddress(found->first + found->second), kMargin};
}

void redirect_runtimes(std::string_view module_prefix, const char* name, void* real,
                       void* replacement) {
  for (const LoadedModule& module : loaded_modules()) {
    if (!module.file_name().starts_with(module_prefix)) continue;
    if (redirect_import(module, name, replacement)) continue;
    std::ranges::replace(module.variables(), real, replacement);
  }
}

std::optional<bool> fits(HostRange range, const Memory& object, bool more_may_follow) {
  if (object.range.contains(range)) return true;
  return more_may_follow && !range.wraps() ? std::nullopt : std::optional(false);
}

}  // namespace mapsan
