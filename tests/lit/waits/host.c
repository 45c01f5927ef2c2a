// The host's own use of what a nowait construct copies, and the copies of threads.
// REQUIRES: decoder && (virtual || !gcc)
// RUN: %build
// RUN: %faulty read_early --level=access | %check=READ
// RUN: %faulty written_early --level=access | %check=WRITTEN
// RUN: %faulty saved_early --level=access | %check=SAVED
// RUN: %faulty threads --level=data | %check=THREADS
// RUN: %faulty ordered --level=data | %check=ORDERED
// RUN: %correct read_early written_early saved_early threads ordered read_by_task
#include <fcntl.h>
#include <unistd.h>

#include "scenario.h"
#include "wait_unless.h"

enum { N = 4096 };

SCENARIO(read_early) {
  int* a = ints(N);
#pragma omp target nowait map(tofrom : a[0 : N])
  for (int k = 0; k < N; k++) a[k] = 1;
  wait_unless(faulty);
  const int seen = ((volatile int*)a)[2000];
  // READ: :[[@LINE-1]]:{{.*}} error: the host reads a[2000] without waiting for the nowait construct that copies it back [missing-wait]
  // READ: :[[@LINE-5]]:{{.*}} note: this construct copies
  wait_unless(0);
  return seen != 1;
}

SCENARIO(written_early) {
  int* a = ints(N);
#pragma omp target data map(alloc : a[0 : N])
  {
#pragma omp target update to(a[0 : N]) nowait
    // WRITTEN: :[[@LINE-1]]:{{.*}} error: the host changes {{.*}} without waiting for this nowait update, which copies it [missing-wait]
    // WRITTEN: note: the first wait comes only here
    wait_unless(faulty);
    a[5] = 9;
    wait_unless(0);
  }
  return 0;
}

SCENARIO(saved_early) {
  int* a = ints(N);
  const int file = open("/dev/null", O_WRONLY);
#pragma omp target nowait map(from : a[0 : N])
  for (int k = 0; k < N; k++) a[k] = 1;
  wait_unless(faulty);
  const long written = write(file, a, N * sizeof *a);
  // SAVED: :[[@LINE-1]]:{{.*}} error: write writes {{.*}} to a file without waiting {{.*}} [missing-wait]
  wait_unless(0);
  return written != N * sizeof *a;
}

SCENARIO(threads) {
  int* a = ints(2);
#pragma omp parallel num_threads(2)
  {
    const int own = omp_get_thread_num(), first = faulty ? 0 : own, count = faulty ? 2 : 1;
    usleep(own * 20000);
#pragma omp target map(tofrom : a[first : count])
    // THREADS: :[[@LINE-1]]:{{.*}} warning: this kernel's copy of {{.*}} to the host can undo what another thread has written [racing-copy]
    a[own] = 1;
  }
  return a[0] + a[1] != 2;
}

// Constructs that are in order get the other checks.
SCENARIO(ordered) {
  int *a = ints(N), seen = 0;
#pragma omp target enter data map(to : a[0 : N]) nowait
  wait_unless(0);
  a[1] = faulty;
#pragma omp target map(to : a[0 : N]) map(from : seen) nowait depend(out : a[0])
  // ORDERED: :[[@LINE-1]]:{{.*}} warning: {{.*}} [skipped-copy-to]
  seen = a[1];
#pragma omp target exit data map(release : a[0 : N]) nowait depend(in : a[0])
  wait_unless(0);
  return seen;
}

SCENARIO(read_by_task) {
  int *a = ints(N), seen = 0;
#pragma omp target nowait map(from : a[0 : N]) depend(out : a[0])
  for (int k = 0; k < N; k++) a[k] = 1;
#pragma omp task depend(in : a[0]) shared(seen)
  seen = a[2000]++;
  wait_unless(0);
  return seen != 1;
}
