#pragma once

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "observe/rebuilt/thread.h"
#include "process/locks.h"

// exports.map lets these through, and nothing else.
#define MAPSAN_HOOK extern "C" [[gnu::visibility("default")]]
#define MAPSAN_CALLER reinterpret_cast<std::uintptr_t>(__builtin_return_address(0))

namespace mapsan {

// Set while this thread is inside mapsan or a forwarded call. Runtimes call their own entry points,
// and those calls are not the program's.
[[gnu::tls_model("initial-exec")]] inline thread_local bool inside_hook = false;

// How many of the program's parallel regions are around this thread.
[[gnu::tls_model("initial-exec")]] inline thread_local int parallel_regions = 0;

struct ConstructRun;
// The construct that this thread is carrying out, if any.
[[gnu::tls_model("initial-exec")]] inline thread_local ConstructRun* current_run = nullptr;

constexpr int kNoKernel = -1;
// The virtual device whose kernel this thread is running. The threads that a kernel starts inherit it.
[[gnu::tls_model("initial-exec")]] inline thread_local int kernel_device = kNoKernel;

inline void set_kernel_device(int device) {
  kernel_device = device;
  rebuilt::this_thread.in_kernel = device == kNoKernel ? 0 : 1;
}

// Whether the program has neither threads of its own, nor handlers for signals that may come at any time.
inline constinit std::atomic<bool> program_is_plain = true;
inline constinit std::atomic<bool> program_has_threads = false;
// Set at level access, to close the pages that were opened for mapsan and the runtime.
inline constinit std::atomic<void (*)()> on_return_to_program = nullptr;

// The handler or the new thread must not meet a closed page of the stack, so those are opened at once.
inline void program_stops_being_plain() {
  const int saved = errno;
  const auto resume = on_return_to_program.load();
  if (program_is_plain.exchange(false) && resume && !inside_hook && !current_run) resume();
  errno = saved;
}

// Marks the thread as inside a hook, and keeps mapsan's own work from changing errno.
class HookScope {
 public:
  HookScope() : outer_(std::exchange(inside_hook, true)), errno_(errno) {}
  ~HookScope() {
    inside_hook = outer_;
    const auto resume = on_return_to_program.load(std::memory_order_relaxed);
    if (resume && !outer_ && !current_run) resume();
    errno = errno_;
  }
  HookScope(const HookScope&) = delete;
  HookScope& operator=(const HookScope&) = delete;

  template <typename Call>
  auto forward(const Call& call) {
    assert(holds_no_lock());
    errno = errno_;
    const auto result = call();
    errno_ = errno;
    return result;
  }

  // For a call that may run the program's own code, whose calls are to be checked in turn.
  template <typename Call>
  void run_program(const Call& call) {
    inside_hook = false;
    forward([&] { return call(), 0; });
    inside_hook = true;
  }

 private:
  bool outer_;
  int errno_;
};

}  // namespace mapsan
