// Elements side by side that are wrong for different reasons. A finding has the cause of the one that is used.
// RUN: %rebuild_c -O0 %s -o %t
// RUN: %exact two_stores | %check=STORES
// RUN: %exact two_copies | %check=COPIES
// RUN: %exact through_memcpy | %check=COPIES
// RUN: %exact through_device | %check=COPIES
// RUN: %quiet two_stores two_copies through_memcpy through_device
#include "scenario.h"

enum { N = 8 };

static _Alignas(N) char used[N], unused[N], both[N], again[N];

SCENARIO(two_stores) {
  int seen;
#pragma omp target data map(to : both)
  {
#pragma omp target
    {
      both[1] = 1;
      both[2] = 2;
    }
#pragma omp target update from(both) if (!faulty)
    seen = both[1] + 1;
    // STORES: causes.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads both[1], {{.*}} [stale-host-read]
    // STORES: causes.c:[[@LINE-6]]:{{[0-9]+}}: note: this store changed it on the device
  }
  return seen != 2;
}

// Only both[1] is used, and the stale copies on its two sides do no harm.
static void copy_results(int faulty) {
#pragma omp target data map(to : used, unused)
  {
#pragma omp target
    for (int i = 0; i < N; i++) used[i] = unused[i] = 1;
#pragma omp target update from(used) if (!faulty)
    both[0] = unused[0];
    both[1] = used[1];
    // COPIES: causes.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies used[1], {{.*}} [stale-host-read]
    both[2] = unused[2];
    both[4] = unused[4];
  }
}

SCENARIO(two_copies) {
  copy_results(faulty);
  return both[1] + 1 != 2;
}

SCENARIO(through_memcpy) {
  volatile size_t size = N;
  copy_results(faulty);
  memcpy(again, both, size);
  return again[1] + 1 != 2;
}

SCENARIO(through_device) {
  int seen;
  copy_results(faulty);
#pragma omp target map(to : both) map(from : seen)
  seen = both[1] + 1;
  return seen != 2;
}
