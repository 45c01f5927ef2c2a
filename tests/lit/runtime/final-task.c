// libomp defers a nowait construct inside a final task, and with it the tasks that depend on it, though the
// specification has them run at once. They may then start when their parent is gone.
// REQUIRES: since19
// RUN: %build
// RUN: env MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0 %correct outlives_parent
#include <unistd.h>

#include "scenario.h"

SCENARIO(outlives_parent) {
  int first = 0, second = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskgroup
#pragma omp task final(1)
  {
#pragma omp target map(from : first) depend(out : first) nowait
    first = 1 + usleep(100000);
#pragma omp task depend(in : first)
    {
#pragma omp target map(to : first) map(from : second)
      second = first + 1;
    }
  }
  return second != 2;
}
