// GCC leaves whole declare variables out of an update, which must not change a program's result.
// REQUIRES: virtual
// RUN: %build -fopenacc
// RUN: %correct reset addressed demanded
// RUN: %if !gcc-without-offloading %{ %faulty addressed --level=access --transfers | %check=SHARED --implicit-check-not=needless-copy %}
// RUN: %if decoder %{ %faulty reset --level=access | %check=HEAP %}
#include <openacc.h>

#include "scenario.h"

enum { N = 4096 };
int table[N], count;
#pragma acc declare create(table, count)

// The host stores the value that it already has, so no comparison could tell what the update is for.
SCENARIO(reset) {
  int* a = ints(N);
#pragma acc enter data create(a[0 : N])
  for (int step = 0; step < 3; step++) {
    count = 0;
    a[1] = table[1] = step;
#pragma acc update device(count, a[0 : N], table)
#pragma acc serial present(a[0 : N])
    a[0] = ++count + table[1];
  }
  if (!faulty) {
#pragma acc update self(a[0 : N])
  }
  const int is_wrong = a[0] != 3;
  // HEAP: :[[@LINE-1]]:{{.*}} the host reads a[0], {{.*}} [stale-host-read]
#pragma acc exit data delete(a[0 : N])
  return is_wrong;
}

SCENARIO(addressed) {
  int* on_device = acc_deviceptr(table);
  int seen = 0;
#pragma acc parallel loop deviceptr(on_device)
  for (int k = 0; k < N; k++) on_device[k] = k;
  acc_memcpy_from_device(&seen, on_device + 5, sizeof seen);
#pragma acc update self(table[0 : N])
  return seen + table[6] != 11;
  // SHARED: unchecked: updates of static variables that are in a declare directive
  // SHARED: mapsan: 0 errors, 0 warnings
}

SCENARIO(demanded) {
#pragma acc update device(table[0 : N])
#pragma acc parallel loop present(table[0 : N])
  for (int k = 0; k < N; k++) table[k] = k;
#pragma acc update self(table[0 : N])
  return table[5] != 5;
}
