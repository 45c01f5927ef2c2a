// NVIDIA's GPUs, through the driver API.
#include <array>
#include <map>

#include "plugins/cuda/driver.h"
#include "plugins/cuda/launches.h"
#include "plugins/cuda/tracing.h"
#include "plugins/gpu_plugin.h"
#include "process/plugin_lock.h"
#include "shadow/caps.h"

namespace mapsan::cuda {
namespace {

struct Block {
  Memory memory;
  CUcontext context = nullptr;
};

class CudaPlugin final : public GpuPlugin {
 public:
  void attach(DriverObserver& observer) override;

  std::optional<int> adopt(DeviceAddress address) override {
    const Block block = block_at(address.value());
    if (!block.memory.known()) return {};
    const std::scoped_lock held(*plugin_lock);
    contexts_[block.memory.device] = block.context;
    return block.memory.device;
  }

  Memory memory_at(std::uintptr_t address) override { return block_at(address).memory; }
  [[nodiscard]] bool sees_driver() const override { return traced_; }

  // On this thread's own stream, so that no other thread's kernels are waited for.
  bool read(DeviceAddress address, std::span<std::byte> into) override {
    return in_context_of(address, [&] {
      return driver.copy_to_host(into.data(), address.value(), into.size(), CU_STREAM_PER_THREAD);
    });
  }

  bool write(DeviceAddress address, std::span<const std::byte> bytes) override {
    return in_context_of(address, [&] {
      return driver.copy_to_device(address.value(), bytes.data(), bytes.size(),
                                   CU_STREAM_PER_THREAD);
    });
  }

  // What the program requires says nothing of what this device can do.
  std::optional<bool> accessible(int ordinal, HostRange range, const Memory& known,
                                 bool /*unified*/) override {
    if (driver_in_use || is_forked() || known.kind == Memory::Kind::freed) return {};
    const bool host = ordinal == kHostOrdinal;
    const bool pageable = host || has(ordinal, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    const Memory block = block_at(range.begin.value()).memory;
    // A runtime carves its own blocks from the driver's.
    const Memory& object = known.on_device() ? known : block;
    switch (block.kind) {
      case Memory::Kind::shared:
        if (!host && !has(ordinal, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)) return false;
        return fits(range, object, false);
      case Memory::Kind::pinned:
        if (pageable) return fits(range, object, true);
        break;
      case Memory::Kind::allocation:
        if (host) return false;
        if (block.device == ordinal) return fits(range, object, false);
        break;
      default:
        // What a kernel has allocated is unknown both to mapsan and to the driver.
        if (!known.on_host()) return {};
        return pageable ? fits(range, known, true) : false;
    }
    const std::optional<bool> mapped = is_mapped_for(ordinal, range.begin);
    return mapped == true ? fits(range, object, false) : mapped;
  }

 private:
  static Block block_at(std::uintptr_t address) {
    if (is_forked()) return {};
    unsigned type = 0;
    unsigned managed = 0;
    CUdeviceptr begin = 0;
    Block block;
    std::array attributes = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, attributes.size()> values = {&type,
                                                   &managed,
                                                   &block.memory.device,
                                                   static_cast<void*>(&block.context),
                                                   &begin,
                                                   &block.memory.range.size};
    const OwnCalls calls;
    if (!calls ||
        driver.pointer_attributes(attributes.size(), attributes.data(), values.data(), address) !=
            CUDA_SUCCESS ||
        type == 0) {
      return {};
    }
    block.memory.range.begin = HostAddress(begin);
    if (!block.memory.range.contains(HostAddress(address))) return {};
    block.memory.kind = managed != 0                 ? Memory::Kind::shared
                        : type == CU_MEMORYTYPE_HOST ? Memory::Kind::pinned
                                                     : Memory::Kind::allocation;
    return block;
  }

  static bool has(int ordinal, CUdevice_attribute attribute) {
    const OwnCalls calls;
    CUdevice device = 0;
    int value = 0;
    return calls && driver.device_of(&device, ordinal) == CUDA_SUCCESS &&
           driver.device_attribute(&value, attribute, device) == CUDA_SUCCESS && value != 0;
  }

  CUcontext context_of(int ordinal) {
    const std::scoped_lock held(*plugin_lock);
    return contexts_[ordinal];
  }

  // The driver answers for the current context, and only that knows which peers it has enabled.
  std::optional<bool> is_mapped_for(int ordinal, HostAddress address) {
    CUcontext context = context_of(ordinal);
    if (!context) return {};
    const OwnCalls calls(context);
    if (!calls) return {};
    CUdeviceptr seen_as = 0;
    const CUresult result =
        driver.pointer_attribute(&seen_as, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address.value());
    if (result == CUDA_ERROR_INVALID_VALUE) return false;
    return result == CUDA_SUCCESS ? std::optional(seen_as == address.value()) : std::nullopt;
  }

  // Asked anew each time, since at exit the context may be gone.
  template <typename Copy>
  static bool in_context_of(DeviceAddress address, const Copy& copy) {
    CUcontext context = block_at(address.value()).context;
    const OwnCalls calls(context);
    return context && calls && copy() == CUDA_SUCCESS &&
           driver.synchronise(CU_STREAM_PER_THREAD) == CUDA_SUCCESS;
  }

  // The contexts that the runtime works in, which need not be the primary ones.
  std::map<int, CUcontext> contexts_;
  std::atomic<bool> attached_ = false;
  std::atomic<bool> traced_ = false;
};

CudaPlugin* plugin = nullptr;

CUresult allocate_padded(CUdeviceptr* block, std::size_t size) {
  if (size == 0 || size > PTRDIFF_MAX ||
      driver.allocate(block, size + caps::kCanaryBytes) != CUDA_SUCCESS)
    return driver.allocate(block, size);
  plugin->note_padded(*block, size);
  return CUDA_SUCCESS;
}

void CudaPlugin::attach(DriverObserver& observer) {
  // A runtime that is started again fills its table of functions again.
  intercept_launches(observer);
  if (pads_blocks()) {
    redirect_runtimes(is_offload_runtime, "cuMemAlloc_v2", reinterpret_cast<void*>(driver.allocate),
                      reinterpret_cast<void*>(allocate_padded));
  }
  if (attached_.exchange(true)) return;
  const std::string obstacle = trace_driver(observer);
  traced_ = obstacle.empty();
  if (!traced_) observer.driver_unseen(obstacle.c_str());
}

}  // namespace
}  // namespace mapsan::cuda

extern "C" [[gnu::visibility("default")]] mapsan::Plugin* mapsan_create_plugin(mapsan::Lock& lock) {
  mapsan::plugin_lock = &lock;
  if (!mapsan::cuda::driver.load()) return nullptr;
  return mapsan::cuda::plugin = new mapsan::cuda::CudaPlugin;
}
