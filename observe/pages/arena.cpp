#include "observe/pages/arena.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <span>

#include "process/plugin_lock.h"
#include "shadow/caps.h"
#include "shadow/trapped_access.h"

namespace mapsan::cpu {
namespace {

// By system call, since mmap is hooked. Returns 0 on failure.
std::uintptr_t map(std::uintptr_t address, std::size_t size, long protection, long flags) {
  const long result =
      syscall(SYS_mmap, address, size, protection,
              flags | MAP_ANONYMOUS | MAP_NORESERVE | (address != 0 ? MAP_FIXED : 0), -1L, 0L);
  return result == -1 ? 0 : static_cast<std::uintptr_t>(result);
}

void make_inaccessible(std::uintptr_t address, std::size_t size) {
  map(address, size, PROT_NONE, MAP_PRIVATE);
}

// With an old size of 0, shared pages are mapped once more.
bool map_again(std::uintptr_t from, std::size_t size, std::uintptr_t to) {
  return syscall(SYS_mremap, from, 0L, size, long{MREMAP_MAYMOVE | MREMAP_FIXED}, to) != -1;
}

}  // namespace

bool Arena::reserve() {
  // A block takes four memory mappings, and half of all are left to the program.
  std::size_t most_mappings = 65530;
  std::ifstream("/proc/sys/vm/max_map_count") >> most_mappings;
  base_ = map(0, 2 * kAlias, PROT_NONE, MAP_PRIVATE);
  if (base_ == 0) return false;
  for (Block& block : std::span(blocks_).first(std::min(caps::kGuardedBlocks, most_mappings / 8)))
    vacant_.push_back(&block);
  return true;
}

std::uintptr_t Arena::slot_of(const Block& block) const {
  return base_ + (static_cast<std::size_t>(&block - blocks_.data()) * kSlotSize);
}

void* Arena::allocate(std::size_t size, Alignment alignment, bool poison) {
  const std::scoped_lock held(*plugin_lock);
  if (vacant_.empty() || size > caps::kLargestGuardedBlock) return nullptr;
  Block& block = *vacant_.front();
  close_guards(block);
  // An end that is not aligned gets a page to itself, so that watching it traps few other accesses.
  const std::size_t tail = (alignment.offset + size) % alignment.unit;
  const std::size_t front = (size - std::min(size, tail) + kPage - 1) / kPage * kPage;
  const std::size_t mapped = front + (tail > 0 ? kPage : 0);
  const std::uintptr_t first = slot_of(block) + (kSlotSize / 4);
  if (map(first, mapped, PROT_READ | PROT_WRITE, MAP_SHARED) == 0 ||
      !map_again(first, mapped, first + kAlias)) {
    make_inaccessible(first, mapped);
    return nullptr;
  }
  vacant_.pop_front();
  block.pages = {DeviceAddress(first), mapped};
  block.range = {DeviceAddress(first + front + tail - size), size};
  block.valid = block.range;
  block.poisoned = poison;
  block.logged = 0;
  block.page_states = std::vector<Page>(mapped / kPage);
  block.written.clear();
  if (poison)
    std::fill_n(static_cast<std::uint32_t*>(block.pages.begin.pointer()), mapped / sizeof kPoison,
                kPoison);
  block.state = Block::State::live;
  return block.range.begin.pointer();
}

bool Arena::release(void* address) {
  Block* block = block_near(DeviceAddress(address).value());
  if (!block) return false;
  const std::scoped_lock held(*plugin_lock);
  if (block->state != Block::State::live) return true;
  block->state = Block::State::freed;
  block->armed = false;
  block->logged = 0;
  block->guards_opened = 0;
  make_inaccessible(slot_of(*block), kSlotSize);
  make_inaccessible(block->pages.begin.value() + kAlias, block->pages.size);
  block->written = std::vector<std::atomic<bool>>();
  vacant_.push_back(block);
  return true;
}

Block* Arena::block_near(std::uintptr_t address) {
  return base_ != 0 && address - base_ < kAlias ? &blocks_[(address - base_) / kSlotSize] : nullptr;
}

bool Arena::protect(DeviceRange pages, bool closed) {
  return mprotect(pages.begin.pointer(), pages.size, closed ? PROT_NONE : PROT_READ | PROT_WRITE) ==
         0;
}

bool Arena::open_guard_page(Block& block, std::uintptr_t address) {
  return ++block.guards_opened <= caps::kOpenedGuardPages &&
         protect({DeviceAddress(address / kPage * kPage), kPage}, false);
}

void Arena::close_guards(Block& block) const {
  if (block.guards_opened.exchange(0) == 0) return;
  const std::uintptr_t slot = slot_of(block);
  const std::uintptr_t first = slot + (kSlotSize / 4);
  const std::uintptr_t last = block.state == Block::State::live ? block.pages.end().value() : first;
  make_inaccessible(slot, first - slot);
  make_inaccessible(last, slot + kSlotSize - last);
}

void Arena::unshare() {
  for (Block& block : blocks_) {
    if (block.state != Block::State::live) continue;
    const std::uintptr_t first = block.pages.begin.value();
    block.armed = false;
    if (map(first, block.pages.size, PROT_READ | PROT_WRITE, MAP_SHARED) == 0) continue;
    std::memcpy(block.pages.begin.pointer(), (block.pages.begin + kAlias).pointer(),
                block.pages.size);
    map_again(first, block.pages.size, first + kAlias);
  }
}

}  // namespace mapsan::cpu
