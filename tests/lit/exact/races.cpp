// What an iteration allocates is its own, also if the next one gets the same address.
// RUN: %rebuild_xx -O2 %s -o %t
// RUN: %quiet allocates
#include "scenario.h"

SCENARIO(allocates) {
  int out[50];
#pragma omp target teams distribute parallel for map(from : out)
  for (int i = 0; i < 50; i++) {
    volatile int* work = new int[4];
    work[1] = i;
    out[i] = work[1];
    delete[] work;
  }
  return out[7] != 7;
}
