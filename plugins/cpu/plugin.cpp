// LLVM's CPU device. It shares the host's address space, but is judged as a discrete device would
// be, since that is where the program is meant to run.
#include "plugins/plugin.h"

#include <map>
#include <utility>

#include "plugins/cpu/kernel_calls.h"
#include "plugins/cpu/kernel_reader.h"
#include "plugins/cpu/operand_address.h"
#include "plugins/cpu/pointer_flow.h"
#include "process/own_memory.h"
#include "process/plugin_lock.h"

namespace mapsan::cpu {
namespace {

class CpuPlugin final : public Plugin {
 public:
  void attach(DriverObserver& observer) override { intercept_kernel_calls(observer); }

  bool read(DeviceAddress address, std::span<std::byte> into) override {
    return read_own_memory(address.value(), into);
  }

  void forget_code() override { followed_.clear(); }

  std::optional<bool> accessible(int ordinal, HostRange range, const Memory& known,
                                 bool unified) override {
    if (!known.known() || known.kind == Memory::Kind::freed) return {};
    if (known.on_host()) {
      if (ordinal != kHostOrdinal && !unified) return false;
      // Past the object's end there may be more host memory.
      return known.range.contains(range) ? std::optional(true) : std::nullopt;
    }
    if (!known.range.contains(range)) return false;
    if (!known.on_device()) return true;
    if (known.device == ordinal) return true;
    return unified || known.device == kSomeDevice ? std::nullopt : std::optional(false);
  }

  std::optional<int> image_holding(std::uintptr_t address) override {
    return cpu::image_holding(address);
  }

#ifdef MAPSAN_HAS_DECODER
  std::optional<bool> may_follow(const void* kernel, KernelParameter parameter) override {
    const auto known = followed_.find({kernel, parameter});
    if (known != followed_.end()) return known->second;
    if (const std::optional<LoadedModule> image = module_holding(kernel))
      return followed_[{kernel, parameter}] = cpu::may_follow(*image, kernel, parameter);
    return {};
  }

  std::optional<std::uintptr_t> operand_address(const mcontext_t& registers) override {
    return cpu::operand_address(registers);
  }

  std::optional<KernelCode> read_kernel(const void* kernel, const SupportAt& support_at) override {
    return cpu::read_kernel(kernel, support_at);
  }
#endif

 private:
  std::map<std::pair<const void*, KernelParameter>, bool> followed_;
};

}  // namespace
}  // namespace mapsan::cpu

extern "C" [[gnu::visibility("default")]] mapsan::Plugin* mapsan_create_plugin(mapsan::Lock& lock) {
  mapsan::plugin_lock = &lock;
  return new mapsan::cpu::CpuPlugin;
}
