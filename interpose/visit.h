#pragma once

#include <cstdint>
#include <vector>

#include "interpose/contents/content_checks.h"
#include "shadow/plan.h"

namespace mapsan {

// A hash of all that a launch's plan depends on, other than the model. 0 stands for none.
using Signature = std::uint64_t;

// A construct between its hook's entry and return.
struct Visit {
  explicit Visit(const Construct& construct) : plan(construct) {}

  Plan plan;
  ContentVisit contents;
  Visit* outer = nullptr;
  // Set if the launch could be repeated, and for as long as it has found nothing.
  Signature signature = 0;
  std::uint64_t disturbances = 0;
  // It runs on a lease, and the model may never hear of it.
  bool repeated = false;
  bool arguments_due = false;
  bool kernel_over = false;
  // Reported when the construct began, and not again when its kernel ends.
  bool storage_died = false;
  // Whether its kernel is code that runs in this process.
  bool runs_here = true;
  std::vector<DriverEvent> driver_events;
  // What was found of a GPU kernel before it ran, in case it dies.
  std::vector<Finding> suspicions;
};

}  // namespace mapsan
