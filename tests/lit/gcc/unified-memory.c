// With no device, only the option or the source can tell mapsan what the program requires.
// UNSUPPORTED: device
// RUN: %build
// RUN: %faulty shared | %check=DISCRETE
// RUN: %faulty shared --unified-memory | %check=SHARED

// GCC 12 cannot compile the directive, so it is put in afterwards.
// RUN: cp %s %t.c && %cc -g %t.c -o %t
// RUN: echo '#pragma omp requires unified_shared_memory' >> %t.c
// RUN: %faulty shared | %check=SHARED
#include "scenario.h"

#if 0
#pragma omp requires unified_shared_memory
#endif

SCENARIO(shared) {
  int* data = ints(8);
#pragma omp target
  // DISCRETE: :[[@LINE-1]]:{{.*}} warning: data points into {{.*}} [unmapped-pointer]
  // DISCRETE: fix: {{.*}} pass --unified-memory
  data[1] = 1;
#pragma omp target data map(to : data[0 : 9])
  // DISCRETE: :[[@LINE-1]]:{{.*}} error: data[0:9] {{.*}} [section-out-of-bounds]
  // SHARED: :[[@LINE-2]]:{{.*}} error: data[0:9] {{.*}} [section-out-of-bounds]
  {
  }
  return 0;
}
