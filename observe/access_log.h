#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "shadow/caps.h"

namespace mapsan {

// Where signal handlers leave what they have caught.
template <typename Seen>
class AccessLog {
 public:
  void add(const Seen& access) {
    for (Entry& entry : entries_) {
      State expected = State::empty;
      if (!entry.state.compare_exchange_strong(expected, State::filling)) continue;
      entry.access = access;
      entry.state = State::full;
      pending_ = true;
      return;
    }
    overflowed = true;
  }

  // Something has happened that needs no entry.
  void wake() { pending_ = true; }

  [[nodiscard]] bool pending() const { return pending_.load(std::memory_order_relaxed); }

  std::vector<Seen> take() {
    std::vector<Seen> taken;
    if (!pending_.exchange(false)) return taken;
    for (Entry& entry : entries_) {
      if (entry.state != State::full) continue;
      taken.push_back(entry.access);
      entry.state = State::empty;
    }
    return taken;
  }

  std::atomic<bool> overflowed = false;

 private:
  enum class State : std::uint8_t { empty, filling, full };
  struct Entry {
    std::atomic<State> state;
    Seen access;
  };

  std::array<Entry, caps::kQueuedAccesses> entries_{};
  std::atomic<bool> pending_ = false;
};

}  // namespace mapsan
