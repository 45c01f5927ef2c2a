#pragma once

#include <cstddef>
#include <cstdint>

#include "shadow/words.h"

namespace mapsan {

// What level access has written into a GPU's memory for one mapping, since it can trap no instruction
// there: a canary after the section, and poison in what nothing has been copied to.
struct Markers {
  int device = 0;
  HostAddress mapping_begin;
  DeviceRange canary;
  HostRange poison;
  // Kernels that have ended since the canary was last seen whole.
  std::uint32_t kernels = 0;
};

}  // namespace mapsan
