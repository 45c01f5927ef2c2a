#pragma once

#include <vector>

#include "shadow/allocations.h"
#include "shadow/shadow.h"
#include "shadow/tasks.h"

namespace mapsan {

struct MappingOnDevice {
  Mapping* mapping;
  int device;
};

// All that mapsan knows of a process's offloading, and how events other than constructs change it.
struct Model {
  explicit Model(const Environment& environment) : shadow(environment) {}

  // Before the runtime acts, since another thread may be given a freed address before it returns.
  void apply_call(const ApiCall& call);
  void apply_result(const ApiCall& call);
  // Before the plan is settled: device copies whose address the program knows become freed blocks.
  void retire_copies(const Plan& plan);

  // The mappings that the program still holds of this storage.
  [[nodiscard]] std::vector<MappingOnDevice> mappings_of(HostRange storage) const;
  static void mark_dead(Mapping& mapping, const Death& death, Counts counts);

  Shadow shadow;
  Allocations allocations;
  DeathLog deaths;
  // The host's own device number, which is also the number of devices.
  int host_device = 0;
};

}  // namespace mapsan
