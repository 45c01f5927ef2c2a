// With no device, only the option or the plugin can tell mapsan what the program requires.
// UNSUPPORTED: device
// RUN: %build
// RUN: %faulty shared | %check=DISCRETE
// RUN: %faulty shared --unified-memory | %check=SHARED
#include "scenario.h"

/* The source decides nothing:
#pragma omp requires unified_shared_memory
*/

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
