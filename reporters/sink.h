#pragma once

#include <functional>

#include "checks/finding.h"
#include "reporters/channel.h"
#include "reporters/report.h"
#include "shadow/api_call.h"
#include "shadow/plan.h"

namespace mapsan {

// Where the engine puts all that it has to tell. Thread-safe.
class Sink {
 public:
  virtual ~Sink() = default;

  // Under halt-on-error this does not return from an error.
  virtual void publish(Results results) = 0;
  // The counter starts at 0, and the engine raises it.
  virtual Counter* tally(const Tally& tally) = 0;
  // Likewise, for how many of the directive's kernels are running. A crash may leave no time to say more.
  virtual Counter* count_running(const Site& kernel, int device) = 0;

  // For the trace and the timeline: the plan's latest steps, under the lock of the model, and a
  // routine that has returned.
  virtual void record(const Plan& plan) = 0;
  virtual void record(const ApiCall& call) = 0;
  // For --transfers. `changed` is called the first time, unless it is empty; see Cost.
  virtual void charge(const Charge& charge, const std::function<std::string()>& changed) = 0;
};

}  // namespace mapsan
