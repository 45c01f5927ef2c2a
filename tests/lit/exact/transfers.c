// A copy is called needless without any assumption only where every access was seen.
// RUN: %rebuild_c -O2 %s -o %t
// RUN: %exact through_pointer --transfers | FileCheck %s --check-prefix=POINTER
// RUN: %exact backup --transfers | FileCheck %s --check-prefix=POINTER
// RUN: %if decoder %{ %exact overwritten --transfers | FileCheck %s --check-prefix=PROVEN %}
// RUN: %exact same_values --transfers | FileCheck %s --check-prefix=SAME
// RUN: %exact in_library --transfers | FileCheck %s --check-prefix=LIBRARY
// RUN: %build
// RUN: %if decoder %{ %exact through_pointer --transfers | FileCheck %s --check-prefix=POINTER %}
// RUN: %exact through_pointer --transfers --level=data | FileCheck %s --check-prefix=POINTER
// RUN: %if decoder %{ %exact backup --transfers | FileCheck %s --check-prefix=POINTER %}
// RUN: %if decoder %{ %exact overwritten --transfers | FileCheck %s --check-prefix=ASSUMED %}
#include <string.h>

#include "scenario.h"

enum { N = 4096 };

// POINTER-NOT: {{c\[.* is copied to the device|c is copied to the device}}
// POINTER: mapsan: 0 errors, 0 warnings
SCENARIO(through_pointer) {
  struct table {
    int* c;
  }* t = malloc(sizeof *t);
  int *c = t->c = ints(N), sum = 0;
#pragma omp target enter data map(to : t[0 : 1], c[0 : N])
#pragma omp target
  t->c = c;
  for (int step = 0; step < 4; step++) {
#pragma omp target map(tofrom : sum)
    for (int i = 0; i < N; i++) sum += t->c[i];
    for (int i = 0; i < N; i++) c[i] = 0x01010101 * (step + 1) % 1000 + i;
#pragma omp target update to(c[0 : N]) if (step < 3)
  }
  return sum == 0;
}

SCENARIO(backup) {
  int* c = ints(N);
#pragma omp target enter data map(to : c[0 : N])
  for (int i = 0; i < N; i++) c[i] = 0x01010101;
#pragma omp target exit data map(from : c[0 : N]) if (faulty)
  return 0;
}

SCENARIO(overwritten) {
  int *in = ints(N), *out = ints(N);
  // PROVEN-DAG: fix: write map(to: in[0:N]); that saves 16384 bytes{{$}}
  // PROVEN-DAG: fix: write map(from: out[0:N]); that saves 16384 bytes{{$}}
  // ASSUMED-DAG: fix: write map(to: in[0:N]); that saves 16384 bytes; this assumes that the two sides are not equal just by chance
  // ASSUMED-DAG: fix: write map(from: out[0:N]); that saves 16384 bytes; this assumes that no kernel reaches it through a pointer
#pragma omp target map(tofrom : in[0 : N], out[0 : N])
  for (int i = 0; i < N; i++) out[i] = in[i] + 0x01010101;
  return out[1] != 0x01010101;
}

SCENARIO(same_values) {
  int* a = ints(N);
  // SAME: fix: write map(to: a[0:N]); that saves 16384 bytes; this assumes that the two sides are not equal just by chance
#pragma omp target map(tofrom : a[0 : N])
  for (int i = 0; i < N; i++) a[i] *= faulty + 1;
  return a[1];
}

// LIBRARY-NOT: fix: write map(alloc
// LIBRARY: mapsan: 0 errors, 0 warnings
SCENARIO(in_library) {
  int *a = ints(N), found = 0;
#pragma omp target map(to : a[0 : N]) map(from : found)
  found = memchr(a, 7, N * sizeof *a) != NULL;
  return !found;
}
