#include "interpose/process_facts.h"

#include <algorithm>

#include "interpose/heap/tracking.h"
#include "reporters/locate.h"

namespace mapsan {
namespace {

bool offloads(const LoadedModule& module) {
  return module.file_name().starts_with("libomptarget") ||
         module.file_name().starts_with("libgomp");
}

// Drivers reserve their devices' addresses with mmap.
bool is_runtime(const LoadedModule& module) {
  constexpr std::array kOthers = {"libLLVM", "libmapsan", "libcuda.so", "libhsa"};
  return offloads(module) || std::ranges::any_of(kOthers, [&](const char* name) {
           return module.file_name().starts_with(name);
         });
}

}  // namespace

std::optional<bool> ProcessFacts::member_is_pointer(const Site& site, const Name& member) {
  return symbols_.member_is_pointer(site.pc, last_identifier(member.expression), member.line);
}

std::optional<Shape> ProcessFacts::shape_of(const Site& site, const Name& variable) {
  return symbols_.shape_of(site.pc, without_trailing_subscripts(variable.expression),
                           variable.line);
}

const LoadedModule* ProcessFacts::module_holding(std::uintptr_t address, bool may_be_stale) {
  const auto search = [&]() -> const LoadedModule* {
    const auto found =
        std::ranges::find_if(modules_, [&](const auto& each) { return each.contains(address); });
    return found == modules_.end() ? nullptr : &*found;
  };
  if (const LoadedModule* known = may_be_stale ? search() : nullptr) return known;
  if (const std::uint64_t version = modules_version(); version != modules_version_) {
    modules_ = loaded_modules();
    modules_version_ = version;
  }
  return search();
}

bool ProcessFacts::is_runtime_code(std::uintptr_t pc) {
  const LoadedModule* module = module_holding(pc, true);
  return module && is_runtime(*module);
}

bool ProcessFacts::is_offload_runtime(std::uintptr_t pc) {
  const LoadedModule* module = module_holding(pc, true);
  return module && offloads(*module);
}

int ProcessFacts::device_of_image(std::uintptr_t address) const {
  return devices.cpu() ? devices.cpu()->image_holding(address).value_or(kSomeDevice) : kSomeDevice;
}

Memory ProcessFacts::heap_object(HostAddress address) {
  const std::optional<heap::Block> block =
      heap::tracks_malloc ? heap::blocks.find(address) : std::nullopt;
  if (!block) return {};
  Memory memory{.kind = block->pages ? Memory::Kind::pages : Memory::Kind::heap,
                .range = block->range,
                .made_at = block->made_at};
  const LoadedModule* maker = module_holding(block->made_at, true);
  if (!maker) return memory;
  // The runtime's blocks are the CPU device's memory or its pool, which only the model can tell.
  if (is_runtime(*maker)) return {};
  if (is_device_image(maker->path)) {
    memory.kind = Memory::Kind::kernel_heap;
    memory.device = device_of_image(block->made_at);
  }
  return memory;
}

Memory ProcessFacts::object_at(HostAddress address) {
  if (const std::optional<HostRange> stack = stacks.stack_holding(address)) {
    return {.kind = Memory::Kind::stack, .range = *stack};
  }
  constexpr std::uintptr_t kLowest = 0x10000;
  if (address.value() < kLowest) return {};
  const Memory block = heap_object(address);
  if (block.known() && block.kind != Memory::Kind::pages) return block;
  // HIP reserves managed memory with mmap.
  const Memory driven = devices.memory_at(address.value());
  // What is pinned may be only a part of the object.
  if (driven.known() && driven.kind != Memory::Kind::pinned) return driven;
  const LoadedModule* module = block.known() ? nullptr : module_holding(address.value(), false);
  if (!module) return block.known() ? block : driven;
  Memory memory{.kind = Memory::Kind::global, .range = module->range()};
  if (is_device_image(module->path)) {
    memory.kind = Memory::Kind::device_global;
    memory.device = device_of_image(address.value());
  }
  if (const std::optional<Symbols::Object> object = symbols_.object_at(address)) {
    memory.range = object->range;
    memory.name = object->name;
  }
  return memory;
}

std::optional<bool> ProcessFacts::accessible(int device, HostRange range, const Memory& memory) {
  return devices.accessible(device == model_.host_device ? std::nullopt : std::optional(device),
                            range, memory, model_.shadow.environment().unified_shared_memory);
}

std::optional<bool> ProcessFacts::kernel_may_follow(std::size_t parameter) {
  return devices.cpu() && kernel ? devices.cpu()->may_follow(kernel, parameter) : std::nullopt;
}

}  // namespace mapsan
