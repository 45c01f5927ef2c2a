// What a rebuilt program gets from every compiler, also from one that mapsan has no plugin for.
// RUN: %rebuild_c -O2 -Werror %s -o %t
// RUN: %exact whole_struct | %check=STRUCT
// RUN: %exact in_simd | %check=SIMD
// RUN: %quiet whole_struct in_simd
#include "scenario.h"

enum { N = 100 };

SCENARIO(whole_struct) {
  struct Cell {
    double values[8];
  } from[N] = {0}, to[N];
#pragma omp target data map(to : from)
  {
    from[5].values[1] = 3;
#pragma omp target update to(from) if (!faulty)
#pragma omp target map(from : to)
    memcpy(to, from, sizeof to - faulty);
    // STRUCT: warning: the kernel {{copies|reads}} {{.*}}from{{.*}}, which the host has since changed [stale-device-read]
  }
  return to[5].values[1] != 3;
}

SCENARIO(in_simd) {
  int *data = ints(N), sum = 0;
#pragma omp target data map(to : data[0 : N])
  {
#pragma omp target teams distribute parallel for simd
    for (int i = 0; i < N; i++) data[i] = 1;
#pragma omp target update from(data[0 : N - faulty])
  }
  for (int i = 0; i < N; i++) sum += data[i];
  // SIMD: any-compiler.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads data[99], which device 0 has since changed [stale-host-read]
  return sum != N;
}
