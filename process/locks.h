#pragma once

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <ranges>

// All of mapsan's locks. None is held across a call into a runtime or a driver.
namespace mapsan {

// A thread takes them in this order only, and so does the fork handler.
enum class LockName : std::uint8_t {
  startup,
  // The tables of the hooks: libgomp's images and places, LLVM's strings, detached tasks and ended threads.
  gomp_tables,
  llvm_strings,
  task_tables,
  // The transfers that MPI or the operating system has yet to complete.
  pending_transfers,
  names,
  virtual_devices,
  model,
  publisher,
  symbols,
  plugins,
  // A fork must not leave the child with the dynamic loader's list of modules locked.
  module_list,
};
constexpr std::size_t kLockCount = static_cast<std::size_t>(LockName::module_list) + 1;

// It spins briefly before it sleeps, since waking a thread takes longer than most holders do. A debug
// build asserts the order.
class Lock {
 public:
  void lock() {
    assert(!held_from_here_on());
    pthread_mutex_lock(&mutex_);
    holder_.store(this_thread(), std::memory_order_relaxed);
  }
  void unlock() {
    holder_.store(nullptr, std::memory_order_relaxed);
    pthread_mutex_unlock(&mutex_);
  }

  [[nodiscard]] bool is_free() const { return holder_ == nullptr; }
  // Unlike that, this also sees a thread that is just taking or releasing it.
  [[nodiscard]] bool can_be_taken() {
    return pthread_mutex_trylock(&mutex_) == 0 && pthread_mutex_unlock(&mutex_) == 0;
  }
  // Whether the calling thread holds this lock or a later one.
  [[nodiscard]] bool held_from_here_on() const {
    return holder_ == this_thread() || (!last_ && this[1].held_from_here_on());
  }

 private:
  friend struct Locks;
  static const void* this_thread() { return __builtin_thread_pointer(); }

  alignas(64) pthread_mutex_t mutex_ = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
  std::atomic<const void*> holder_ = nullptr;
  bool last_ = false;
};

struct Locks {
  constexpr Locks() noexcept { all.back().last_ = true; }

  void lock() { std::ranges::for_each(all, &Lock::lock); }
  void unlock() { std::ranges::for_each(std::views::reverse(all), &Lock::unlock); }
  [[nodiscard]] bool are_free() const { return std::ranges::all_of(all, &Lock::is_free); }

  std::array<Lock, kLockCount> all;
};

// A module that mapsan loads would have a copy of its own, so it is handed its lock instead.
inline constinit Locks locks;

inline Lock& lock_named(LockName name) { return locks.all[static_cast<std::size_t>(name)]; }
inline bool holds_no_lock() { return !locks.all.front().held_from_here_on(); }

}  // namespace mapsan
