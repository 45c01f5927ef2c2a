#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <deque>

#include "shadow/host_storage.h"

namespace mapsan {

// The task of a nowait construct. Its map items were evaluated when it was created, so storage
// that has died since then is storage that they still name.
struct Task {
  // How many deaths had been logged by then.
  std::uint64_t deaths_before = 0;
  // The innermost frames of the thread that created it.
  absl::InlinedVector<Frame, 4> frames;
};

// The latest deallocations made while some task was unfinished.
class DeathLog {
 public:
  static constexpr int kRemembered = 4096;

  void add(Death death) {
    if (deaths_.size() == kRemembered) deaths_.pop_front();
    deaths_.push_back(std::move(death));
    ++count_;
  }
  void clear() { deaths_.clear(); }
  [[nodiscard]] std::uint64_t count() const { return count_; }

  // The first since the task was created that took some of `range`.
  [[nodiscard]] const Death* since(const Task& task, HostRange range) const {
    const std::size_t newer = std::min<std::uint64_t>(count_ - task.deaths_before, deaths_.size());
    for (std::size_t index = deaths_.size() - newer; index < deaths_.size(); ++index) {
      if (deaths_[index].range.overlaps(range)) return &deaths_[index];
    }
    return nullptr;
  }

 private:
  std::deque<Death> deaths_;
  std::uint64_t count_ = 0;
};

}  // namespace mapsan
