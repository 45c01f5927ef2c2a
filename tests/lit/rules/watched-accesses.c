// The rules of level access that hardware watchpoints serve.
// REQUIRES: watchpoints
// RUN: %build
// RUN: %faulty dropped --level=access | %check=DROPPED
// RUN: %faulty skipped --level=access | %check=SKIPPED
// RUN: %faulty other_thread --level=access | %check=THREAD
// RUN: %aborting then_aborts --level=access | %check=ABORTS
// RUN: %faulty followed --level=access | FileCheck %s --check-prefix=FOLLOWED
// RUN: %faulty global --level=access | %check=GLOBAL
// RUN: %correct dropped skipped other_thread then_aborts followed global scratch cleared
// RUN: %faulty compared_late --level=access | %check=COMPARED
// RUN: %correct rewritten_while_mapped compared_late
#include <pthread.h>

#include "scenario.h"

static int* compute(int faulty) {
  int* data = ints(64);
#pragma omp target data map(tofrom : data[0 : 64]) if (!faulty)
#pragma omp target map(to : data[0 : 64])
  for (int k = 4; k < 64; k++) data[k] = k;
  return data;
}

SCENARIO(dropped) {
  return compute(faulty)[4] != 4;
  // DROPPED: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads data[4], which device 0 has since changed [stale-host-read]
  // DROPPED: :[[@LINE-8]]:1: note: data[0:64] was mapped here
}

SCENARIO(skipped) {
  int level[8] = {0}, seen;
#pragma omp target data map(to : level) if (faulty)
  {
#pragma omp target map(from : level)
    level[0] = 1;
    seen = *(volatile int*)level;
    // SKIPPED: :[[@LINE-1]]:{{[0-9]+}}: error: {{.*}} [stale-host-read]
    // SKIPPED: :[[@LINE-4]]:1: note: this copied nothing back
    // SKIPPED: note: {{.*}} so the host uses old values [skipped-copy-back]
  }
  return seen != 1;
}

static void* read_fifth(void* data) { return (void*)(long)((int*)data)[4]; }
// THREAD: :[[@LINE-1]]:{{[0-9]+}}: warning: {{.*}} [stale-host-read]

SCENARIO(other_thread) {
  pthread_t thread;
  void* seen;
  pthread_create(&thread, NULL, read_fifth, compute(faulty));
  pthread_join(thread, &seen);
  return seen != (void*)4;
}

SCENARIO(then_aborts) {
  if (compute(faulty)[63] != 63) abort();
  // ABORTS: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads data[63]{{.*}} [stale-host-read]
  return 0;
}

SCENARIO(followed) {
  struct {
    long count;
    int* samples;
  } track = {64, ints(64)};
#pragma omp target data map(tofrom : track, track.samples[0 : 64]) if (!faulty)
#pragma omp target teams distribute parallel for map(tofrom : track)
  for (int k = 0; k < 64; k++) track.samples[k] = 3;
  // FOLLOWED: :[[@LINE-1]]:{{[0-9]+}}: error: the kernel writes host memory through a pointer that nothing maps [unmapped-pointer]
  // FOLLOWED: :[[@LINE-3]]:1: note: {{.*}}track{{.*}} reaches device 0 as a host address
  return track.samples[1] != 3;
}

#pragma omp declare target
int factor = 1;
#pragma omp end declare target

SCENARIO(global) {
  int seen = 0;
  factor = 2;
#pragma omp target update to(factor) if (!faulty)
#pragma omp target map(from : seen)
  seen = factor;
  // GLOBAL: :[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads {{.*}}factor{{.*}} [stale-device-read]
  return seen != 2;
}

// The host stores the values that it already has, and then reads them.
SCENARIO(scratch) {
  volatile int* work = compute(1);
  for (int k = 0; k < 64; k++) work[k] = 0;
  return work[4] + work[63];
}

SCENARIO(cleared) {
  static void* (*volatile clear)(void*, int, size_t) = memset;
  volatile int* work = clear(compute(1), 0, 64 * sizeof(int));
  return work[4] + work[63];
}

SCENARIO(rewritten_while_mapped) {
  int* data = ints(8);
#pragma omp target data map(to : data[0 : 8])
  {
#pragma omp target
    for (int k = 0; k < 8; k++) data[k] = 9;
    for (int k = 0; k < 8; k++) ((volatile int*)data)[k] = k;
  }
  return *(volatile int*)data;
}

SCENARIO(compared_late) {
  char found[1024] = {0}, expected[1024];
#pragma omp target data map(tofrom : found) if (!faulty)
#pragma omp target map(to : found)
  memset(found, 1, sizeof found);
  for (volatile int k = 0; k < 20000; k++) ((volatile char*)expected)[k % 1024] = 1;
  int (*volatile compare)(const void*, const void*, size_t) = memcmp;
  const int differs = compare(expected, found, sizeof found);
  // COMPARED: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads found[0], {{.*}} [stale-host-read]
  return differs != 0;
}
