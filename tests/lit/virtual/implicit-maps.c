// The maps that the compiler adds follow OpenMP's rules, also where GCC 11 passes them as if they were written.
// RUN: %build
// RUN: %correct members
// RUN: %faulty members | %check=MEMBER
// RUN: %rebuild_c -O1 %s -o %t
// RUN: %quiet section members
// RUN: %exact section | %check=WRITTEN
#include "scenario.h"

SCENARIO(section) {
  int a[100] = {0};
#pragma omp target data map(tofrom : a[0 : 50])
  if (faulty) {
#pragma omp target map(tofrom : a)
    // WRITTEN: :[[@LINE-1]]:{{.*}} error: {{.*}} [map-extension]
    a[1] = 1;
  } else {
#pragma omp target
    a[1] = 1;
  }
  return a[1] != 1;
}

SCENARIO(members) {
  struct {
    int *left, *right;
  } pair = {ints(8), ints(8)};
  int* right = pair.right;
#pragma omp target enter data map(to : pair.left) if (faulty)
#pragma omp target enter data map(to : pair.right) if (faulty)
  // MEMBER: :[[@LINE-1]]:{{.*}} error: {{.*}} already partly present{{.*}} [map-extension]
#pragma omp target enter data map(to : pair.left[0 : 8])
#pragma omp target enter data map(to : pair.right[0 : 8])
#pragma omp target
  right[7] = 1;
#pragma omp target exit data map(from : pair.right[0 : 8])
#pragma omp target exit data map(release : pair.left[0 : 8])
  return right[7] != 1;
}
