#pragma once

#include "interpose/gomp/calls.h"
#include "interpose/gomp/runtime.h"

namespace mapsan::openacc {

// An allocatable array in a declare directive gets a device copy when it is allocated, but GCC tells the runtime
// nothing of that. So on a virtual device this maps it before the first directive that needs it to be present. A
// program that is written for GCC has mapped it by then.
void map_declared_arrays(gomp::GompRuntime& runtime, const gomp::Call& call);

}  // namespace mapsan::openacc
