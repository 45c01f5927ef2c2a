#include "observe/rebuilt/device_memory.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "observe/pages/judging.h"
#include "observe/rebuilt/address_space.h"
#include "observe/rebuilt/thread.h"
#include "process/imports.h"
#include "process/own_memory.h"

namespace mapsan::rebuilt {
namespace {

constexpr std::size_t kAlignment = DeviceMemory::kAlignment;

[[gnu::tls_model(
    "initial-exec")]] thread_local constinit std::span<const DeviceMemory::Request> expected;
constinit DeviceMemory* serving = nullptr;

Lock& memory_lock() { return lock_named(LockName::plugins); }

// Addresses cost nothing where they fill whole pages.
std::size_t slot_size(std::size_t size) {
  return std::bit_ceil(std::max(size, 2 * kAlignment)) * (size < kPageSize ? 4 : 16);
}

void fill_with_poison(AnyRange block) {
  pages::for_each_page(block, [](AnyRange part) {
    std::memcpy(pages::place_of(part), poison_from(part.begin), part.size);
  });
}

void* allocate_for_cpu_device(std::size_t size) {
  if (expected.empty() || expected.front().size != size) return std::malloc(size);
  void* block = serving->allocate(size, HostAddress(), expected.front().poison);
  expected = expected.subspan(1);
  return block ? block : std::malloc(size);
}

void free_for_cpu_device(void* block) {
  if (!serving->release(block)) std::free(block);
}

}  // namespace

DeviceMemory::DeviceMemory(Words& words, LastUses& last_uses)
    : words_(words),
      last_uses_(last_uses),
      all_{AnyAddress(reserve(caps::kDeviceAddresses)), caps::kDeviceAddresses} {
  words.first_device_address = all_.begin;
}

std::optional<AnyRange> DeviceMemory::take_slot(std::size_t size) {
  Freed& freed = freed_.at(std::countr_zero(size));
  const AnyAddress next = all_.begin + words_.device_addresses_used;
  const AnyAddress fresh = next + (-next.value() % std::min(size, kPageSize));
  const bool has_room = size <= all_.end() - fresh;
  if (has_room && freed.slots.size() < caps::kFreedSlots &&
      (freed.slots.size() < 2 || freed.bytes < caps::kFreedSlotBytes)) {
    words_.device_addresses_used = fresh + size - all_.begin;
    return AnyRange{fresh, size};
  }
  if (freed.slots.empty()) return {};
  const AnyAddress oldest = freed.slots.front();
  freed.slots.pop_front();
  freed.bytes -= slots_[oldest].block.size;
  return AnyRange{oldest, size};
}

void* DeviceMemory::allocate(std::size_t size, HostAddress like, bool poison) {
  AnyRange block{{}, size};
  {
    const std::scoped_lock held(memory_lock());
    const std::optional<AnyRange> slot =
        size < all_.size / 16 && !has_stopped_ ? take_slot(slot_size(size)) : std::nullopt;
    if (!slot) return nullptr;
    // Arrays that all began at the start of a page would compete for the same lines of the cache.
    const std::size_t shift = size < kPageSize ? 0 : (++blocks_made_ * 7 * kAlignment) % kPageSize;
    block.begin = slot->begin + (slot->size / 4) + shift + (like.value() % kAlignment);
    slots_[slot->begin] = {*slot, {DeviceAddress(block.begin.value()), size}};
  }
  last_uses_.expect_many(block);
  if (poison) fill_with_poison(block);
  const Busy busy;
  words_.states.set(block, on_device(Value::unset));
  return block.begin.pointer();
}

bool DeviceMemory::release(void* block) {
  if (!holds(AnyAddress(block))) return false;
  const std::scoped_lock held(memory_lock());
  const auto after = slots_.upper_bound(AnyAddress(block));
  Slot* slot = after == slots_.begin() ? nullptr : &std::prev(after)->second;
  // The checks of the routines report a second release, and one of an address inside a block.
  if (!slot || slot->is_freed || slot->block.begin != DeviceAddress(block)) return true;
  slot->is_freed = true;
  words_.states.forget(any_side(slot->block));
  if (slot->block.size >= caps::kFreedSlotBytes) {
    give_back(slot->whole);
    last_uses_.give_back(any_side(slot->block));
    if (pages::are_in_use()) pages::give_back_aside(any_side(slot->block));
    words_.states.for_each_table(slot->whole.intersection(any_side(slot->block)), give_back);
  }
  Freed& freed = freed_.at(std::countr_zero(slot->whole.size));
  freed.slots.push_back(slot->whole.begin);
  freed.bytes += slot->block.size;
  return true;
}

void DeviceMemory::exchange(HostRange variable, DeviceAddress copy) {
  if (pages::are_in_use()) pages::enter_stores();
  const Busy busy;
  words_.states.swap(any_side(variable), AnyAddress(copy.value()));
  for (const AnyAddress place : {AnyAddress(copy.value()), AnyAddress(variable.begin.value())}) {
    if (CopyPair* pair = words_.pairs.find(place, true).pair) return words_.pairs.exchange(*pair);
  }
}

std::optional<DeviceMemory::Slot> DeviceMemory::slot_at(AnyAddress address) const {
  if (!holds(address)) return {};
  const std::scoped_lock held(memory_lock());
  const auto after = slots_.upper_bound(address);
  if (after == slots_.begin()) return {};
  Slot slot = std::prev(after)->second;
  slot.whole = slot.whole.hull({address, 1});
  return slot;
}

void DeviceMemory::expect_blocks(std::span<const DeviceMemory::Request> requests) {
  expected = requests;
}

void DeviceMemory::serve_cpu_device() {
  serving = this;
  // Where the device has a library of its own, what libomptarget allocates is never device memory.
  const auto modules = loaded_modules();
  const Library allocator =
      std::ranges::count(modules, Library::llvm_cpu_plugin, &LoadedModule::library) > 0
          ? Library::llvm_cpu_plugin
          : Library::llvm_offload;
  for (const LoadedModule& module : modules) {
    if (module.library() == allocator &&
        redirect_import(module, "free", reinterpret_cast<void*>(free_for_cpu_device)))
      redirect_import(module, "malloc", reinterpret_cast<void*>(allocate_for_cpu_device));
  }
}

}  // namespace mapsan::rebuilt
