#pragma once

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "observe/pages/page_table.h"
#include "observe/rebuilt/thread.h"
#include "process/inside_hook.h"
#include "process/locks.h"

// exports.map lets these through, and nothing else.
#define MAPSAN_HOOK extern "C" [[gnu::visibility("default")]]
#define MAPSAN_CALLER reinterpret_cast<std::uintptr_t>(__builtin_return_address(0))

namespace mapsan {

struct ConstructRun;
// The construct that this thread is carrying out, if any.
[[gnu::tls_model("initial-exec")]] inline thread_local ConstructRun* current_run = nullptr;

constexpr int kNoKernel = -1;
// The virtual device whose kernel this thread is running. The threads that a kernel starts inherit it.
[[gnu::tls_model("initial-exec")]] inline thread_local int kernel_device = kNoKernel;

// Whether this thread is in a kernel of libgomp's, or in a parallel region of one. Without a device, the host's
// own threads run those.
[[gnu::tls_model("initial-exec")]] inline thread_local bool serves_kernel = false;

inline void set_kernel_device(int device) {
  kernel_device = device;
  rebuilt::this_thread.in_kernel = device == kNoKernel ? 0 : 1;
}

// Whether the program has neither threads of its own, nor handlers for signals that may come at any time.
inline constinit std::atomic<bool> program_is_plain = true;

// Marks the thread as inside a hook, and keeps mapsan's own work from changing errno.
class HookScope {
 public:
  HookScope() : outer_(std::exchange(inside_hook, true)), errno_(errno) {
    // Only the program's own code is worth running from a copy.
    pages::tracing.fuel = 0;
  }
  ~HookScope() {
    inside_hook = outer_;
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
