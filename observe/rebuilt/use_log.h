#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "shadow/copy_pairs.h"

namespace mapsan::rebuilt {

// Owns what the running kernels have done to each pair. Thread-safe.
class UseLog {
 public:
  // At a kernel's first access to the pair.
  KernelUses& begin(CopyPair& pair) {
    const AnyRange storage = pair.range(pair.is_exchanged);
    auto made =
        std::make_shared<KernelUses>(HostRange{HostAddress(storage.begin.value()), storage.size});
    const std::scoped_lock held(lock_);
    if (!pair.uses) pair.uses = open_.emplace_back(&pair, std::move(made)).second.get();
    return *pair.uses;
  }

  // Ends and returns the uses for which `is_own` holds. With `is_last`, no kernel is left to add to any.
  template <typename Test>
  std::vector<std::shared_ptr<const KernelUses>> take(bool is_last, const Test& is_own) {
    const std::scoped_lock held(lock_);
    std::vector<std::shared_ptr<const KernelUses>> taken;
    std::erase_if(open_, [&](const auto& each) {
      const auto& [pair, uses] = each;
      const bool is_taken = is_own(*pair, uses->read.storage());
      if (is_taken) taken.push_back(uses);
      if (is_taken || is_last) pair->uses = nullptr;
      return is_taken || is_last;
    });
    ended_.insert(ended_.end(), taken.begin(), taken.end());
    if (is_last) ended_.clear();
    return taken;
  }

  void after_fork_in_child() { lock_.unlock(); }

 private:
  SpinLock lock_;
  std::vector<std::pair<CopyPair*, std::shared_ptr<KernelUses>>> open_;
  // A kernel that is still running may have a pointer to these.
  std::vector<std::shared_ptr<const KernelUses>> ended_;
};

}  // namespace mapsan::rebuilt
