#pragma once

#include "shadow/byte_marks.h"

namespace mapsan {

// What one run of a rebuilt kernel has done to one device copy, by the host's addresses.
struct KernelUses {
  explicit KernelUses(HostRange storage) : read(storage), written(storage), updated(storage) {}

  ByteMarks read;
  ByteMarks written;
  // By atomic stores, which are not in `written`.
  ByteMarks updated;
};

}  // namespace mapsan
