// missing-wait goes by what each kernel has read and written, at any step.
// RUN: %rebuild_c -O2 %s -o %t
// RUN: %exact one_element | %check=ELEMENT
// RUN: %exact through_pointer | %check=POINTER
// RUN: %exact update | %check=UPDATE
// RUN: %exact host_reads | %check=HOST
// RUN: %exact after_race | %check=AFTER
// RUN: %quiet after_race one_element through_pointer update host_reads atomic neighbouring_bytes
#include "scenario.h"

enum { N = 1000 };

// The second kernel reads one element that the first writes, with the value that it had.
SCENARIO(one_element) {
  int *u = ints(N), *edge = ints(1);
#pragma omp target data map(to : u[0 : N], edge[0 : 1])
  for (int step = 0; step < 40; step++) {
    int index = faulty && step == 33 ? N - 2 : N - 1;
#pragma omp target nowait
    // ELEMENT: waits.c:[[@LINE-1]]:{{[0-9]+}}: error: nothing waits for this nowait kernel, which changes u{{.*}}, before another construct uses it [missing-wait]
    for (int i = 0; i < N - 1; i++) u[i] = 0;
#pragma omp target
    edge[0] += u[index];
#pragma omp taskwait
  }
  return 0;
}

struct Fields {
  int *u, *v;
};

SCENARIO(through_pointer) {
  struct Fields all = {ints(N), ints(N)};
#if __GNUC__ == 11
  // It crashes on a struct and its members in one directive.
#pragma omp target data map(to : all)
#pragma omp target data map(to : all.u[0 : N], all.v[0 : N])
#else
#pragma omp target data map(to : all, all.u[0 : N], all.v[0 : N])
#endif
  {
#pragma omp target nowait
    // POINTER: waits.c:[[@LINE-1]]:{{[0-9]+}}: error: nothing waits for this nowait kernel, which changes all.u{{.*}} [missing-wait]
    all.u[1] = 1;
#pragma omp target
    all.v[0] = (faulty ? all.u : all.v)[1] + 1;
#pragma omp taskwait
  }
  return 0;
}

// The halo is sent while a kernel works on the interior.
SCENARIO(update) {
  int *u = ints(N), *v = ints(N);
#pragma omp target data map(to : u[0 : N], v[0 : N])
  {
#pragma omp target nowait
    // UPDATE: waits.c:[[@LINE-1]]:{{[0-9]+}}: error: nothing waits for this nowait kernel, which uses u{{.*}}, before another construct copies it to the device [missing-wait]
    for (int i = 2 - faulty; i < N; i++) v[i] = u[i - 1] + 1;
#pragma omp target update to(u[0 : 1])
#pragma omp taskwait
  }
  return 0;
}

SCENARIO(host_reads) {
  int *u = ints(N), sum = 0;
  for (int step = 0; step < 40; step++) {
#pragma omp target map(tofrom : u[0 : N]) nowait
    u[2]++;
    if (!faulty || step != 33) {
#pragma omp taskwait
    }
    sum += u[2];
    // HOST: waits.c:[[@LINE-1]]:{{[0-9]+}}: error: the host reads u[2] without waiting for the nowait construct that copies it back [missing-wait]
#pragma omp taskwait
  }
  return sum != 820;
}

#pragma omp declare target
__attribute__((noinline)) static void deposit(int* cell) {
#pragma omp atomic
  *cell += 1;
}
#pragma omp end declare target

SCENARIO(atomic) {
  int* u = ints(N);
#pragma omp target data map(tofrom : u[0 : N])
  {
    for (int part = 0; part < 2; part++) {
#pragma omp target nowait
      for (int i = 0; i < N; i++) deposit(&u[i]);
    }
#pragma omp taskwait
  }
  return u[3] != 2;
}

SCENARIO(neighbouring_bytes) {
  char* flags = calloc(N, 1);
#pragma omp target data map(tofrom : flags[0 : N])
  {
    for (int part = 0; part < 2; part++) {
#pragma omp target nowait
      for (int i = part; i < N; i += 2) flags[i] += 1;
    }
#pragma omp taskwait
  }
  return flags[2] + flags[3] != 2;
}

// The array is still checked after a race between its kernels.
SCENARIO(after_race) {
  int* data = ints(2);
#pragma omp target data map(to : data[0 : 2])
  {
    for (int step = 0; step < 3; step++) {
#pragma omp target nowait
      data[0] += 1;
      // AFTER-DAG: {{(error|warning): .*}} [missing-wait]
      if (faulty) continue;
#pragma omp taskwait
    }
#pragma omp taskwait
#pragma omp target update from(data[0 : 2]) if (!faulty)
  }
  return data[0] != 3;
  // AFTER-DAG: waits.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads {{.*}} [stale-host-read]
}
