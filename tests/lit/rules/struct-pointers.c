// Pointers that a kernel gets, and either follows, replaces or leaves alone.
// RUN: %build
// RUN: %exact left_out | FileCheck %s --check-prefix=LEFT
// Before LLVM 16 the unmapped pointer becomes null, so the kernel crashes too.
// RUN: %crashing only_shared | FileCheck %s --check-prefix=SHARED --implicit-check-not=warning:
// RUN: %faulty attached_by_hand --level=data | %check=HAND
// RUN: %faulty attached_by_hand --level=access | FileCheck %s --check-prefix=HAND
// RUN: %faulty value_returned | %check=VALUE
// RUN: %correct left_out %if decoder %{ only_shared %} attached_by_hand value_returned
// RUN: mapsan %t attached_by_hand 2>&1 | FileCheck %s --check-prefix=QUIET
#include "scenario.h"

enum { N = 100 };

struct fields {
  int *a, *b, *c;
};

__attribute__((noinline)) static int pick(int i, int j, int k, int l, int m, int n, const int* p) {
  return p[i] + j + k + l + m + n;
}

SCENARIO(left_out) {
  struct fields s = {ints(N), ints(N), ints(N)};
  // LEFT: {{error|warning}}: {{.*}}s.b
  // LEFT: fix: add map(to: s.b[0:length]) where the struct is mapped
  if (faulty) {
#pragma omp target map(to : s.a[0 : N]) map(from : s.c[0 : N])
    for (int i = 0; i < N; i++) s.c[i] = s.a[i] + pick(i, i, i, i, i, i, s.b);
  } else {
#pragma omp target map(to : s.a[0 : N], s.b[0 : N]) map(from : s.c[0 : N])
    for (int i = 0; i < N; i++) s.c[i] = s.a[i] + pick(i, i, i, i, i, i, s.b);
  }
  return s.c[1] != 5;
}

__attribute__((noinline)) static void add_up(int n, int* a, int* lower, int follows) {
  int first = *lower, work[n];
  for (int i = 0; i < n; i++) work[i] = 1;
  if (follows) {
    // SHARED: warning: lower points into a host heap block of 4 bytes, which is not mapped on device 0 [unmapped-pointer]
#pragma omp target map(tofrom : a[0 : n])
#pragma omp teams distribute parallel for shared(first, a, lower) firstprivate(work)
    for (int i = 0; i < n; i++) a[i] = work[i] + *lower + first;
  } else {
#pragma omp target map(tofrom : a[0 : n])
#pragma omp teams distribute parallel for shared(first, a, lower) firstprivate(work)
    for (int i = 0; i < n; i++) a[i] = work[i] + first;
  }
}

SCENARIO(only_shared) {
  int* a = ints(N);
  add_up(N - faulty, a, ints(1), faulty);
  return a[7] != 1;
}

static int first_on_device(int is_deleted) {
  int* cell = ints(1);
#pragma omp target enter data map(to : cell[0 : 1])
#pragma omp target exit data map(delete : cell[0 : 1]) if (is_deleted)
  return *cell;
}

// A function that returns what its storage holds is no allocator.
SCENARIO(value_returned) {
  // VALUE: note: 1 mapping {{.*}} (cell[0:1]; 4 bytes) [leak]
  const int first = first_on_device(!faulty);
  return first;
}

SCENARIO(attached_by_hand) {
  struct fields* t = calloc(1, sizeof *t);
  int* c = t->c = ints(N);
#pragma omp target enter data map(to : t[0 : 1])
#pragma omp target enter data map(to : c[0 : N])
  // HAND: note: the pointer t->c reaches device 0 as a host address
  // HAND: fix: if kernels follow it, add map(to: t->c[0:length])
  // QUIET: mapsan: 0 errors, 0 warnings, 0 notes
#pragma omp target
  if (!faulty) t->c = c;
#pragma omp target exit data map(delete : c[0 : N], t[0 : 1])
  return t->c[3];
}
