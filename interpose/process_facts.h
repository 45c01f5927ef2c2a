#pragma once

#include <cstdint>
#include <vector>

#include "checks/context.h"
#include "interpose/stacks.h"
#include "plugins/modules.h"
#include "plugins/plugin.h"
#include "reporters/symbols/symbols.h"

namespace mapsan {

// Answers the checks' questions from the process that mapsan is loaded into, and from the plugin.
// Used under the session's lock.
class ProcessFacts final : public Program {
 public:
  ProcessFacts(Symbols& symbols, const Model& model)
      : stacks(symbols), symbols_(symbols), model_(model) {}

  std::optional<bool> member_is_pointer(const Site& site, const Name& member) override;
  std::optional<Shape> shape_of(const Site& site, const Name& variable) override;
  Memory object_at(HostAddress address) override;
  std::optional<Frame> frame_holding(HostAddress address) override {
    return stacks.frame_holding(address);
  }
  bool has_returned(const Frame& frame, bool walk) override {
    return stacks.has_returned(frame, walk);
  }
  bool knows_devices() override { return plugin != nullptr; }
  std::optional<bool> accessible(int device, HostRange range, const Memory& memory) override;
  std::optional<bool> kernel_may_follow(std::size_t parameter) override;

  bool is_runtime_code(std::uintptr_t pc);

  // The one place where OpenMP's device numbers meet a driver's. With a plugin, all devices are of
  // its kind, and the runtime numbers them as the driver does.
  [[nodiscard]] int ordinal_of(int device) const {
    return device == model_.host_device ? kHostOrdinal : device;
  }

  Stacks stacks;
  Plugin* plugin = nullptr;
  // Set while a kernel that the plugin sees is being checked.
  const void* kernel = nullptr;

 private:
  const LoadedModule* module_holding(std::uintptr_t address, bool may_be_stale);
  Memory heap_object(HostAddress address);

  Symbols& symbols_;
  const Model& model_;
  std::vector<LoadedModule> modules_;
  std::uint64_t modules_version_ = 0;
};

}  // namespace mapsan
