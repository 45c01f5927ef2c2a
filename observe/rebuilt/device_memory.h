#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <deque>
#include <optional>
#include <span>

#include "observe/iterations/last_uses.h"
#include "process/locks.h"
#include "shadow/words.h"

namespace mapsan::rebuilt {

// The memory of the devices that run in this process. Each block has a slot, which is many times as long as
// the block and holds nothing else. The rest of the slot can be used, so a kernel goes on after it has left its
// block. Thread-safe.
class DeviceMemory {
 public:
  // The host's code may rely on any alignment that the host's storage has, up to that of a vector.
  static constexpr std::size_t kAlignment = 64;
  struct Request {
    std::size_t size;
    bool poison;
  };

  DeviceMemory(Words& words, LastUses& last_uses);

  // The block is unset. It is aligned as `like` is, up to kAlignment. It needs no poison if a
  // copy is about to fill it. Null if there is no room.
  void* allocate(std::size_t size, HostAddress like, bool poison);
  // Returns false if the block is not from here.
  bool release(void* block);
  // A variable and its copy are about to change places.
  void exchange(HostRange variable, DeviceAddress copy);

  // From now on it gives no more blocks.
  void stop() { has_stopped_ = true; }

  // These two need no lock.
  [[nodiscard]] AnyRange all() const { return all_; }
  [[nodiscard]] bool holds(AnyAddress address) const { return all_.contains(address); }
  struct Slot {
    AnyRange whole;
    DeviceRange block;
    bool is_freed = false;
  };
  [[nodiscard]] std::optional<Slot> slot_at(AnyAddress address) const;

  // Has LLVM's CPU device take its blocks from here: those that this thread's next call into the runtime
  // allocates, in order.
  void serve_cpu_device();
  static void expect_blocks(std::span<const Request> requests);

 private:
  // The freed slots of one size, oldest first.
  struct Freed {
    std::deque<AnyAddress> slots;
    std::size_t bytes = 0;
  };

  std::optional<AnyRange> take_slot(std::size_t size);

  Words& words_;
  LastUses& last_uses_;
  AnyRange all_;
  std::size_t blocks_made_ = 0;
  std::atomic<bool> has_stopped_ = false;
  absl::btree_map<AnyAddress, Slot> slots_;
  std::array<Freed, 64> freed_;
};

}  // namespace mapsan::rebuilt
