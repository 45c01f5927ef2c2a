// The device takes one half of a declare-target array and the host the other. One page is closed for both sides.
// RUN: %build
// RUN: %correct halves
#include "scenario.h"

enum { N = 100000 };
#pragma omp declare target
double u[N];
#pragma omp end declare target

SCENARIO(halves) {
  for (int step = 0; step < 40; step++) {
#pragma omp target
    for (int k = 0; k < N / 2; k++) u[k] += 1;
    for (int k = N / 2; k < N; k++) u[k] += 1;
  }
#pragma omp target update from(u[0 : N / 2])
  int wrong = 0;
  for (int k = 0; k < N; k++) wrong |= u[k] != 40;
  return wrong;
}
