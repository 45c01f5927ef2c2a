// AMD's GPUs, through ROCm's HSA runtime. An ordinal counts the GPU agents in the driver's order.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "plugins/gpu_plugin.h"
#include "process/plugin_lock.h"
#include "shadow/caps.h"

namespace mapsan::hsa {
namespace {

struct Driver {
  bool load() {
    const std::optional<LoadedModule> module = find_library(Library::hsa_driver);
    void* library = module ? open_library(*module) : nullptr;
    if (!library) return false;
    bind(svm_attributes, library, "hsa_amd_svm_attributes_get");
    return bind(iterate_agents, library, "hsa_iterate_agents") &&
           bind(agent_info, library, "hsa_agent_get_info") &&
           bind(system_info, library, "hsa_system_get_info") &&
           bind(pointer_info, library, "hsa_amd_pointer_info") &&
           bind(copy, library, "hsa_memory_copy") &&
           bind(allocate, library, "hsa_amd_memory_pool_allocate");
  }

  decltype(&hsa_iterate_agents) iterate_agents = nullptr;
  decltype(&hsa_agent_get_info) agent_info = nullptr;
  decltype(&hsa_system_get_info) system_info = nullptr;
  decltype(&hsa_amd_pointer_info) pointer_info = nullptr;
  decltype(&hsa_amd_svm_attributes_get) svm_attributes = nullptr;
  decltype(&hsa_memory_copy) copy = nullptr;
  decltype(&hsa_amd_memory_pool_allocate) allocate = nullptr;
};
constinit Driver driver;

bool is_of_type(hsa_agent_t agent, hsa_device_type_t wanted) {
  hsa_device_type_t type{};
  return agent.handle != 0 &&
         driver.agent_info(agent, HSA_AGENT_INFO_DEVICE, &type) == HSA_STATUS_SUCCESS &&
         type == wanted;
}

bool system_has(hsa_system_info_t attribute) {
  bool value = false;
  return driver.system_info(attribute, &value) == HSA_STATUS_SUCCESS && value;
}

struct Block {
  Memory memory;
  // Whether the address is the one that GPUs know the block by. Locked memory may have two.
  bool as_agents_see_it = false;
  // The owner, which the driver need not list, and all that it does list.
  std::vector<hsa_agent_t> agents;
};

class HsaPlugin final : public GpuPlugin {
 public:
  void attach(DriverObserver& observer) override;

  std::optional<int> adopt(DeviceAddress address) override {
    if (is_forked()) return {};
    std::vector<hsa_agent_t> found;
    driver.iterate_agents(
        [](hsa_agent_t agent, void* gpus) {
          if (is_of_type(agent, HSA_DEVICE_TYPE_GPU))
            static_cast<std::vector<hsa_agent_t>*>(gpus)->push_back(agent);
          return HSA_STATUS_SUCCESS;
        },
        &found);
    {
      const std::scoped_lock held(*plugin_lock);
      gpus_ = found;
    }
    const int ordinal = memory_at(address.value()).device;
    return ordinal == kSomeDevice ? std::nullopt : std::optional(ordinal);
  }

  Memory memory_at(std::uintptr_t address) override { return block_at(address).memory; }

  bool read(DeviceAddress address, std::span<std::byte> into) override {
    return holds({address, into.size()}) &&
           driver.copy(into.data(), address.pointer(), into.size()) == HSA_STATUS_SUCCESS;
  }

  bool write(DeviceAddress address, std::span<const std::byte> bytes) override {
    return holds({address, bytes.size()}) &&
           driver.copy(address.pointer(), bytes.data(), bytes.size()) == HSA_STATUS_SUCCESS;
  }

  std::optional<bool> accessible(int ordinal, HostRange range, const Memory& known,
                                 bool /*unified*/) override {
    const std::vector<hsa_agent_t> gpus = known_gpus();
    if (is_forked() || known.kind == Memory::Kind::freed || ordinal >= std::ssize(gpus)) return {};
    const Block block = block_at(range.begin.value());
    const bool on_host =
        block.memory.kind == Memory::Kind::pinned || (!block.memory.known() && known.on_host());
    const Memory& object = known.on_device() || !block.memory.known() ? known : block.memory;
    if (!on_host && !block.memory.known()) return {};
    if (ordinal == kHostOrdinal) {
      if (on_host || block.memory.kind == Memory::Kind::shared) return fits(range, object, on_host);
      // On an APU, or through a large BAR, the host may reach more than the driver lists.
      return system_has(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT) ? std::nullopt
                                                                       : std::optional(false);
    }
    const hsa_agent_t agent = gpus[static_cast<std::size_t>(ordinal)];
    const bool listed =
        block.as_agents_see_it &&
        std::ranges::find(block.agents, agent.handle, &hsa_agent_t::handle) != block.agents.end();
    const bool pageable = on_host && reaches_pages(agent, range);
    return listed || pageable ? fits(range, object, pageable) : false;
  }

 private:
  [[nodiscard]] std::vector<hsa_agent_t> known_gpus() const {
    const std::scoped_lock held(*plugin_lock);
    return gpus_;
  }

  [[nodiscard]] Block block_at(std::uintptr_t address) const {
    if (is_forked()) return {};
    hsa_amd_pointer_info_t info{.size = sizeof info};
    std::uint32_t count = 0;
    hsa_agent_t* listed = nullptr;
    if (driver.pointer_info(reinterpret_cast<void*>(address), &info, std::malloc, &count,
                            &listed) != HSA_STATUS_SUCCESS)
      return {};
    Block block{.agents = {listed, listed + (listed ? count : 0)}};
    std::free(listed);
    if (info.type == HSA_EXT_POINTER_TYPE_UNKNOWN) return {};
    const HostRange for_agents{HostAddress(info.agentBaseAddress), info.sizeInBytes};
    const HostRange for_host{HostAddress(info.hostBaseAddress), info.sizeInBytes};
    block.as_agents_see_it = for_agents.contains(HostAddress(address));
    block.memory.range = block.as_agents_see_it ? for_agents : for_host;
    if (!block.memory.range.contains(HostAddress(address))) return {};
    const std::vector<hsa_agent_t> gpus = known_gpus();
    const auto owner = std::ranges::find(gpus, info.agentOwner.handle, &hsa_agent_t::handle);
    const auto is_cpu = [](hsa_agent_t agent) { return is_of_type(agent, HSA_DEVICE_TYPE_CPU); };
    if (info.type == HSA_EXT_POINTER_TYPE_LOCKED || owner == gpus.end()) {
      block.memory.kind = Memory::Kind::pinned;
      return block;
    }
    block.memory.kind =
        std::ranges::any_of(block.agents, is_cpu) ? Memory::Kind::shared : Memory::Kind::allocation;
    block.memory.device = static_cast<int>(owner - gpus.begin());
    block.agents.push_back(*owner);
    return block;
  }

  // The driver takes what it does not know for host memory, and would fault on it.
  [[nodiscard]] bool holds(DeviceRange range) const {
    return block_at(range.begin.value())
        .memory.range.contains(HostRange{HostAddress(range.begin.value()), range.size});
  }

  // With XNACK all pages are accessible unless denied; without it, only those that were declared so.
  static bool reaches_pages(hsa_agent_t agent, HostRange range) {
    hsa_amd_svm_attribute_pair_t access{HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, agent.handle};
    if (driver.svm_attributes && system_has(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED) &&
        driver.svm_attributes(range.begin.pointer(), range.size, &access, 1) ==
            HSA_STATUS_SUCCESS) {
      return access.attribute == HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE ||
             access.attribute == HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE;
    }
    return system_has(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT);
  }

  std::vector<hsa_agent_t> gpus_;
  std::atomic<bool> attached_ = false;
};

HsaPlugin* plugin = nullptr;

hsa_status_t allocate_padded(hsa_amd_memory_pool_t pool, std::size_t size, std::uint32_t flags,
                             void** block) {
  if (size == 0 || size > PTRDIFF_MAX ||
      driver.allocate(pool, size + caps::kCanaryBytes, flags, block) != HSA_STATUS_SUCCESS)
    return driver.allocate(pool, size, flags, block);
  plugin->note_padded(reinterpret_cast<std::uintptr_t>(*block), size);
  return HSA_STATUS_SUCCESS;
}

void HsaPlugin::attach(DriverObserver& observer) {
  // A runtime that is started again fills its table of functions again.
  if (pads_blocks()) {
    redirect_runtimes(is_offload_runtime, "hsa_amd_memory_pool_allocate",
                      reinterpret_cast<void*>(driver.allocate),
                      reinterpret_cast<void*>(allocate_padded));
  }
  if (!attached_.exchange(true)) observer.driver_unseen("mapsan does not trace HSA");
}

}  // namespace
}  // namespace mapsan::hsa

extern "C" [[gnu::visibility("default")]] mapsan::Plugin* mapsan_create_plugin(mapsan::Lock& lock) {
  mapsan::plugin_lock = &lock;
  if (!mapsan::hsa::driver.load()) return nullptr;
  return mapsan::hsa::plugin = new mapsan::hsa::HsaPlugin;
}
