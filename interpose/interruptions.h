#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "shadow/buffer.h"

// The engine takes locks and allocates memory. A signal handler that has interrupted mapsan or the allocator
// can do neither, so what it has to tell the engine waits until the interrupted code has finished.
namespace mapsan::interruptions {

[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool inside_allocator = false;
inline constinit std::atomic<bool> any_postponed = false;

// These three are safe in a signal handler.

// Whether the calling thread would wait for itself in the engine, or find the allocator halfway.
bool must_postpone();
// `range` is one part of the buffer of the call at `pc`.
void postpone_buffer(Buffer::Use use, std::string_view routine, HostRange range, std::uintptr_t pc);
// In the child.
void postpone_fork();

// Tells the engine. This must come before any other event, which could change what is stale.
void catch_up();
// The same, unless the caller of the allocator may hold a lock that the engine needs.
void catch_up_after_allocator(std::uintptr_t caller);

// Marks the thread while it is in a hook on the allocator.
class InAllocator {
 public:
  // `caller` is 0 for mapsan's own calls.
  explicit InAllocator(std::uintptr_t caller)
      : caller_(caller), outer_(std::exchange(inside_allocator, true)) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  ~InAllocator() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    inside_allocator = outer_;
    if (caller_ != 0 && any_postponed.load(std::memory_order_relaxed)) [[unlikely]]
      catch_up_after_allocator(caller_);
  }
  InAllocator(const InAllocator&) = delete;
  InAllocator& operator=(const InAllocator&) = delete;

 private:
  std::uintptr_t caller_;
  bool outer_;
};

}  // namespace mapsan::interruptions
