#pragma once

#include <absl/container/btree_map.h>

#include <optional>
#include <vector>

#include "plugins/plugin.h"

namespace mapsan {

// The one place where OpenMP's device numbers meet a driver's ordinals.
//
// Runtimes skip some of a driver's devices, and mix drivers. So the order is never assumed: the
// driver is asked whose block it is that the runtime has allocated on a device.
class Devices {
 public:
  // Takes every device that no driver claims, under the runtime's own numbers.
  void use_cpu(Plugin& plugin) { cpu_ = &plugin; }
  void use_driver(int device, Plugin& plugin, int ordinal);

  [[nodiscard]] Plugin* driver_of(int device) const;
  [[nodiscard]] Plugin* cpu() const { return cpu_; }
  [[nodiscard]] bool has_drivers() const { return !drivers_.empty(); }
  // Whether its memory is this process's own, which can be read without calling anyone.
  [[nodiscard]] bool is_in_process(int device) const { return cpu_ && !driver_of(device); }
  [[nodiscard]] bool sees_drivers() const;

  // As Plugin's, with device numbers. These call the drivers, if there are any.
  [[nodiscard]] Memory memory_at(std::uintptr_t address) const;
  [[nodiscard]] std::optional<bool> accessible(std::optional<int> device, HostRange range,
                                               const Memory& known, bool unified) const;

 private:
  struct Driven {
    Plugin* plugin;
    int ordinal;
  };

  Plugin* cpu_ = nullptr;
  std::vector<Plugin*> drivers_;
  absl::btree_map<int, Driven> driven_;
};

}  // namespace mapsan
