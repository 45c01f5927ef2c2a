// A kernel copies structs of which one member is unset. That is a mistake only if the member is used.
// REQUIRES: decoder
// DEFINE: %{options} =
// DEFINE: %{run} = %cc -g %{options} %s -o %t && %exact copied | %check=COPIED && %correct copied
// REDEFINE: %{options} = -O0
// RUN: %{run}
// REDEFINE: %{options} = -O2
// RUN: %{run}
#include "scenario.h"

enum { N = 100 };

struct Cell {
  float density, pressure, energy, spare;
};

SCENARIO(copied) {
  struct Cell *work = calloc(N, sizeof *work), *cells = calloc(N, sizeof *cells);
#pragma omp target data map(alloc : work[0 : N]) map(tofrom : cells[0 : N])
  {
#pragma omp target
    for (int k = 0; k < N; k++) work[k].density = work[k].pressure = work[k].energy = k;
#pragma omp target
    for (int k = 0; k < N; k += 3) cells[k] = work[k];
  }
  // COPIED: :[[@LINE+1]]:{{.*}} error: the host computes with {{.*}} [uninitialized-read]
  return *(volatile float*)(faulty ? &cells[9].spare : &cells[9].energy) == 9 ? 0 : puts("wrong");
}
