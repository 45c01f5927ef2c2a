// The rules of levels data and access, in OpenACC.
// REQUIRES: virtual
// RUN: %build -fopenacc
// RUN: %faulty not_sent --level=data | %check=NOT_SENT
// RUN: %faulty not_fetched --level=data | %check=NOT_FETCHED
// RUN: %faulty undone --level=data | %check=UNDONE
// RUN: %faulty dropped --level=data | %check=DROPPED
// RUN: %if decoder %{ %faulty beyond --level=access | %check=BEYOND %}
// RUN: %if decoder %{ %faulty unset --level=access | %check=UNSET %}
// RUN: %if decoder %{ %faulty old_input --level=access | %check=OLD_INPUT %}
// RUN: %if decoder %{ %faulty old_result --level=access | %check=OLD_RESULT %}
// RUN: %faulty wasted --level=data --transfers | %check=WASTED
// RUN: %faulty again --level=data --transfers | %check=AGAIN
// RUN: %correct not_sent not_fetched undone dropped beyond unset old_input old_result wasted again scalars
#include <openacc.h>

#include "scenario.h"

enum { N = 256 };

SCENARIO(not_sent) {
  int *a = ints(N), seen = 0;
#pragma acc data copyin(a[0 : N])
  {
    a[3] = 5;
#pragma acc update device(a[3 : 1]) if (!faulty)
#pragma acc serial copyin(a[0 : N]) copyout(seen)
    // NOT_SENT: :[[@LINE-1]]:{{.*}} warning: a[0:256] is not copied because it is already present, {{.*}} [skipped-copy-to]
    // NOT_SENT: fix: use update device(...)
    seen = a[3];
  }
  return seen != 5;
}

SCENARIO(not_fetched) {
  int* a = ints(N);
#pragma acc data copyin(a[0 : N]) if (faulty)
#pragma acc parallel loop copyout(a[0 : N])
  // NOT_FETCHED: :[[@LINE-1]]:{{.*}} warning: a[0:256] is not copied back because {{.*}} [skipped-copy-back]
  // NOT_FETCHED: fix: use update self(...)
  for (int k = 0; k < N; k++) a[k] = 1;
  return a[3] != 1;
}

SCENARIO(undone) {
  int* a = ints(N);
#pragma acc data copy(a[0 : N])
  // UNDONE: warning: the copy back of a[0:256] overwrites a[3], {{.*}} [overwritten-host-write]
  {
    a[3] = 5;
#pragma acc update device(a[3 : 1]) if (!faulty)
  }
  return a[3] != 5;
}

SCENARIO(dropped) {
  int* a = ints(N);
  acc_copyin(a, N * sizeof *a);
#pragma acc serial present(a[0 : N])
  a[3] = 1;
  faulty ? acc_delete(a, N * sizeof *a) : acc_copyout(a, N * sizeof *a);
  // DROPPED: :[[@LINE-1]]:{{.*}} note: the device has changed a[3], {{.*}} [lost-device-write]
  // DROPPED: fix: use copyout or copy
  return a[3] != 1;
}

SCENARIO(beyond) {
  int* a = ints(N);
#pragma acc parallel loop copy(a[0 : N - 16 * faulty])
  for (int k = 0; k < N; k++) a[k] = 1;
  // BEYOND: error: the kernel writes a[240], outside the mapped a[0:240] [device-out-of-bounds]
  return a[255] != 1;
}

SCENARIO(unset) {
  int* a = ints(N);
#pragma acc data copyout(a[0 : N])
  {
#pragma acc update device(a[0 : N]) if (!faulty)
#pragma acc parallel loop
    for (int k = 0; k < N; k++) a[k] += k;
    // UNSET: :[[@LINE-1]]:{{.*}} error: the kernel computes with a[0], {{.*}} [uninitialized-read]
    // UNSET: create and copyout copy nothing to the device
  }
  return a[3] != 3;
}

SCENARIO(old_input) {
  int *a = ints(N), seen = 0;
#pragma acc data copyin(a[0 : N])
  {
    a[3] = 5;
#pragma acc update device(a[3 : 1]) if (!faulty)
#pragma acc serial copyout(seen)
    seen = a[3];
    // OLD_INPUT: warning: the kernel reads a[3], which the host has since changed [stale-device-read]
    // OLD_INPUT: fix: put update device(a[0:N]) before the kernel
  }
  return seen != 5;
}

SCENARIO(old_result) {
  int *a = ints(N), seen = 0;
#pragma acc data copy(a[0 : N])
  {
#pragma acc parallel loop
    for (int k = 0; k < N; k++) a[k] = k;
#pragma acc update self(a[0 : N]) if (!faulty)
    seen = ((volatile int*)a)[3];
    // OLD_RESULT: :[[@LINE-1]]:{{.*}} warning: the host reads a[3], {{.*}} [stale-host-read]
    // OLD_RESULT: fix: put update self(a[0:N]) before the read
  }
  return seen != 3;
}

SCENARIO(wasted) {
  enum { kLong = 4096 };
  int *in = ints(kLong), seen = 0;
  if (faulty) {
#pragma acc serial copy(in[0 : kLong]) copyout(seen)
    // WASTED: :[[@LINE-1]]:{{.*}} note: in is copied to the host 1 time, {{.*}} [needless-copy]
    // WASTED: fix: write copyin(in[0:kLong]); that saves 16384 bytes
    seen = in[3];
  }
#pragma acc serial copyin(in[0 : kLong]) copyout(seen)
  seen = in[3];
  return seen;
}

SCENARIO(again) {
  enum { kLong = 4096 };
  int* work = ints(kLong);
#pragma acc data create(work[0 : kLong]) if (!faulty)
  for (int step = 0; step < 4; step++) {
#pragma acc serial create(work[0 : kLong])
    // AGAIN: :[[@LINE-1]]:{{.*}} note: work is mapped 4 times here, {{.*}} [needless-allocation]
    // AGAIN: with a data construct or enter data
    work[0] = step;
  }
  return 0;
}

// GCC copies these to the device as if they were in clauses.
SCENARIO(scalars) {
  int *a = ints(N), sum = 0;
#pragma acc data copy(a[0 : N])
  {
    for (long step = 1; step <= 3; step++) {
#pragma acc kernels async(1)
      for (int k = 0; k < N; k++) a[k] += step;
    }
#pragma acc parallel loop reduction(+ : sum) wait(1)
    for (int k = 0; k < N; k++) sum += a[k];
  }
  return sum != 6 * N;
}
