// RUN: gcc -O2 -w -I%S/.. $(mapsan flags --openacc gcc) -fopenmp %s -o %t
// REQUIRES: gcc
// RUN: %exact stale | %check=STALE
// RUN: %exact block | %check=BLOCK
// RUN: %exact queues | %check=QUEUES
// RUN: %quiet stale block queues routines
#include <openacc.h>

#include "scenario.h"

enum { N = 100 };

SCENARIO(stale) {
  int *u = ints(N), sum = 0;
#pragma acc data copyin(u[0 : N])
  for (int step = 0; step < 200; step++) {
#pragma acc parallel loop present(u[0 : N])
    for (int i = 0; i < N; i++) u[i]++;
#pragma acc update self(u[0 : N]) if (!faulty || step != 150)
    sum += u[9];
    // STALE: openacc.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads u[9], which device 0 has since changed [stale-host-read]
    // STALE: fix: put update self(u[0:N]) before the read
  }
  return sum != 20100;
}

SCENARIO(block) {
  int *work = acc_malloc(N * sizeof(int)), sum = 0;
  if (!faulty) acc_memcpy_to_device(work, ints(N), N * sizeof(int));
#pragma acc parallel loop deviceptr(work) reduction(+ : sum)
  for (int i = 0; i < N; i++) sum += work[i];
  // BLOCK: openacc.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel computes with {{.*}}work{{.*}}, which nothing has written on the device [uninitialized-read]
  // BLOCK: fix: fill it first, in a kernel or with acc_memcpy_to_device
  acc_free(work);
  return sum;
}

SCENARIO(queues) {
  int* u = ints(N);
#pragma acc data copy(u[0 : N])
  {
#pragma acc parallel loop present(u[0 : N]) async(1)
    // QUEUES: openacc.c:[[@LINE-1]]:{{[0-9]+}}: error: nothing waits for this async kernel, which changes u{{.*}} [missing-wait]
    for (int i = 0; i < N / 2; i++) u[i] = 1;
#pragma acc parallel loop present(u[0 : N]) async(2)
    for (int i = N / 2; i < N; i++) u[i] = u[faulty ? 0 : i] + 1;
#pragma acc wait
  }
  return u[0] + u[N - 1] != 2;
}

SCENARIO(routines) {
  int* u = ints(N);
  acc_copyin(u, N * sizeof *u);
#pragma acc parallel loop present(u[0 : N])
  for (int i = 0; i < N; i++) u[i] = i;
  acc_memcpy_from_device(u, acc_deviceptr(u), N * sizeof *u);
  int wrong = u[7] != 7;
  acc_delete(u, N * sizeof *u);
  return wrong;
}
