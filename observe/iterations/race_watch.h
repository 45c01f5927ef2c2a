#pragma once

#include <absl/container/inlined_vector.h>

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "observe/iterations/last_uses.h"
#include "observe/rebuilt/thread.h"
#include "process/inside_hook.h"
#include "shadow/copy_pairs.h"

// Follows the threads of rebuilt kernels through their directives, and notes where two accesses clash.
namespace mapsan::rebuilt {

struct WatchedKernel;

using Locks = absl::InlinedVector<std::uintptr_t, 2>;

struct WatchedThread {
  WatchedThread(WatchedKernel& of, Stamps& stamps) : kernel(of), order(stamps) {}

  [[nodiscard]] Clash::Guard guard() const;

  WatchedKernel& kernel;
  KernelThread order;
  // See QuickTests.
  std::array<std::uint64_t, kRecentStores> recent_stores{};
  // See Step::share_scalar.
  std::map<AnyAddress, std::string_view> scalars;
  Locks locks;
  int atomics = 0;
  int unchecked = 0;
  bool is_past_ordered = false;
  bool has_simd_loops = false;
  // For the next construct; 0 if there is none.
  std::uintptr_t team_limit = 0;
  std::uintptr_t thread_limit = 0;
};

struct WatchedKernel {
  // What a record's place stands for if its access has held locks.
  struct Locked {
    std::uintptr_t pc;
    Locks locks;
    bool operator<(const Locked& other) const {
      return std::tie(pc, locks) < std::tie(other.pc, other.locks);
    }
  };

  unsigned number = 0;
  AnyAddress stack_top;
  // See Step::kernel.
  std::string_view other_scalars;
  // What its first thread was doing before.
  WatchedKernel* outer = nullptr;
  WatchedThread* outer_thread = nullptr;

  // It guards all the rest.
  SpinLock lock;
  std::deque<WatchedThread> threads;
  std::vector<WatchedThread*> idle;
  std::map<Locked, std::uint32_t> locked_numbers;
  std::vector<const Locked*> locked;
  KernelRaces found;
};

// What each access needs of its thread.
struct ThreadInKernel {
  // Takes over the iterations that rebuilt code has begun without a call.
  void catch_up() {
    if (tests.last == 0) return;
    thread->order.skip_to(order.now = tests.now);
  }

  [[nodiscard]] std::uint64_t& recent_store(AnyAddress address) const {
    return thread->recent_stores[(address.value() - tests.first) / 8 % kRecentStores];
  }
  void note_store(AnyAddress address) const {
    recent_store(address) =
        (std::uint64_t{order.now} << 32) | static_cast<std::uint32_t>(address.value());
  }

  QuickTests tests{};
  OrderSummary order;
  // Null unless its accesses are checked, and may be without a look at the constructs.
  const LastUses* quick = nullptr;
  WatchedThread* thread = nullptr;
  // On the thread that has launched it.
  WatchedKernel* launched = nullptr;
};
[[gnu::tls_model("initial-exec")]] inline thread_local constinit ThreadInKernel watched;

// Meanwhile the thread may hold a lock of the watch, so what it allocates and frees must not reach the engine.
class InRaceWatch {
 public:
  InRaceWatch() : was_inside_(std::exchange(inside_hook, true)) {}
  ~InRaceWatch() { inside_hook = was_inside_; }
  InRaceWatch(const InRaceWatch&) = delete;
  InRaceWatch& operator=(const InRaceWatch&) = delete;

 private:
  Busy busy_;
  bool was_inside_;
};

// There is one. Thread-safe.
class RaceWatch {
 public:
  RaceWatch(const CopyPairs& of_devices, LastUses& uses, AnyRange device_memory);

  // On the thread that launches the kernel, whose part of the stack lies below `stack_top`.
  void kernel_starts(AnyAddress stack_top);
  KernelRaces kernel_ends();

  // See Checker.
  static std::uintptr_t step(unsigned step, std::uintptr_t first, std::uintptr_t second,
                             const void* pc, const void* stack_pointer);
  static void iteration(std::uintptr_t first, std::uintptr_t second, std::uintptr_t third);

  // For a block that a kernel's thread has got.
  void allocated(AnyRange block);
  // No kernel allocates there.
  [[nodiscard]] bool is_device_memory(AnyAddress address) const {
    return device_memory_.contains(address);
  }
  // See Whereabouts.
  std::uint64_t allocation_at(AnyAddress address);

  // For the records of a word.
  SpinLock& lock_of(AnyAddress address) {
    return locks_of_words_[address.value() / 8 % locks_of_words_.size()].lock;
  }

  void after_fork_in_child() {
    lock_.unlock();
    for (LockOfWords& each : locks_of_words_) each.lock.unlock();
  }

  const CopyPairs& pairs;
  LastUses& last_uses;
  Stamps stamps;

 private:
  struct alignas(64) LockOfWords {
    SpinLock lock;
  };
  struct Block {
    std::size_t size;
    std::uint64_t number;
  };

  std::uintptr_t take_step(WatchedThread& thread, Step step, std::uintptr_t first,
                           std::uintptr_t second, const KernelThread::Group& here);
  void start_kernel(WatchedKernel& kernel, unsigned flags, KernelThread::Group gangs);
  void enter(std::uintptr_t token, AnyAddress stack_top);
  void add_block(AnyRange block);
  void summarise();

  AnyRange device_memory_;
  std::array<LockOfWords, 251> locks_of_words_;
  SpinLock lock_;
  unsigned running_ = 0;
  unsigned started_ = 0;
  // What the running kernels have allocated. A block goes when another takes its place.
  std::map<AnyAddress, Block> blocks_;
  std::atomic<std::uint64_t> allocations_ = 0;
  std::atomic<bool> has_blocks_ = false;
};

}  // namespace mapsan::rebuilt
