// A mistake is found however many correct launches have come before it, and while one is running.
// RUN: %build
// RUN: %correct arguments remapped reallocated returned during_kernel inside_kernel threads
// RUN: %faulty arguments | %check=ARGUMENTS
// RUN: %aborting remapped | %check=REMAPPED
// RUN: %faulty reallocated | %check=REALLOCATED
// RUN: %faulty returned | %check=RETURNED
// RUN: %faulty during_kernel | %check=DURING
// RUN: %faulty skipped --level=data | %check=SKIPPED
// RUN: %faulty changing --level=data | %check=CHANGING
// RUN: %if llvm22 %{ mapsan %t cancelled && mapsan %t jumped_out %}
// RUN: mapsan --json=%t.json %t arguments && FileCheck %s --check-prefix=COUNTS < %t.json
// COUNTS: "constructs": 1000,
// COUNTS: "constructs_on_host": 0,
// COUNTS-NEXT: "constructs_past_budget": 0,
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <unistd.h>

#include "scenario.h"

enum { kMany = 300 };

__attribute__((noinline)) static void touch(int* values, int count) {
#pragma omp target map(tofrom : values[0 : count])
  values[0]++;
}

SCENARIO(arguments) {
  int* values = ints(16);
  for (int round = 0; round < 1000; round++) touch(values, faulty && round == kMany ? 17 : 16);
  // ARGUMENTS: error: values[0:count] {{.*}}[section-out-of-bounds]
  return values[0] != 1000;
}

SCENARIO(remapped) {
  int* values = ints(16);
  for (int round = 0; round < kMany; round++) touch(values, 16);
#pragma omp target data map(tofrom : values[0 : faulty ? 8 : 16])
  touch(values, 16);
  // REMAPPED: error: values[0:count] extends {{.*}}[map-extension]
  return values[0] != kMany + 1;
}

SCENARIO(reallocated) {
  int* values = ints(18);
  for (int round = 0; round < kMany; round++) touch(values, 18);
  free(values);
  values = malloc((faulty ? 17 : 18) * sizeof(int));
  touch(values, 18);
  // REALLOCATED: error: values[0:count] {{.*}}[section-out-of-bounds]
  return 0;
}

static int* volatile escaped;

__attribute__((noinline)) static int with_local(int first, int leaves_mapped) {
  int local[16] = {0};
  escaped = local;
#pragma omp target enter data map(to : local) if (first)
  // RETURNED: :[[@LINE-1]]:1: error: local stays mapped after its function has returned
  for (int round = 0; round < (first ? kMany : 1); round++) touch(local, 16);
  if (first && !leaves_mapped) {
#pragma omp target exit data map(from : local)
  }
  return local[0];
}

SCENARIO(returned) {
  const int first = with_local(1, faulty);
  return first + with_local(0, 0) != kMany + 1;
}

// The CPU device shares the host's memory, so a kernel can be held in mid-run through an integer.
static volatile int stage;

__attribute__((noinline)) static void touch_slowly(int* values, int waits) {
  uintptr_t address;
  address = (uintptr_t)&stage;
#pragma omp target map(tofrom : values[0 : 16])
  {
    values[0]++;
    if (waits) *(volatile int*)address = 1;
    while (waits && *(volatile int*)address != 2) sched_yield();
  }
}

static void* launch_many(void* values) {
  for (int round = 0; round <= kMany; round++) touch_slowly(values, round == kMany);
  return NULL;
}

SCENARIO(during_kernel) {
  int* values = ints(16);
  pthread_t thread;
  pthread_create(&thread, NULL, launch_many, values);
  while (stage != 1) sched_yield();
  // Only the running kernel has it mapped.
  const int present = omp_target_is_present(values, 0);
#pragma omp target update from(values[0 : 16])
  stage = 2;
  pthread_join(thread, NULL);
#pragma omp target update from(values[0 : 16]) if (faulty)
  // DURING: :[[@LINE-1]]:1: warning: values[0:16] is not present
  return !present || values[0] != kMany + 1;
}

static int still_present;

static void ask(int* values) { still_present = omp_target_is_present(values, 0); }

SCENARIO(inside_kernel) {
  int* values = ints(16);
  uintptr_t callback, address = (uintptr_t)values;
  callback = (uintptr_t)ask;
  for (int round = 0; round < 2 * kMany; round++) {
#pragma omp target map(tofrom : values[0 : 16])
    if (values[0]++ == kMany) ((void (*)(int*))callback)((int*)address);
  }
  return !still_present || values[0] != 2 * kMany || omp_target_is_present(values, 0);
}

SCENARIO(threads) {
  int wrong = 0;
#pragma omp parallel num_threads(4) reduction(+ : wrong)
  for (int phase = 0; phase < 12; phase++) {
    int* own = ints(16);
#pragma omp target data map(tofrom : own[0 : 16]) if (phase % 2)
    for (int round = 0; round < kMany; round++) touch(own, 16);
    wrong += own[0] != kMany || omp_target_is_present(own, 0);
    free(own);
  }
  return wrong;
}

SCENARIO(skipped) {
  int* values = ints(16);
#pragma omp target enter data map(to : values[0 : 16])
  for (int round = 0; round < kMany; round++) {
#pragma omp target map(from : values[0 : 16])
    // SKIPPED: :[[@LINE-1]]:1: warning: {{.*}}[skipped-copy-back]
    values[0]++;
    if (round == kMany - 10) {
#pragma omp target update from(values[0 : 16])
    }
  }
#pragma omp target exit data map(release : values[0 : 16])
  return 0;
}

SCENARIO(changing) {
  int* values = ints(16);
#pragma omp target data map(to : values[0 : 16])
  for (long round = 0; round < 1100; round++) {
    values[1] = round == 1001;
#pragma omp target map(to : values[0 : 16]) firstprivate(round)
    // CHANGING: :[[@LINE-1]]:1: warning: {{.*}}[skipped-copy-to]
    {
      volatile long product = values[1] * round;
    }
  }
  return 0;
}

// OpenMP allows neither of these ways out of a kernel, but the CPU device survives both.
static void* launch_and_call(void* callback) {
  int* values = ints(16);
  const uintptr_t address = (uintptr_t)callback;
  for (;;) {
#pragma omp target map(tofrom : values[0 : 16])
    if (values[0]++ == kMany) ((void (*)(void))address)();
  }
}

static void wait_for_ever(void) {
  stage = 1;
  pause();
}

SCENARIO(cancelled) {
  pthread_t thread;
  pthread_create(&thread, NULL, launch_and_call, wait_for_ever);
  while (stage != 1) sched_yield();
  return pthread_cancel(thread) || pthread_join(thread, NULL);
}

static jmp_buf way_out;

static void jump(void) { longjmp(way_out, 1); }

SCENARIO(jumped_out) {
  if (!setjmp(way_out)) launch_and_call(jump);
  return 0;
}
