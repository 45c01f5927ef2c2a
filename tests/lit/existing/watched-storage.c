// In a program that is not rebuilt, the stack and small globals are followed with watchpoints.
// GCC passes no names, and with -O2 the debug information has none where these arrays are mapped.
// REQUIRES: watchpoints
// DEFINE: %{options} =
// DEFINE: %{run} = %cc -g %{options} %s -o %t \
// DEFINE:   && %exact last_element | %check=LAST \
// DEFINE:   && %exact copied_back | %check=BACK \
// DEFINE:   && %exact copied_to_stack | %check=TO_STACK \
// DEFINE:   && %exact copied_from_stack | %check=FROM_STACK \
// DEFINE:   && %exact after_closed_page | %check=AFTER \
// DEFINE:   && %correct last_element copied_back copied_to_stack copied_from_stack after_closed_page \
// DEFINE:        cleared many_cleared some_same_values cleared_between_watches
// REDEFINE: %{options} = -O0
// RUN: %{run}
// REDEFINE: %{options} = -O2
// RUN: %{run}
#include "scenario.h"

enum { N = 40 };

__attribute__((noinline)) static void change(int* a, int fetches) {
#pragma omp target data map(to : a[0 : N])
  {
#pragma omp target
    for (int k = 0; k < N; k++) a[k] = 7;
#pragma omp target update from(a[0 : N]) if (fetches)
  }
}

__attribute__((noinline)) static int sum(const volatile int* a) {
  int total = 0;
  for (int k = 0; k < N; k++) total += a[k];
  return total;
}

__attribute__((noinline)) static void copy(volatile int* to, const volatile int* from) {
  for (int k = 0; k < N; k++) to[k] = from[k];
  // TO_STACK: :[[@LINE-1]]:{{.*}} warning: the host copies {{a\[|byte}}{{.*}} [stale-host-read]
  // FROM_STACK: :[[@LINE-2]]:{{.*}} warning: the host copies {{a\[|byte}}{{.*}} [stale-host-read]
}

SCENARIO(last_element) {
  int a[N] = {0};
  change(a, !faulty);
  // LAST: :[[@LINE+1]]:{{.*}} warning: the host reads {{a\[39\]|byte 156}}{{.*}} [stale-host-read]
  return ((volatile int*)a)[N - 1] != 7;
}

SCENARIO(copied_back) {
  int a[N] = {0};
#pragma omp target data map(tofrom : a)
  // BACK: :[[@LINE-1]]:{{.*}} warning: the copy back of a overwrites {{.*}} [overwritten-host-write]
  {
    for (int k = 0; k < N; k++) a[k] = 7;
#pragma omp target update to(a) if (!faulty)
  }
  return sum(a) != 7 * N;
}

// The correct twins of these two copy stale values as well, but do not use them.
SCENARIO(copied_to_stack) {
  int *a = ints(N), spare[N];
  change(a, 0);
  copy(spare, a);
  for (int k = 0; k < N && !faulty; k++) ((volatile int*)spare)[k] = 7;
  return sum(spare) != 7 * N;
}

SCENARIO(copied_from_stack) {
  int a[N] = {0}, *spare = ints(N);
  change(a, 0);
  copy(spare, a);
  for (int k = 0; k < N && !faulty; k++) ((volatile int*)spare)[k] = 7;
  return sum(spare) != 7 * N;
}

// The thread is running a copy of the loop when it meets the watchpoint.
SCENARIO(after_closed_page) {
  int a[N] = {0}, *heap = ints(2 * N), total = 0;
  change(heap, 0);
  change(a, !faulty);
  for (int k = 0; k < N; k++) {
    total += ((volatile int*)heap)[N + k];
    // AFTER: :[[@LINE+1]]:{{.*}} warning: the host reads {{a\[0\]|byte 0}}{{.*}} [stale-host-read]
    total += ((volatile int*)a)[k];
  }
  return total != 7 * N;
}

// One wide store gives several watched bytes their old values again.
SCENARIO(cleared) {
  int a[N] = {0};
  change(a, 0);
  void* (*volatile clear)(void*, int, size_t) = memset;
  clear(a, 0, sizeof a);
  return sum(a);
}

// There are more arrays than watchpoints when they are cleared.
SCENARIO(many_cleared) {
  static int all[8][N];
  int total = 0;
  for (int each = 0; each < 8; each++) {
#pragma omp target enter data map(to : all[each][0 : N])
    change(all[each], 0);
  }
  for (int k = 0; k < 8 * N; k++) ((volatile int*)all)[k] = 0;
  for (int each = 0; each < 8; each++) {
#pragma omp target exit data map(release : all[each][0 : N])
    total += sum(all[each]);
  }
  return total;
}

SCENARIO(some_same_values) {
  int a[N] = {0};
#pragma omp target data map(to : a)
  {
    change(a, 0);
    for (int k = 0; k < N; k++) ((volatile int*)a)[k] = k != 7;
  }
  return sum(a) != N - 1;
}

// The host gives some unwatched elements their old values again, and then the watched ones are fetched.
SCENARIO(cleared_between_watches) {
  int a[N] = {0};
#pragma omp target data map(to : a)
  {
    change(a, 0);
    for (int k = 1; k < 8; k++) ((volatile int*)a)[k] = 0;
#pragma omp target update from(a[0 : 1])
#pragma omp target update from(a[8 : N - 8])
  }
  return sum(a) != 7 * (N - 7);
}
