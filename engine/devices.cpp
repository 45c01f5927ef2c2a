#include "engine/devices.h"

#include <algorithm>

namespace mapsan {

void Devices::use_driver(int device, Plugin& plugin, int ordinal) {
  driven_[device] = {&plugin, ordinal};
  if (std::ranges::find(drivers_, &plugin) == drivers_.end()) drivers_.push_back(&plugin);
}

Plugin* Devices::driver_of(int device) const {
  const auto found = driven_.find(device);
  return found == driven_.end() ? nullptr : found->second.plugin;
}

bool Devices::sees_drivers() const {
  return (cpu_ || has_drivers()) && std::ranges::all_of(drivers_, &Plugin::sees_driver);
}

Memory Devices::memory_at(std::uintptr_t address) const {
  for (Plugin* driver : drivers_) {
    Memory memory = driver->memory_at(address);
    if (!memory.known()) continue;
    const auto owner = std::ranges::find_if(driven_, [&](const auto& entry) {
      return entry.second.plugin == driver && entry.second.ordinal == memory.device;
    });
    memory.device = owner == driven_.end() ? kSomeDevice : owner->first;
    return memory;
  }
  return {};
}

std::optional<bool> Devices::accessible(std::optional<int> device, HostRange range,
                                        const Memory& known, bool unified) const {
  const auto owns = [&](Plugin* driver) { return driver->memory_at(range.begin.value()).known(); };
  if (!device) {
    const auto owner = std::ranges::find_if(drivers_, owns);
    Plugin* plugin = owner != drivers_.end() ? *owner : drivers_.empty() ? cpu_ : drivers_.front();
    return plugin ? plugin->accessible(kHostOrdinal, range, known, unified) : std::nullopt;
  }
  const auto found = driven_.find(*device);
  if (found == driven_.end())
    return cpu_ ? cpu_->accessible(*device, range, known, unified) : std::nullopt;
  return found->second.plugin->accessible(found->second.ordinal, range, known, unified);
}

}  // namespace mapsan
