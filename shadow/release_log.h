#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>

#include "shadow/caps.h"
#include "shadow/host_storage.h"

namespace mapsan {

// The latest deallocations made while some nowait construct was unfinished.
class ReleaseLog {
 public:
  void add(StorageRelease release) {
    if (releases_.size() == caps::kFreedHostBlocks) releases_.pop_front();
    releases_.push_back(std::move(release));
    ++count_;
  }
  void clear() { releases_.clear(); }
  [[nodiscard]] std::uint64_t count() const { return count_; }

  // The first that took some of `range`, after the log had reached the count `earlier`.
  [[nodiscard]] const StorageRelease* since(std::uint64_t earlier, HostRange range) const {
    const std::size_t newer = std::min<std::uint64_t>(count_ - earlier, releases_.size());
    for (std::size_t index = releases_.size() - newer; index < releases_.size(); ++index) {
      if (releases_[index].range.overlaps(range)) return &releases_[index];
    }
    return nullptr;
  }

 private:
  std::deque<StorageRelease> releases_;
  std::uint64_t count_ = 0;
};

}  // namespace mapsan
