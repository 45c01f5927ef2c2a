// Two host threads run a kernel each, with threads of its own. The finding names the kernel that has made it.
// RUN: %build
// RUN: env OMP_MAX_ACTIVE_LEVELS=3 %exact side_by_side | %check=CHECK
// RUN: env OMP_MAX_ACTIVE_LEVELS=3 %exact ending_meanwhile | %check=CHECK
// RUN: env OMP_MAX_ACTIVE_LEVELS=3 %on_device side_by_side
#include <unistd.h>

#include "scenario.h"

enum { N = 512 };

static void harmless(int* b) {
#pragma omp target parallel for num_threads(2)
  for (int i = 0; i < 2; i++) b[i] = usleep(2000);
}

static void overrun(int* a, int length) {
  // CHECK: error: the kernel writes a[512], outside the mapped a[0:{{N|512}}] [device-out-of-bounds]
  // CHECK-NOT: error:
  // CHECK: kernels-of-threads.c:[[#@LINE+2]]:{{.*}} note: the kernel was launched here
  // CHECK: mapsan: 1 error,
#pragma omp target parallel for num_threads(2)
  for (int i = 0; i < length; i++) a[i] = i == N ? usleep(300) : i;
}

SCENARIO(side_by_side) {
  int *a = ints(N), *b = ints(N);
#pragma omp target data map(tofrom : a[0 : N], b[0 : N])
#pragma omp parallel num_threads(2)
  for (int step = 0; step < 30; step++) omp_get_thread_num() ? harmless(b) : overrun(a, N + faulty);
  return a[3] != 3;
}

static void brief(int* b) {
#pragma omp target
  b[0] = 1;
}

// The other kernel often ends between the access and the moment at which mapsan looks at it.
SCENARIO(ending_meanwhile) {
  int *a = ints(N), *b = ints(N);
  _Atomic int is_done = 0;
#pragma omp target data map(tofrom : a[0 : N], b[0 : N])
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int step = 0; step < 300; step++) overrun(a, N + faulty);
    is_done = 1;
  } else {
    while (!is_done) brief(b);
  }
  return a[3] != 3;
}
