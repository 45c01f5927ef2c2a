// Host threads use the host's declare-target variables while another thread's kernel uses the device's.
// RUN: %build -pthread
// RUN: %on_device sections beside_nowait own_threads in_critical idle_helper
// RUN: %if !gcc-without-offloading %{ not mapsan --strict %t never_waits 2>&1 | FileCheck %s %}
// RUN: %rebuild_c -O1 -pthread %s -o %t
// RUN: %quiet sections beside_nowait own_threads in_critical idle_helper
#include <pthread.h>
#include <semaphore.h>

#include "scenario.h"

enum { N = 20000, SWEEPS = 100, STEPS = 4 };
int u[N];
#pragma omp declare target(u)

#pragma omp declare target
static void sweep(int first) {
  for (int k = 0; k < SWEEPS; k++) {
    for (int i = first; i < first + N / 2; i++) u[i] += 1;
  }
}
#pragma omp end declare target

static void* on_device(void* unused) {
#pragma omp target
  {
#pragma omp critical
    sweep(0);
  }
  return unused;
}

static void* on_host(void* unused) {
  sweep(N / 2);
  return unused;
}

static int wrong(void) {
  int count = 0;
#pragma omp target update from(u[0 : N / 2])
  for (int i = 0; i < N; i++) count += u[i] != STEPS * SWEEPS;
  return count != 0;
}

SCENARIO(sections) {
  for (int step = 0; step < STEPS; step++) {
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
      on_device(NULL);
#pragma omp section
      on_host(NULL);
    }
  }
  return wrong();
}

SCENARIO(beside_nowait) {
#pragma omp parallel num_threads(3)
#pragma omp single
  for (int step = 0; step < STEPS; step++) {
#pragma omp target nowait
    sweep(0);
#pragma omp task
    on_host(NULL);
#pragma omp taskwait
  }
  return wrong();
}

SCENARIO(own_threads) {
  for (int step = 0; step < STEPS; step++) {
    pthread_t thread;
    pthread_create(&thread, NULL, step % 2 ? on_host : on_device, NULL);
    (step % 2 ? on_device : on_host)(NULL);
    pthread_join(thread, NULL);
  }
  return wrong();
}

SCENARIO(in_critical) {
#pragma omp parallel num_threads(STEPS)
  {
#pragma omp critical(launch)
    on_device(NULL);
#pragma omp critical
    on_host(NULL);
  }
  return wrong();
}

static sem_t wake;
static void* sleeps(void* unused) { return sem_wait(&wake), unused; }

static int woken;
static void* spins(void* unused) {
  while (!__atomic_load_n(&woken, __ATOMIC_ACQUIRE)) continue;
  return unused;
}

static int beside(void* (*helper)(void*)) {
  pthread_t thread;
  sem_init(&wake, 0, 0);
  pthread_create(&thread, NULL, helper, NULL);
  for (int step = 0; step < STEPS; step++) on_device(NULL), on_host(NULL);
  sem_post(&wake);
  __atomic_store_n(&woken, 1, __ATOMIC_RELEASE);
  pthread_join(thread, NULL);
  return wrong();
}

SCENARIO(idle_helper) { return beside(sleeps); }

// CHECK: unchecked: what other host threads do with declare target variables
SCENARIO(never_waits) { return beside(spins); }
