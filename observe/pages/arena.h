#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "observe/pages/trap_budget.h"
#include "shadow/caps.h"
#include "shadow/trapped_access.h"

namespace mapsan::cpu {

constexpr std::size_t kPage = 4096;
constexpr std::size_t kWord = sizeof kPoison;

struct Page {
  std::atomic<bool> closed = false;
  // At some time it could be written unseen.
  std::atomic<bool> was_open = false;
  std::atomic<std::uint32_t> traps = 0;
  Watched reason = Watched::stale;
};

// A device block between guards. Signal handlers read it.
struct Block {
  enum class State : std::uint8_t { unused, live, freed };

  std::atomic<State> state = State::unused;
  DeviceRange range;
  // Whole pages, the last of which the block ends with, or has less than its alignment in.
  DeviceRange pages;
  bool poisoned = false;
  // A bit for each kind of access that has been logged since the block was armed.
  std::atomic<std::uint32_t> logged = 0;
  // How many pages around it have been opened, so that a kernel can go on after a miss.
  std::atomic<int> guards_opened = 0;

  // The rest matters while a kernel has armed it.
  std::atomic<bool> armed = false;
  DeviceRange valid;
  HostRange kernel_code;
  std::vector<Page> page_states;
  // As in Armed.
  WordStates* states = nullptr;
  // For each word from `valid.begin` on, whether a store to it has been seen. A store of a byte or a
  // bit-field may leave a word looking like poison.
  std::vector<std::atomic<bool>> written;
  // Set until a word may have been read that the kernel had not written.
  std::atomic<bool> is_unread = false;

  // For a range inside `valid` that is not empty.
  [[nodiscard]] DeviceRange words_around(DeviceRange inside) const {
    const std::size_t first = (inside.begin - valid.begin) / kWord * kWord;
    const std::size_t last = (inside.end() - valid.begin + kWord - 1) / kWord * kWord;
    return valid.intersection({valid.begin + first, last - first});
  }
};

// Gives each block gigabytes of inaccessible addresses on either side, and takes a freed block's
// addresses back last. Each block is mapped a second time, kAlias higher and never protected.
class Arena {
 public:
  static constexpr std::size_t kSlotSize = 2 * caps::kLargestGuardedBlock;
  static constexpr std::size_t kAlias = caps::kGuardedBlocks * kSlotSize;

  bool reserve();
  // A block begins `offset` bytes after a multiple of `unit`.
  struct Alignment {
    std::size_t unit;
    std::size_t offset;
  };
  // Null if the block is too large, or slots or memory mappings have run out.
  void* allocate(std::size_t size, Alignment alignment, bool poison);
  // Returns false if the address is not the arena's.
  bool release(void* address);
  // The block whose slot has the address in it, or null. Safe in a signal handler.
  Block* block_near(std::uintptr_t address);

  // These are safe in a signal handler.
  static bool protect(DeviceRange pages, bool closed);
  static bool open_guard_page(Block& block, std::uintptr_t address);
  // Makes the guards inaccessible again.
  void close_guards(Block& block) const;

  // The two mappings of a block make it shared memory, of which a forked child needs its own copy.
  void unshare();

 private:
  [[nodiscard]] std::uintptr_t slot_of(const Block& block) const;

  std::uintptr_t base_ = 0;
  std::array<Block, caps::kGuardedBlocks> blocks_;
  std::deque<Block*> vacant_;
};

}  // namespace mapsan::cpu
