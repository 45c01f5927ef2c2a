// One finding never hides another.
// RUN: %build
// RUN: %faulty members | %check=MEMBERS
// RUN: %faulty two_rules | %check=RULES
// RUN: %if decoder %{ %faulty overrun_and_read --level=access | %check=BESIDE %}
// RUN: %correct members two_rules overrun_and_read
// RUN: %cc -O1 %s -o %t
// RUN: %faulty members | FileCheck %s --check-prefix=UNNAMED
#include "scenario.h"

// UNNAMED: mapsan: 2 errors
SCENARIO(members) {
  struct {
    int *u, *v;
  } grid = {ints(100), ints(150)};
  const int first = 100 + faulty, second = 150 + faulty;
  // MEMBERS-DAG: error: grid.u[0:first] {{.*}} [section-out-of-bounds]
  // MEMBERS-DAG: error: grid.v[0:second] {{.*}} [section-out-of-bounds]
#pragma omp target enter data map(alloc : grid.u[0 : first], grid.v[0 : second])
#pragma omp target exit data map(delete : grid.u[0 : first], grid.v[0 : second])
  return 0;
}

SCENARIO(two_rules) {
  struct {
    int *u, *v;
  } grid = {ints(100), ints(100)};
#pragma omp target data map(to : grid.u[0 : 50])
#pragma omp target data map(to : grid.v[0 : 100]) if (!faulty)
  {
    // RULES-DAG: error: grid.u[{{.*}} [map-extension]
    // RULES-DAG: warning: grid.v[0:100] {{.*}} [not-present]
#pragma omp target update to(grid.u[0 : 50 + faulty], grid.v[0 : 100])
  }
  return 0;
}

SCENARIO(overrun_and_read) {
  int *a = ints(100), *b = ints(100), sum = 0;
  // BESIDE: error: a[{{.*}} [section-out-of-bounds]
#pragma omp target map(to : a[0 : 100 + faulty], b[0 : 50]) map(sum)
  sum = a[0] + b[49 + faulty];
  // BESIDE: :[[@LINE-1]]:{{.*}} error: {{.*}}b[50]{{.*}} [device-out-of-bounds]
  // BESIDE: unchecked: the contents of some mappings: they are already reported as wrong
  return sum;
}
