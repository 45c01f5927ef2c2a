#pragma once

#include <memory>
#include <span>
#include <vector>

#include "shadow/copy_pairs.h"
#include "shadow/word_states.h"

namespace mapsan::rebuilt {

// What the running kernels have done to each pair. Rebuilt code notes most accesses in the states of the
// words, and the observer notes the rest here. Thread-safe.
class UseLog {
 public:
  explicit UseLog(WordStates& states) : states_(states) {}

  // Before a kernel starts, for each pair that it may use.
  void forget(const CopyPair& pair);
  // For an access that comes to the observer.
  KernelUses& of(CopyPair& pair);
  // After the kernel. Null if it has not used the pair.
  std::shared_ptr<const KernelUses> take(CopyPair& pair);
  // No kernel is running any more, so none has a pointer to any uses.
  void clear();

  void after_fork_in_child() { lock_.unlock(); }

 private:
  WordStates& states_;
  SpinLock lock_;
  std::vector<std::pair<CopyPair*, std::shared_ptr<KernelUses>>> made_;
};

}  // namespace mapsan::rebuilt
