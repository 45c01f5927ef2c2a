// A thread's kernel races with a nowait kernel, while a third kernel begins on the same array.
// RUN: %cc -g -O1 -pthread %s -o %t
// RUN: %faulty third_kernel | %check=THIRD
// RUN: %faulty update_meanwhile | %check=UPDATE
// RUN: %faulty kernel_meanwhile | %check=KERNEL
// RUN: %correct third_kernel update_meanwhile kernel_meanwhile
// REQUIRES: device
// There constructs run one at a time.
// UNSUPPORTED: gcc-without-offloading
#include <pthread.h>
#include <unistd.h>

#include "scenario.h"

enum { N = 64 };
static int* data;
static volatile int may_begin;

static void* fill_slowly(void* unused) {
  int* a = data;
  while (!may_begin) usleep(1000);
#pragma omp target map(a[0 : N])
  {
    usleep(200000);
    for (int k = 0; k < N; k++) a[k] = 1;
  }
  return NULL;
}

SCENARIO(third_kernel) {
  int *a = data = ints(N), *copy = ints(N);
  pthread_t thread;
#pragma omp target enter data map(to : a[0 : N])
  if (faulty) pthread_create(&thread, NULL, fill_slowly, NULL);
#pragma omp target map(a[0 : N]) map(from : copy[0 : N]) nowait
  // THIRD: :[[@LINE-1]]:{{.*}} warning: nothing waits for this nowait kernel, {{.*}} [missing-wait]
  for (int k = 0; k < N; k++) copy[k] = a[k];
#pragma omp taskwait
  if (!faulty) pthread_create(&thread, NULL, fill_slowly, NULL);
  may_begin = 1;
  faulty ? usleep(50000) : pthread_join(thread, NULL);
#pragma omp target map(a[0 : N])
  for (int k = 0; k < N; k++) a[k] = 3;
  if (faulty) pthread_join(thread, NULL);
#pragma omp target exit data map(from : a[0 : N])
  return a[7] != 3;
}

static int has_begun[2], may_end[2], has_ended[2];

static void* fill_when_told(void* unused) {
  int *a = data, begun = has_begun[1], end = may_end[0];
#pragma omp target map(a[0 : N])
  {
    char byte = 0;
    write(begun, &byte, 1);
    read(end, &byte, 1);
    for (int k = 0; k < N; k++) a[k] = 1;
  }
  write(has_ended[1], "", 1);
  return NULL;
}

// The nowait construct comes only after the other two have run at once.
static int race_later(int faulty, int with_kernel) {
  int* a = data = ints(N);
  pthread_t thread;
  char byte;
  if (pipe(has_begun) || pipe(may_end) || pipe(has_ended)) return 1;
#pragma omp target enter data map(to : a[0 : N])
  pthread_create(&thread, NULL, fill_when_told, NULL);
  read(has_begun[0], &byte, 1);
  if (faulty && with_kernel) {
#pragma omp target map(a[0 : N])
    a[0] = 2;
  } else if (faulty) {
#pragma omp target update from(a[0 : N])
  }
  write(may_end[1], "", 1);
  faulty ? read(has_ended[0], &byte, 1) : pthread_join(thread, NULL);
#pragma omp target update from(a[0 : N]) nowait
  // UPDATE: :[[@LINE-1]]:{{.*}} warning: nothing waits for this nowait update, {{.*}} [missing-wait]
  // KERNEL: unchecked: races of some kernels with nowait constructs
#pragma omp taskwait
  if (faulty) pthread_join(thread, NULL);
#pragma omp target exit data map(delete : a[0 : N])
  return a[7] != 1;
}

SCENARIO(update_meanwhile) { return race_later(faulty, 0); }
SCENARIO(kernel_meanwhile) { return race_later(faulty, 1); }
