#pragma once

#include <sched.h>

#include <atomic>

namespace mapsan {

// What a thread does while another holds a lock that it spins on. The copy of a dying process has no other
// threads, and so must not wait for them.
inline constinit auto* wait_for_holder = &sched_yield;

// For a few instructions that a signal handler may need too. The handler must not take it while the code
// that it has interrupted holds it.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) {
      for (int tries = 0; held_.load(std::memory_order_relaxed); ++tries) {
        if (tries > 100) wait_for_holder();
      }
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace mapsan
