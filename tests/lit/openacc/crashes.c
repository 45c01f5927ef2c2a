// A compute construct that dies of a signal, with a device and without one.
// RUN: %build -fopenacc
// RUN: %if x86-64 %{ %crashing division | %check=DIVISION %}
// RUN: %if x86-64 %{ %crashing queued --level=access | %check=QUEUED %}
// RUN: %correct division queued
#include "scenario.h"

enum { N = 64 };

static int* divisors(int has_zero) {
  int* a = ints(N);
  for (int k = 0; k < N; k++) a[k] = has_zero ? N - 1 - k : 2;
  return a;
}

SCENARIO(division) {
  int* a = divisors(faulty);
  // DIVISION: crashes.c:[[#@LINE+3]]:{{.*}} error: the kernel has died of SIGFPE{{.*}} [kernel-crash]
  // DIVISION: crashes.c:[[#@LINE+1]]:{{.*}} note: the kernel was launched here
#pragma acc parallel loop copy(a[0 : N])
  for (int k = 0; k < N; k++) a[k] = 100 / a[k];
  return a[1] != 50;
}

SCENARIO(queued) {
  int* a = divisors(faulty);
  // QUEUED: crashes.c:[[#@LINE+3]]:{{.*}} error: the kernel has died of SIGFPE{{.*}} [kernel-crash]
  // QUEUED-NOT: still running
#pragma acc parallel loop copy(a[0 : N]) async(1)
  for (int k = 0; k < N; k++) a[k] = 100 / a[k];
#pragma acc wait(1)
  return a[1] != 50;
}
