#include "plugins/gpu_plugin.h"

#include <algorithm>

#include "process/imports.h"
#include "process/plugin_lock.h"
#include "shadow/caps.h"

namespace mapsan {

void GpuPlugin::note_padded(std::uintptr_t block, std::size_t size) {
  const std::scoped_lock held(*plugin_lock);
  padded_.erase(padded_.lower_bound(block), padded_.lower_bound(block + size + caps::kCanaryBytes));
  padded_[block] = size;
}

// Frees are not followed, so the driver must confirm that the block is still the padded one.
DeviceRange GpuPlugin::margin_of(DeviceAddress address) {
  const HostRange block = memory_at(address.value()).range;
  const std::scoped_lock held(*plugin_lock);
  const auto found = padded_.find(block.begin.value());
  if (found == padded_.end() || block.size < found->second + caps::kCanaryBytes) return {};
  return {DeviceAddress(found->first + found->second), caps::kCanaryBytes};
}

void redirect_runtimes(bool (*is_runtime)(Library), const char* name, void* real,
                       void* replacement) {
  for (const LoadedModule& module : loaded_modules()) {
    if (!is_runtime(module.library())) continue;
    if (redirect_import(module, name, replacement)) continue;
    std::ranges::replace(module.variables(), real, replacement);
  }
}

std::optional<bool> fits(HostRange range, const Memory& object, bool more_may_follow) {
  if (object.range.contains(range)) return true;
  return more_may_follow && !range.wraps() ? std::nullopt : std::optional(false);
}

}  // namespace mapsan
