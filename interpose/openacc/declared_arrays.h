#pragma once

#include "interpose/gomp/calls.h"
#include "interpose/gomp/runtime.h"

namespace mapsan::openacc {

// An allocatable array in a declare directive gets a device copy when it is allocated, but GCC tells the runtime
// nothing of that. So on a virtual device this maps it before the first OpenACC call that names it or whose kernel
// may use it. It waits that long since OpenMP's declare target, which looks the same, maps no such array.
void map_declared_arrays(gomp::GompRuntime& runtime, const gomp::Call& call);

}  // namespace mapsan::openacc
