// Elements side by side that are wrong for different reasons. A finding has the cause of the one that is used.
// RUN: %rebuild_c -O0 %s -o %t
// RUN: %exact two_stores | %check=STORES
// RUN: %exact two_copies | %check=COPIES
// RUN: %exact through_memcpy | %check=COPIES
// RUN: %exact through_device | %check=COPIES
// RUN: %exact variables | %check=VARIABLES
// RUN: %exact beside_unset | %check=BESIDE
// RUN: %exact two_threads | %check=THREADS
// RUN: %exact unset_after_stale | %check=UNSET
// RUN: %exact numbers_copied | %check=NUMBERS
// RUN: %exact bytes_copied | %check=NUMBERS
// RUN: %exact local_struct | %check=LOCAL
// RUN: %quiet local_struct
// RUN: %quiet two_stores two_copies through_memcpy through_device variables beside_unset two_threads
// RUN: %quiet unset_after_stale numbers_copied bytes_copied replaced_by_library put_back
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

#pragma omp declare target
char first = 9, second = 9, third = 9;
#pragma omp end declare target

SCENARIO(variables) {
#pragma omp target
  {
    first = 1;
    second = 2;
    third = 3;
  }
#pragma omp target update from(second) if (!faulty)
  return second + 1 != 3;
  // VARIABLES: causes.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads second, {{.*}} [stale-host-read]
  // VARIABLES: causes.c:[[@LINE-6]]:{{[0-9]+}}: note: this store changed it on the device
}

SCENARIO(beside_unset) {
  int seen;
#pragma omp target data map(alloc : both)
  {
#pragma omp target update to(both[0 : 1])
    both[0] = 1;
    both[1] = 2;
#pragma omp target update to(both[0 : 1]) if (!faulty)
#pragma omp target map(from : seen)
    seen = both[0] + 1;
    // BESIDE: causes.c:[[@LINE-1]]:{{[0-9]+}}: warning: {{.*}} both[0], {{.*}} [stale-device-read]
    // BESIDE: causes.c:[[@LINE-6]]:{{[0-9]+}}: note: this store changed it on the host
  }
  return seen != 2;
}

SCENARIO(two_threads) {
  enum { kSize = 1 << 17, kStep = 4096 };
  static _Alignas(N) char many[kSize];
  int sum = 0;
#pragma omp target data map(to : many)
  {
#pragma omp target parallel num_threads(2)
    for (int begin = 0; begin < kSize; begin += kStep) {
#pragma omp for schedule(static, 1)
      for (int lane = 0; lane < 2; lane++) {
        for (int i = begin; lane == 0 && i < begin + kStep; i += 4) many[i] = 1;
        for (int i = begin; lane == 1 && i < begin + kStep; i += 4) many[i + 1] = 2;
      }
    }
#pragma omp target update from(many) if (!faulty)
    for (int i = 0; i < kSize; i += 4) sum += many[i];
    // THREADS: causes.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads many[0], {{.*}} [stale-host-read]
    // THREADS: causes.c:[[@LINE-7]]:{{[0-9]+}}: note: this store changed it on the device
    // THREADS: mapsan: 0 errors, 1 warning,
  }
  return sum != kSize / 4;
}

SCENARIO(unset_after_stale) {
  static int from[2], to[2];
  size_t size = sizeof from;
  int seen;
#pragma omp target data map(alloc : from, to)
  {
#pragma omp target update to(from[0 : 1 + !faulty])
    from[0] = 1;
#pragma omp target map(from : seen)
    {
      memcpy(to, from, size);
      // UNSET: causes.c:[[@LINE-1]]:{{[0-9]+}}: error: {{.*}} from[1], {{.*}} [uninitialized-read]
      seen = to[1] + 1;
    }
  }
  return seen != 1;
}

// The new numbers differ from the old ones only in their highest bytes.
static double source[2] = {1, 1}, copy[2] = {1, 1};

static int copy_on_device(int faulty, int by_bytes) {
  size_t size = sizeof source;
  double seen;
#pragma omp target data map(to : source, copy)
  {
    source[0] = 2;
    source[1] = 3;
#pragma omp target update to(source) if (!faulty)
#pragma omp target
    {
      if (!by_bytes) memcpy(copy, source, size);
      for (size_t i = 0; by_bytes && i < size; i++) ((char*)copy)[i] = ((char*)source)[i];
    }
#pragma omp target update from(copy) if (!faulty)
    seen = copy[0] + 1;
    // NUMBERS: causes.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads copy[0], {{.*}} [stale-host-read]
  }
  return seen != 3;
}

SCENARIO(numbers_copied) { return copy_on_device(faulty, 0); }
SCENARIO(bytes_copied) { return copy_on_device(faulty, 1); }

SCENARIO(replaced_by_library) {
  volatile size_t size = sizeof source;
  double seen;
#pragma omp target data map(to : source)
  {
#pragma omp target
    {
      source[0] = 2;
      source[1] = 3;
    }
    memcpy(copy, source, size);
    sscanf("1.01 1.02", "%lf %lf", &source[0], &source[1]);
    seen = source[0] + 1;
  }
  return seen > 2.1;
}

// The host saves its stale values and restores them. Of `source`, only a part is stale.
SCENARIO(put_back) {
  static union {
    short halves[2];
    int whole;
  } pair, saved;
  volatile size_t size = sizeof source;
#pragma omp target data map(to : pair, source)
  {
#pragma omp target
    {
      pair.halves[0] = 1;
      pair.halves[1] = 2;
      source[0] = 2;
    }
    saved.whole = pair.whole;
    pair.whole = saved.whole;
    memcpy(copy, source, size);
    memcpy(source, copy, size);
#pragma omp target
    source[0] += pair.halves[0];
#pragma omp target update from(source[0 : 1])
  }
  return source[0] != 3;
}

SCENARIO(local_struct) {
  static struct Settings {
    long step, size;
  } settings;
  long seen;
#pragma omp target data map(to : settings)
  {
#pragma omp target
    settings.step = 1;
    const struct Settings own = settings;
    // LOCAL: causes.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies {{.*}} [stale-host-read]
    seen = faulty ? own.step - 1 : own.size;
  }
  return seen != 0;
}
