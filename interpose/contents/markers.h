#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>

#include "checks/contents.h"
#include "interpose/devices.h"

namespace mapsan {

// Level access on a GPU, where no instruction can be caught: a canary after each section, and poison
// in what nothing has been copied to. Used under the session's lock.
class Markers {
 public:
  Markers(const Devices& devices, const Model& model, Program& program)
      : devices_(devices), model_(model), program_(program) {}

  // Once the runtime has made the plan's mappings, and before any kernel uses them.
  void plant(const Plan& plan);
  // `idle` if the kernel is known to be over, so that the canaries can be read.
  void kernel_ends(const Plan& plan, bool idle, Verdict& verdict);
  // After the copies back.
  void finish(const Plan& plan, Verdict& verdict);

 private:
  struct Planted {
    int device = 0;
    HostAddress begin;
    DeviceRange canary;
    HostRange poison;
    // Kernels that have ended since the canary was last seen whole.
    std::uint32_t kernels = 0;
  };

  [[nodiscard]] DeviceRange room_after(const Plan& plan, const Mapping& mapping) const;

  const Devices& devices_;
  const Model& model_;
  Program& program_;
  // By the serial number of their mapping.
  absl::btree_map<std::uint64_t, Planted> planted_;
};

}  // namespace mapsan
