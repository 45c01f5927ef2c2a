#pragma once

#include <pthread.h>

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "observe/access_log.h"
#include "observe/traps.h"
#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan {

// What the traps on the host and on a device share: their queues.
template <typename Interface>
class QueueingTraps : public Interface {
 public:
  bool has_accesses() override { return log.pending(); }

  std::vector<TrappedAccess> take_accesses() override {
    std::vector<TrappedAccess> accesses = log.take();
    for (TrappedAccess& access : accesses) {
      if (!c_library.contains(HostAddress(access.pc))) access.caller = 0;
    }
    return accesses;
  }

  std::vector<Unchecked> take_unchecked() override {
    say_if_overflowed(log);
    return std::exchange(unchecked_, {});
  }

  AccessLog<TrappedAccess> log;
  const HostRange c_library = module_range(reinterpret_cast<const void*>(&pthread_self));

 protected:
  void leave_unchecked(const std::string& what, const std::string& why) {
    if (told_.insert(what + why).second) unchecked_.push_back({what, why});
  }

  void say_if_overflowed(AccessLog<TrappedAccess>& any_log) {
    if (any_log.overflowed.exchange(false)) {
      leave_unchecked("some faulty accesses", "mapsan keeps only the first " +
                                                  caps::number(caps::kQueuedAccesses) +
                                                  " between one construct and the next");
    }
  }

 private:
  std::set<std::string> told_;
  std::vector<Unchecked> unchecked_;
};

}  // namespace mapsan
