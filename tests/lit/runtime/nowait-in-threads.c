// Several host threads start nowait kernels with parallel regions. With its helper threads, libomp often aborts.
// LLVM 14 skips iterations of a teams loop inside a parallel region, also without nowait and without mapsan.
// REQUIRES: since15
// RUN: %build
// RUN: for run in 1 2 3 4 5; do %on_device four_threads || exit 1; done
#include "scenario.h"

enum { N = 256, STEPS = 50 };

SCENARIO(four_threads) {
  int total = 0;
#pragma omp parallel num_threads(4) reduction(+ : total)
  {
    int *a = ints(N), *b = ints(N);
#pragma omp target enter data map(to : a[0 : N], b[0 : N])
    for (int step = 0; step < STEPS; step++) {
#pragma omp target teams distribute parallel for nowait depend(out : a[0])
      for (int i = 0; i < N; i++) a[i] += 1;
#pragma omp target teams distribute parallel for nowait
      for (int i = 0; i < N; i++) b[i] += 1;
#pragma omp target update from(a[0 : N]) nowait depend(in : a[0])
#pragma omp taskwait
    }
#pragma omp target exit data map(from : a[0 : N], b[0 : N])
    total += a[1] + b[2];
  }
  return total != 4 * 2 * STEPS;
}
