// A nowait construct that nothing waits for before another construct, or before the program's end.
// RUN: %build
// RUN: %faulty region | %check=REGION
// RUN: %faulty entered | %check=ENTERED
// RUN: %faulty fetched | %check=FETCHED
// RUN: %faulty sent | %check=SENT
// RUN: %faulty kernels | %check=KERNELS
// RUN: %faulty halos | %check=HALOS
// RUN: %faulty grandchild | %check=GRANDCHILD
// RUN: %faulty at_exit | %check=EXIT
// RUN: %faulty freed_after_running | %check=FREED
// RUN: %correct region entered fetched sent kernels halos grandchild at_exit freed_after_running
// RUN: %faulty stencil | %check=STENCIL
// RUN: %faulty late_output | %check=LATE
// RUN: %correct pipeline shared_table %if decoder %{ counter %} stencil late_output no_neighbour
#include <unistd.h>

#include "scenario.h"
#include "wait_unless.h"

enum { N = 256 };

SCENARIO(region) {
  int* a = ints(N);
#pragma omp target data map(tofrom : a[0 : N])
  {
#pragma omp target nowait
    // REGION: :[[@LINE-1]]:{{.*}} error: nothing waits for this nowait kernel, {{.*}} before another construct unmaps it [missing-wait]
    // REGION: fix: put taskwait before the target exit data, or before the end of the data region
    for (int k = 0; k < N; k++) a[k] = 1;
    wait_unless(faulty);
  }
  wait_unless(0);
  return a[7] != 1;
}

SCENARIO(entered) {
  int *a = ints(N), seen = 0;
#pragma omp target enter data map(to : a[0 : N]) nowait
  // ENTERED: :[[@LINE-1]]:{{.*}} error: nothing waits for this nowait construct, which maps a[0:{{.*}} [missing-wait]
  wait_unless(faulty);
#pragma omp target map(from : seen)
  // ENTERED: :[[@LINE-1]]:{{.*}} note: this kernel uses
  seen = a[1];
  wait_unless(0);
#pragma omp target exit data map(release : a[0 : N])
  return seen;
}

SCENARIO(fetched) {
  int* a = ints(N);
#pragma omp target data map(to : a[0 : N])
  {
#pragma omp target nowait
    // FETCHED: :[[@LINE-1]]:{{.*}} error: nothing waits for this nowait kernel, which changes {{.*}} copies it to the host [missing-wait]
    for (int k = 0; k < N / 2; k++) a[k] = 1;
    // The kernel leaves this half alone.
#pragma omp target update from(a[N / 2 : N / 2])
    wait_unless(faulty);
#pragma omp target update from(a[0 : N / 2])
    wait_unless(0);
  }
  return a[7] != 1;
}

SCENARIO(sent) {
  int *a = ints(N), seen = 0;
#pragma omp target data map(to : a[0 : N])
  {
    a[3] = 5;
#pragma omp target update to(a[0 : N]) nowait depend(out : a[0])
    // SENT: :[[@LINE-1]]:{{.*}} warning: nothing waits for this nowait update, which copies {{.*}} to the device, {{.*}} [missing-wait]
#pragma omp target map(from : seen) depend(in : a[faulty])
    seen = a[3];
    wait_unless(0);
  }
  return seen != 5;
}

SCENARIO(kernels) {
  int *a = ints(N), *b = ints(N);
#pragma omp target data map(tofrom : a[0 : N], b[0 : N])
  {
#pragma omp target nowait depend(out : a[0])
    // KERNELS: :[[@LINE-1]]:{{.*}} warning: nothing waits for this nowait kernel, which changes {{.*}} [missing-wait]
    for (int k = 0; k < N; k++) a[k] = k + 1;
#pragma omp target nowait depend(in : a[faulty])
    // KERNELS: fix: give both constructs depend(inout: {{.*}}), or put taskwait between them
    for (int k = 0; k < N; k++) b[k] = a[k];
    wait_unless(0);
  }
  return b[7] != 8;
}

// The sections overlap, so that a runtime that has one of them cannot map the other.
SCENARIO(halos) {
  int *a = ints(N), sums[2] = {0};
  for (int half = 0; half < 2; half++) {
    const int first = half * (N / 2 - faulty);
#pragma omp target nowait map(to : a[first : N / 2]) map(from : sums[half : 1])
    // HALOS: :[[@LINE-1]]:{{.*}} error: nothing waits {{.*}} [missing-wait]
    // HALOS: the two sections collide
    sums[half] = a[first];
  }
  wait_unless(0);
  return sums[0] + sums[1];
}

// With no device, a change inside a parallel region may be another thread's, so this is a warning there.
SCENARIO(grandchild) {
  int* a = ints(N);
#pragma omp target data map(tofrom : a[0 : N])
#pragma omp parallel num_threads(1)
  {
#pragma omp task
    {
#pragma omp target nowait
      // GRANDCHILD: :[[@LINE-1]]:{{.*}} {{error|warning}}: nothing waits {{.*}} [missing-wait]
      // GRANDCHILD: a taskwait waits only for its own task's children
      a[0] = 1;
      wait_unless(faulty);
    }
    wait_unless(0);
#pragma omp target update to(a[0 : N])
  }
  return 0;
}

SCENARIO(at_exit) {
  static int a[N];
#pragma omp target nowait map(tofrom : a)
  // EXIT: :[[@LINE-1]]:{{.*}} error: nothing waits for this nowait construct before the program ends [missing-wait]
  a[0] = 1;
  wait_unless(faulty);
  return 0;
}

SCENARIO(freed_after_running) {
  int* a = ints(N);
#pragma omp target nowait map(to : a[0 : N])
  // FREED: :[[@LINE-1]]:{{.*}} error: a[0:{{.*}} is gone before this nowait construct has finished with it [pending-transfer]
  for (int k = 0; k < N; k++) (void)((volatile int*)a)[k];
  usleep(20000);
  wait_unless(faulty);
  free(a);
  wait_unless(0);
  return 0;
}

// Each chunk has a chain of its own, and the kernels reach their chunks through one pointer.
SCENARIO(pipeline) {
  int* a = ints(N);
#pragma omp target data map(alloc : a[0 : N])
  {
    for (int first = 0; first < N; first += 16) {
#pragma omp target update to(a[first : 16]) nowait depend(out : a[first])
#pragma omp target nowait depend(inout : a[first])
      for (int k = first; k < first + 16; k++) a[k] += k + 1;
#pragma omp target update from(a[first : 16]) nowait depend(in : a[first])
    }
    wait_unless(0);
  }
  return a[200] != 201;
}

// Each chain holds a reference of its own to what all of them read.
SCENARIO(shared_table) {
  int *table = ints(N), *out = ints(4);
  for (int chain = 0; chain < 4; chain++) {
#pragma omp target enter data map(to : table[0 : N]) map(alloc : out[chain : 1]) \
    nowait depend(out : out[chain])
#pragma omp target nowait map(from : out[chain : 1]) depend(inout : out[chain])
    out[chain] = table[chain] + 1;
#pragma omp target exit data map(release : table[0 : N]) map(from : out[chain : 1]) \
    nowait depend(in : out[chain])
  }
  wait_unless(0);
  return out[3] != 1;
}

SCENARIO(counter) {
  int* bins = ints(N);
#pragma omp target data map(tofrom : bins[0 : N])
  {
    for (int round = 0; round < 3; round++) {
#pragma omp target nowait
      for (int k = 0; k < N; k++) {
#pragma omp atomic
        bins[k]++;
      }
    }
    wait_unless(0);
  }
  return bins[7] != 3;
}

SCENARIO(stencil) {
  int *a = ints(N), *b = ints(N);
#pragma omp target data map(tofrom : a[0 : N], b[0 : N])
  {
#pragma omp target nowait
    // STENCIL: :[[@LINE-1]]:{{.*}} warning: nothing waits for this nowait kernel, which changes {{.*}} [missing-wait]
    for (int k = 4; k < N - 4; k++) a[k] = k;
    // This one reads only what the first leaves alone.
#pragma omp target
    b[0] = a[0] + 1;
    wait_unless(faulty);
#pragma omp target
    for (int k = 4; k < N - 4; k++) b[k] = a[k - 1] + a[k + 1];
    wait_unless(0);
  }
  return b[10] != 20;
}

SCENARIO(late_output) {
  int* a = ints(N);
#pragma omp target data map(to : a[0 : N])
  for (int step = 1; step <= 20; step++) {
#pragma omp target nowait
    // LATE: :[[@LINE-1]]:{{.*}} warning: nothing waits for this nowait kernel, which changes {{.*}} copies it to the host [missing-wait]
    for (int k = 0; k < N; k++) a[k]++;
    wait_unless(faulty);
#pragma omp target update from(a[0 : N]) if (step == 20)
    wait_unless(0);
  }
  return a[3] != 20;
}

SCENARIO(no_neighbour) {
  int* a = ints(N);
#pragma omp target data map(tofrom : a[0 : N])
  {
#pragma omp target nowait
    for (int k = 0; k < N; k++) a[k] = 1;
#pragma omp target update to(a[0 : faulty])
    wait_unless(0);
  }
  return a[3] != 1;
}
