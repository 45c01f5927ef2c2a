#pragma once

#include <cstdint>
#include <vector>

#include "checks/context.h"
#include "interpose/devices.h"
#include "interpose/stacks.h"
#include "plugins/modules.h"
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
  bool knows_devices() override { return devices.sees_drivers(); }
  std::optional<bool> accessible(int device, HostRange range, const Memory& memory) override;
  std::optional<bool> kernel_may_follow(std::size_t parameter) override;

  // The second is false of mapsan and of drivers.
  bool is_runtime_code(std::uintptr_t pc);
  bool is_offload_runtime(std::uintptr_t pc);

  Stacks stacks;
  Devices devices;
  // Set while a kernel that the plugin sees is being checked.
  const void* kernel = nullptr;

 private:
  const LoadedModule* module_holding(std::uintptr_t address, bool may_be_stale);
  [[nodiscard]] int device_of_image(std::uintptr_t address) const;
  Memory heap_object(HostAddress address);

  Symbols& symbols_;
  const Model& model_;
  std::vector<LoadedModule> modules_;
  std::uint64_t modules_version_ = 0;
};

}  // namespace mapsan
