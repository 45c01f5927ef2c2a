// mapsan comes without a plugin for this GCC, and builds one.
// REQUIRES: gcc16
// RUN: export XDG_CACHE_HOME=%t.cache && rm -rf %t.cache
// RUN: mapsan flags %gcc16-gcc > %t.one 2> %t.first & mapsan flags %gcc16-gfortran > %t.other 2> %t.second; wait
// RUN: cmp %t.one %t.other && cat %t.first %t.second | FileCheck %s --check-prefix=ONCE
// ONCE: mapsan: building its plugin
// ONCE-NOT: mapsan:

// RUN: %gcc16-gcc -w -O2 -fchecking -I%S/.. $(cat %t.one) %S/../exact/races-ordering.c -o %t
// RUN: %exact barrier | FileCheck %S/../exact/races-ordering.c --check-prefix=BARRIER
// RUN: %quiet barrier between_teams repeated critical ordered inner_reduction teams_array clauses
// RUN: mkdir -p %t.d && %gcc16-gfortran -w -O2 -J%t.d -fopenacc $(cat %t.one) %S/../exact/races-openacc.f90 -o %t
// RUN: %exact inner_sum | FileCheck %S/../exact/races-openacc.f90 --check-prefix=INNER
// RUN: %correct inner_sum gangs_array in_kernels in_routine in_order

// The plugin lists the declare variables, which this GCC does not.
// RUN: python3 -B %S/../../differential/gomp/specification.py mapsan %gcc16-gfortran
// RUN: %gcc16-gfortran -w -J%t.d -fopenacc $(cat %t.one) %S/../exact/scalars.f90 -o %t
// RUN: %exact scalar | FileCheck %S/../exact/scalars.f90 --check-prefix=STALE
// RUN: %quiet scalar

// Without an image, only the plugin records a requirement.
// RUN: %gcc16-gcc -w -I%S/.. $(cat %t.one) %s -o %t
// RUN: %correct unmapped
#pragma omp requires unified_shared_memory
#include "scenario.h"

SCENARIO(unmapped) {
  int* data = ints(8);
#pragma omp target
  data[0] = 1;
  return data[0] != 1;
}
