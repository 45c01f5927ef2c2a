// The host uses a result that is still on its queue, or threads copy over each other.
// REQUIRES: virtual
// RUN: %build -fopenacc
// RUN: %if decoder %{ %faulty early --level=access | %check=EARLY %}
// RUN: %faulty threads --level=data | %check=THREADS
// RUN: %correct early threads
#include <openacc.h>

#include "scenario.h"

enum { N = 256 };

SCENARIO(early) {
  int* a = ints(N);
#pragma acc parallel loop copyout(a[0 : N]) async(1)
  for (int k = 0; k < N; k++) a[k] = k;
  if (!faulty) acc_wait(1);
  const int seen = ((volatile int*)a)[3];
  // EARLY: :[[@LINE-1]]:{{.*}} error: the host reads a[3] without waiting for the async construct {{.*}} [missing-wait]
  // EARLY: fix: put a wait directive before this use
  acc_wait(1);
  return seen != 3;
}

static int both[2];

static void fill(int own, int first, int count) {
#pragma acc serial copy(both[first : count])
  // THREADS: :[[@LINE-1]]:{{.*}} warning: {{.*}} [racing-copy]
  both[own] = 1;
}

SCENARIO(threads) {
#pragma omp parallel for num_threads(2)
  for (int own = 0; own < 2; own++) fill(own, faulty ? 0 : own, 1 + faulty);
  return both[0] + both[1] != 2;
}
