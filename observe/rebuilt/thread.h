#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "shadow/caps.h"
#include "shadow/copy_pairs.h"
#include "shadow/directive_notes.h"
#include "shadow/source.h"

namespace mapsan::rebuilt {

// What the engine says of an access that it has been told of.
struct Answer {
  // It would say the same of the same instruction anywhere in this range, until the next construct.
  AnyRange extent;
  // That memory is for the side that has made the access to use, and its state should say so.
  bool is_own = false;
  // The host's code works in the device's place there.
  bool counts_as_kernel = false;
};

// An access of which the engine has been told, and that stands for others like it.
struct Told {
  std::uintptr_t pc = 0;
  std::uint64_t likeness = 0;
  std::uint64_t generation = 0;
  Answer answer;
};

// What the exact check keeps for each thread.
struct Thread {
  // Rebuilt code reads this: 1 while the thread runs a kernel on the virtual device.
  std::uint8_t in_kernel = 0;
  bool is_busy = false;
  // How many DO CONCURRENT loops of the host it is in, and whether they have stored to a mapped array.
  int concurrent_loops = 0;
  bool loop_has_stored = false;
  // How many of mapsan's own signal handlers it is in.
  int own_handlers = 0;
  // On the thread that has launched a kernel: its site, and where the kernel's part of the stack begins.
  const Site* kernel = nullptr;
  // See Checker::copy_for.
  const void* copies_for = nullptr;
  AnyAddress kernel_stack;
  // Of the construct that the thread is about to start.
  ItemNames item_names;
  DirectiveNotes directive_notes;
  CopyPairs::Cache cache;
  // The latest that it has looked up, which need no lock.
  std::array<Told, 16> told;

  // The accesses of signal handlers that have interrupted the thread while it was busy.
  struct Waiting {
    AnyRange range;
    unsigned how = 0;
    std::uintptr_t pc = 0;
  };
  std::array<Waiting, caps::kInterruptingAccesses> waiting;
  std::size_t waiting_count = 0;
};

[[gnu::tls_model("initial-exec")]] inline thread_local constinit Thread this_thread;

void check_waiting_accesses();

// For a signal that an access of the program's has raised. Its handler may do what a call at that place may.
struct InOwnHandler {
  InOwnHandler() { ++this_thread.own_handlers; }
  ~InOwnHandler() { --this_thread.own_handlers; }
  InOwnHandler(const InOwnHandler&) = delete;
  InOwnHandler& operator=(const InOwnHandler&) = delete;
};

// Marks the thread while it may hold a lock of the record, which a signal handler must not wait for.
class Busy {
 public:
  Busy() : was_busy_(std::exchange(this_thread.is_busy, true)) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  ~Busy() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!was_busy_ && this_thread.waiting_count > 0) [[unlikely]]
      check_waiting_accesses();
    this_thread.is_busy = was_busy_;
  }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;

 private:
  bool was_busy_;
};

}  // namespace mapsan::rebuilt
