// A thread's kernel races with a nowait kernel, while a third kernel begins on the same array.
// RUN: %cc -g -O1 -pthread %s -o %t
// RUN: %faulty third_kernel | %check=THIRD
// RUN: %correct third_kernel
// REQUIRES: device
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
