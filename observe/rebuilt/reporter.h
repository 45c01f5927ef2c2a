#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include "observe/access_log.h"
#include "observe/rebuilt/thread.h"
#include "shadow/access.h"
#include "shadow/spin_lock.h"

namespace mapsan::rebuilt {

// Adds the callers of the first call. Returns whether one of them is the delivery of a signal to the program.
bool unwind(Access& access);

// Where the accesses go.
struct Listener {
  // Returns nothing if the thread is inside mapsan, and cannot take the access now.
  std::optional<Answer> (*take)(const Access& access);
  // A signal handler has queued an access, and may end the process next.
  void (*queued_by_handler)();
};

// Tells the listener of each access, but not again of one like it. The thread must be Busy.
class Reporter {
 public:
  explicit Reporter(Listener listener) : listener_(listener) {}

  // These two take the instruction from `access.calls`, to which the second adds its callers.
  const Answer* earlier_answer(const Access& access);
  Answer tell(Access& access);
  // From now on each access is told once more.
  void start_afresh() { generation_.fetch_add(1, std::memory_order_relaxed); }

  void after_fork_in_child() { lock_.unlock(); }

  // What could not be told at once.
  AccessLog<Access> queued;

 private:
  static constexpr std::size_t kWays = 8;

  std::array<Told, kWays>& told_of(const Access& access) {
    return told_[access.calls.front() * 0x9e3779b97f4a7c15 >> 55];
  }

  Listener listener_;
  std::atomic<std::uint64_t> generation_ = 1;
  std::array<std::array<Told, kWays>, 512> told_;
  std::size_t replaced_ = 0;
  SpinLock lock_;
};

}  // namespace mapsan::rebuilt
