// The shadow stays true, and quiet, while threads and tasks map the same data at once.
// RUN: %build
// RUN: %correct resident tasks library_frees
// Before 16 the runtime does not cope with one thread removing what another is mapping.
// RUN: %if since16 %{ %correct same_data %}
// RUN: %if since16 %{ %faulty same_data | %check=AFTER %}
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>

#include "scenario.h"

SCENARIO(same_data) {
  int* shared = ints(128);
#pragma omp parallel num_threads(8)
  for (int round = 0; round < 300; round++) {
#pragma omp target enter data map(to : shared[0 : 64])
#pragma omp target exit data map(release : shared[0 : 64])
  }
  // Once the threads are done, the storage is judged with certainty again.
#pragma omp target data map(to : shared[0 : 64]) if (!faulty)
  {
#pragma omp target update to(shared[0 : 64])
    // AFTER: :[[@LINE-1]]:1: warning: shared[0:64] is not present
  }
  return omp_target_is_present(shared, 0);
}

SCENARIO(resident) {
  int *shared = ints(64), total = 0;
#pragma omp target data map(tofrom : shared[0 : 64])
#pragma omp parallel for num_threads(8)
  for (int part = 0; part < 8; part++) {
    for (int round = 0; round < 50; round++) {
#pragma omp target map(tofrom : shared[part * 8 : 8])
      shared[part * 8] += 1;
    }
  }
  for (int k = 0; k < 64; k++) total += shared[k];
  return total != 400;
}

SCENARIO(tasks) {
  int *in = ints(64), *out = ints(64), total = 0;
#pragma omp target enter data map(to : in[0 : 64]) nowait depend(out : in[0])
  for (int k = 0; k < 64; k++) {
#pragma omp target nowait depend(in : in[0]) map(to : in[0 : 64]) map(from : out[k : 1])
    out[k] = in[k] + 1;
  }
#pragma omp target exit data map(release : in[0 : 64]) nowait depend(out : in[0])
#pragma omp taskwait
  for (int k = 0; k < 64; k++) total += out[k];
  return total != 64;
}

// The C library frees memory in here while it holds the thread's lock.
static void* ask_for_attributes(void* unused) {
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_destroy(&attributes);
  return unused;
}

SCENARIO(library_frees) {
  volatile int asked = 0;
  const uintptr_t address = (uintptr_t)&asked;
#pragma omp target nowait
  while (!*(volatile int*)address) sched_yield();
  pthread_t thread;
  pthread_create(&thread, NULL, ask_for_attributes, NULL);
  pthread_join(thread, NULL);
  asked = 1;
#pragma omp taskwait
  return 0;
}
