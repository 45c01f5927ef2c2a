// In a program that is not rebuilt, the watchpoints on small variables follow what both sides do to them.
// REQUIRES: watchpoints
// UNSUPPORTED: gcc-without-offloading
// DEFINE: %{options} =
// DEFINE: %{run} = %cc -g %{options} %s -o %t \
// DEFINE:   && %exact cleared_by_teams | %check=TEAMS \
// DEFINE:   && %exact changed_back | %check=BACK \
// DEFINE:   && %exact copied_to_mapped_local | %check=LOCAL \
// DEFINE:   && %exact beside_unmapped_section | %check=SECTION \
// DEFINE:   && %exact beside_store | %check=STORE \
// DEFINE:   && %exact unset_on_both_sides | %check=BOTH \
// DEFINE:   && %exact unset_before_first_kernel | %check=FIRST \
// DEFINE:   && %correct cleared_by_teams changed_back copied_to_mapped_local beside_unmapped_section beside_store \
// DEFINE:        unset_on_both_sides unset_before_first_kernel
// REDEFINE: %{options} = -O0
// RUN: %{run}
// REDEFINE: %{options} = -O2
// RUN: %{run}
#include "scenario.h"

enum { N = 12 };

#pragma omp declare target
int declared[N];
#pragma omp end declare target

#define ELEMENT(array, index) ((volatile int*)(array))[index]

// Fills the array through a device block, of which only the first `count` elements are set.
static void fetch_ones(int* array, int count) {
  int* block = omp_target_alloc(N * sizeof *block, 0);
  const int ones[N] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  omp_target_memcpy(block, ones, count * sizeof *block, 0, 0, 0, omp_get_initial_device());
  omp_target_memcpy(array, block, N * sizeof *block, 0, 0, omp_get_initial_device(), 0);
  omp_target_free(block, 0);
}

// clang makes a memset of the loop, and the device's values are zeros already.
SCENARIO(cleared_by_teams) {
  for (int k = 0; k < N; k++) ELEMENT(declared, k) = 7;
#pragma omp target teams distribute parallel for num_teams(2)
  for (int k = 0; k < (faulty ? 0 : N); k++) declared[k] = 0;
  // TEAMS: :[[@LINE+1]]:{{.*}} warning: the copy back of declared overwrites {{.*}} [overwritten-host-write]
#pragma omp target update from(declared)
  return ELEMENT(declared, 0) + ELEMENT(declared, N - 1) + faulty;
}

SCENARIO(changed_back) {
  int a[N] = {0};
#pragma omp target data map(to : a)
  {
#pragma omp target
    a[5] = 7;
#pragma omp target
    a[5] = faulty;
    // BACK: :[[@LINE+1]]:{{.*}} warning: the host reads a[5], {{.*}} [stale-host-read]
    if (ELEMENT(a, 5) != faulty) exit(1);
  }
  return 0;
}

SCENARIO(copied_to_mapped_local) {
  int a[N] = {0}, spare[N] = {0}, value = 0;
#pragma omp target data map(to : a, spare)
  {
#pragma omp target
    a[5] = 7;
    // LOCAL: :[[@LINE+1]]:{{.*}} warning: the host copies a[5], {{.*}} [stale-host-read]
    ELEMENT(spare, 3) = ELEMENT(a, 5);
    if (!faulty) ELEMENT(spare, 3) = 7;
    value = ELEMENT(spare, 3) != 7;
  }
  return value;
}

SCENARIO(beside_unmapped_section) {
  int a[N] = {0};
#pragma omp target data map(alloc : a[2 : 4])
  fetch_ones(a, N - faulty);
  // SECTION: :[[@LINE+1]]:{{.*}} error: the host computes with {{.*}} [uninitialized-read]
  return ELEMENT(a, N - 1) * 3 == 3 ? 0 : puts("wrong");
}

SCENARIO(beside_store) {
  int a[N];
  fetch_ones(a, N - 1 - faulty);
  ELEMENT(a, N - 1) = 1;
  // STORE: :[[@LINE+1]]:{{.*}} error: the host computes with {{.*}} [uninitialized-read]
  return ELEMENT(a, N - 2) * 3 == 3 ? 0 : puts("wrong");
}

// On the virtual device, both sides' copies of the element then have a watchpoint on one address.
SCENARIO(unset_on_both_sides) {
  int total = 0;
  for (int step = 0; step < 3; step++) {
    fetch_ones(declared, N - 1);
#pragma omp target update to(declared)
#pragma omp target map(total)
    total += declared[0];
  }
  fetch_ones(declared, N - faulty);
  // BOTH: :[[@LINE+1]]:{{.*}} error: the host computes with {{.*}} [uninitialized-read]
  return ELEMENT(declared, N - 1) * 3 == total ? 0 : puts("wrong");
}

SCENARIO(unset_before_first_kernel) {
  int total = 0;
  fetch_ones(declared, N - faulty);
#pragma omp target map(total)
  declared[0] = total;
  // FIRST: :[[@LINE+1]]:{{.*}} error: the host computes with {{.*}} [uninitialized-read]
  return ELEMENT(declared, N - 1) * 3 == 3 ? 0 : puts("wrong");
}
