#pragma once

#include <atomic>

#include "compiler/interface.h"
#include "observe/iterations/race_watch.h"
#include "observe/rebuilt/address_space.h"
#include "observe/rebuilt/device_memory.h"
#include "observe/rebuilt/rebuilt_modules.h"
#include "observe/rebuilt/reporter.h"
#include "observe/rebuilt/use_log.h"
#include "observe/traps.h"
#include "shadow/words.h"

namespace mapsan::rebuilt {

// Takes the calls that rebuilt code makes before its loads and stores, or else the accesses to closed pages. It keeps
// the record up to date, and reports the accesses that find a word in a state that they must not. There is at most
// one. Thread-safe.
class Observer {
 public:
  // Throws CannotCheck.
  static Observer& start(Listener listener);
  // For a program that is not rebuilt. Returns why that is not possible, or null.
  static const char* start_with_pages(Listener listener, const Traps& traps, ClaimSignal claim);
  // Null below level access. Safe in a signal handler.
  static Observer* running() { return the_observer_.load(std::memory_order_acquire); }

  // Has the rebuilt modules call it, also those that have been loaded since the last time.
  void attach_modules();
  // Under unified shared memory each word has one copy, and no access can be wrong.
  void stop_for_unified_memory();
  [[nodiscard]] bool has_stopped() const { return checker_.mask == 0; }

  // What the engine knows of the kernels that are running. `only` is null unless there is exactly one.
  // While one `notes_uses`, what kernels read and write is noted for `uses`.
  void set_kernels(const Site* only, bool notes_uses);
  // Null if it is not known.
  [[nodiscard]] const Site* kernel_of_thread() const {
    return this_thread.kernel ? this_thread.kernel : only_kernel_.load(std::memory_order_relaxed);
  }
  // From now on each access is told once more.
  void start_afresh();

  // The allocator has handed out a block. `is_kernels` if a kernel may use it.
  void allocated(AnyRange block, bool is_kernels);
  // Whether an access to the range could change the record or be reported. Safe in a signal handler.
  [[nodiscard]] bool may_matter(AnyRange range, bool is_only_read) const;
  // For a copy that a routine makes. Each side is taken for the one that its memory belongs to.
  void copy(AnyAddress to, AnyRange from, std::uintptr_t pc);

  void after_fork_in_child();

  Words words;
  LastUses last_uses;
  DeviceMemory device_memory{words, last_uses};
  RaceWatch races{words.pairs, last_uses, device_memory.all()};
  RebuiltFunctions functions;
  Reporter reporter;
  UseLog uses{words.states};
  // Null if the program is rebuilt.
  Watchpoints* watchpoints = nullptr;
  std::atomic<bool> has_watchpoints = true;
  AccessLog<WatchHit> ended_watches;
  // Signal handlers have made more accesses than could wait.
  std::atomic<bool> has_lost_accesses = false;

 private:
  friend class Check;

  Observer(Listener listener, WordState* states);

  inline static constinit std::atomic<Observer*> the_observer_ = nullptr;

  Checker checker_;
  std::atomic<const Site*> only_kernel_ = nullptr;
};

}  // namespace mapsan::rebuilt
