#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "shadow/caps.h"
#include "shadow/spin_lock.h"
#include "shadow/word_state.h"

namespace mapsan {

// Gives each distinct key a number, which is short enough to be kept for every word. It allocates nothing,
// and takes its lock only for a new key.
class Causes {
 public:
  // The first word is never 0.
  using Key = std::array<std::uintptr_t, 3>;

  // 0 if there are too many.
  Cause number_of(const Key& key) {
    for (std::size_t slot = (key[0] + (31 * key[1]) + (961 * key[2])) * 0x9e3779b97f4a7c15 >> 47;;
         slot = (slot + 1) % slots_.size()) {
      Cause number = slots_[slot].load(std::memory_order_acquire);
      if (number == 0) number = add(slot, key);
      const Key& known = keys_[number];
      if (number == 0 || (known[0] == key[0] && known[1] == key[1] && known[2] == key[2]))
        return number;
    }
  }
  // All zeros for 0.
  [[nodiscard]] const Key& key_of(Cause number) const { return keys_[number]; }
  [[nodiscard]] bool is_full() const { return count_ == caps::kMostCauses; }

  void after_fork_in_child() { lock_.unlock(); }

 private:
  // Another thread may have filled the slot meanwhile.
  [[gnu::noinline]] Cause add(std::size_t slot, const Key& key) {
    const std::scoped_lock held(lock_);
    if (slots_[slot] == 0 && !is_full()) {
      keys_[++count_] = key;
      slots_[slot] = count_.load();
    }
    return slots_[slot];
  }

  // Whoever makes this object gives it memory that is all zeros.
  std::array<std::atomic<Cause>, std::size_t{1} << 17> slots_;
  std::array<Key, caps::kMostCauses + 1> keys_;
  std::atomic<Cause> count_;
  SpinLock lock_;
};

}  // namespace mapsan
