// Running on the host is reported when there is no device, and not when the program chooses it.
// RUN: %build
// RUN: env OMP_TARGET_OFFLOAD=disabled %faulty kernel | %check=FALLBACK
// RUN: %correct kernel chosen
#include "scenario.h"

SCENARIO(kernel) {
  int done = 0;
#pragma omp target map(from : done)
  // FALLBACK: :[[@LINE-1]]:1: warning: this kernel ran on the host{{.*}} [host-fallback]
  // FALLBACK: mapsan: unchecked: constructs that ran on the host
  done = 1;
  return !done;
}

SCENARIO(chosen) {
  int done = 0;
#pragma omp target map(tofrom : done) device(omp_get_initial_device())
  done++;
#pragma omp target map(tofrom : done) if (0)
  done++;
  return done != 2;
}
