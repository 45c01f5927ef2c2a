// A pointer that a kernel only names in a clause needs no mapping.
// The test device stands for a GPU, whose code mapsan cannot read.
// UNSUPPORTED: gcc-device
// RUN: %build
// RUN: %crashing only_shared --level=data | FileCheck %s --check-prefix=SHARED
// RUN: %correct only_shared
// RUN: %cc -g -O0 %s -o %t
// RUN: %correct only_shared
#include "scenario.h"

enum { N = 100 };

SCENARIO(only_shared) {
  int *a = ints(N), *lower = ints(1);
  const int first = *lower;
  if (faulty) {
    // SHARED: warning: {{.*}} points into a host heap block of 4 bytes, which is not mapped on device 0 [unmapped-pointer]
#pragma omp target map(tofrom : a[0 : N])
#pragma omp teams distribute parallel for shared(a, lower)
    for (int i = 0; i < N; i++) a[i] = *lower + 1;
  } else {
#pragma omp target map(tofrom : a[0 : N])
#pragma omp teams distribute parallel for shared(a, lower)
    for (int i = 0; i < N; i++) a[i] = first + 1;
  }
  return a[7] != 1;
}
