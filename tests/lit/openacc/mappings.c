// The rules of level map that need no device, in OpenACC.
// RUN: %build -fopenacc
// RUN: %faulty extended | %check=EXTENDED
// RUN: %faulty alias | %check=ALIAS
// RUN: %faulty absent | %check=ABSENT
// RUN: %faulty updated | %check=UPDATED
// RUN: %faulty required | %check=REQUIRED
// RUN: %faulty outside | %check=OUTSIDE
// RUN: %faulty freed | %check=FREED
// RUN: %faulty dead | %check=DEAD
// RUN: %faulty pointer | %check=POINTER
// RUN: %faulty unlisted | %check=UNLISTED
// RUN: %faulty overwritten | %check=OVERWRITTEN
// RUN: %faulty left | %check=LEFT
// RUN: %correct extended alias absent updated required outside freed dead pointer unlisted overwritten left
// RUN: %correct mixed declared optional
#include <openacc.h>

#include "scenario.h"

enum { N = 256 };

SCENARIO(extended) {
  int* a = ints(N);
#pragma acc data copy(a[0 : faulty ? N / 2 : N])
#pragma acc parallel loop copy(a[0 : N])
  // EXTENDED: :[[@LINE-1]]:{{.*}} error: a[0:256] extends a mapping that is already present [map-extension]
  // EXTENDED: with copyout if a kernel has changed it
  for (int k = 0; k < N; k++) a[k] = 1;
  return a[3] != 1;
}

SCENARIO(alias) {
  int *in = ints(N), *out = in;
  if (faulty) {
#pragma acc parallel loop copy(out[0 : N]) copyin(in[0 : N])
    // ALIAS: error: {{.*}} is not copied back, because {{.*}} [parent-mapped-twice]
    // ALIAS: write copy(out[0:N]) in place of both items
    for (int k = 0; k < N; k++) out[k] = in[k] + 1;
  }
#pragma acc parallel loop copy(in[0 : N], out[0 : N])
  for (int k = 0; k < N; k++) out[k] = in[k] + 1;
  return out[3] != 1;
}

SCENARIO(absent) {
  int* a = ints(N);
#pragma acc enter data copyin(a[0 : N])
#pragma acc enter data copyin(a[0 : N])
  faulty ? acc_delete_finalize(a, N * sizeof *a) : acc_delete(a, N * sizeof *a);
#pragma acc exit data copyout(a[0 : N])
  // ABSENT: :[[@LINE-1]]:{{.*}} warning: a[0:256] is not present on device 0, so nothing is copied back [not-present]
  return 0;
}

SCENARIO(updated) {
  int* a = ints(N);
#pragma acc update device(a[0 : N]) if_present
#pragma acc update device(a[0 : N]) if (faulty)
  // UPDATED: :[[@LINE-1]]:{{.*}} error: a[0:256] is not present on device 0, so this update aborts [not-present]
  // UPDATED: give the update an if_present clause
  return 0;
}

SCENARIO(required) {
  int a[N] = {0};
#pragma acc enter data copyin(a) if (!faulty)
#pragma acc parallel loop default(present)
  // REQUIRED: :[[@LINE-1]]:{{.*}} error: a is not present on device 0, as present or default(present) requires [not-present]
  // REQUIRED: fix: put a in a copyin or create clause
  for (int k = 0; k < N; k++) a[k] = 1;
#pragma acc exit data copyout(a) if (!faulty)
  return a[3] != 1;
}

SCENARIO(outside) {
  int* a = ints(N);
#pragma acc data copyin(a[faulty : N])
  // OUTSIDE: :[[@LINE-1]]:{{.*}} error: {{.*}} runs 4 bytes past the end of {{.*}} [section-out-of-bounds]
  {
  }
  return 0;
}

SCENARIO(freed) {
  int* a = ints(N);
#pragma acc enter data copyin(a[0 : N])
  // FREED: :[[@LINE-1]]:{{.*}} warning: a[0:256] is still mapped {{.*}} [freed-while-mapped]
  // FREED: fix: unmap it with exit data before the free
#pragma acc exit data delete(a[0 : N]) if (!faulty)
  free(a);
  return 0;
}

__attribute__((noinline)) static int step(int value, int faulty) {
  int work[N] = {value}, seen = 0;
#pragma acc enter data copyin(work)
  // DEAD: :[[@LINE-1]]:{{.*}} error: work stays mapped after its function has returned [stale-mapping]
#pragma acc serial present(work) copyout(seen)
  seen = work[0];
#pragma acc exit data delete(work) if (!faulty)
  return seen;
}

SCENARIO(dead) {
  const int first = step(1, faulty);
  return first + step(2, faulty) != 3;
}

SCENARIO(pointer) {
  int* a = ints(N);
  if (faulty) {
#pragma acc parallel loop
    // POINTER: :[[@LINE-1]]:{{.*}} warning: a points into a host heap block {{.*}} [unmapped-pointer]
    // POINTER: fix: add copy(a[0:length]) to this directive
    for (int k = 0; k < N; k++) a[k] = 1;
  }
#pragma acc parallel loop copyout(a[0 : N])
  for (int k = 0; k < N; k++) a[k] = 1;
  return a[3] != 1;
}

SCENARIO(unlisted) {
  int* a = ints(N);
#pragma acc enter data copyin(a[0 : N])
  if (faulty) {
#pragma acc parallel loop
    // UNLISTED: :[[@LINE-1]]:{{.*}} warning: the pointer a is in no data clause of this kernel, {{.*}} [unmapped-pointer]
    // UNLISTED: fix: add present(a[0:length]) to this directive
    for (int k = 0; k < N; k++) a[k] = 1;
  }
#pragma acc parallel loop present(a[0 : N])
  for (int k = 0; k < N; k++) a[k] = 1;
#pragma acc exit data copyout(a[0 : N])
  return a[3] != 1;
}

struct Field {
  int* values;
  int count;
};

SCENARIO(overwritten) {
  struct Field field = {ints(N), 0};
#pragma acc enter data copyin(field)
#pragma acc enter data copyin(field.values[0 : N])
  field.count = N;
#pragma acc update device(field.count)
#pragma acc update device(field) if (faulty)
  // OVERWRITTEN: :[[@LINE-1]]:{{.*}} warning: this copies the attached pointer at byte 0 of field, so the device gets an address of the host [address-mixup]
#pragma acc serial present(field)
  field.values[3] = field.count;
#pragma acc exit data copyout(field.values[0 : N])
#pragma acc exit data copyout(field)
  return field.values[3] != N;
}

// Only an enter data of OpenACC's is undone by its exit data.
SCENARIO(left) {
  int* a = ints(N);
#pragma acc enter data copyin(a[0 : N])
  // LEFT: :[[@LINE-1]]:{{.*}} note: 1 mapping made here is still present at exit {{.*}} [leak]
  // LEFT: fix: match each enter data with an exit data
#pragma omp target enter data map(to : a[0 : N]) if (faulty)
#pragma acc exit data delete(a[0 : N]) finalize
  return 0;
}

SCENARIO(mixed) {
  int* a = ints(N);
#pragma acc enter data copyin(a[0 : N])
#pragma omp target
  a[3] = 1;
#pragma acc serial present(a[0 : N])
  a[3]++;
#pragma omp target update from(a[0 : N])
#pragma acc exit data delete(a[0 : N])
  return a[3] != 2;
}

__attribute__((noinline)) static int first_of(int* a) {
  int work[N], seen = 0;
#pragma acc declare create(work)
#pragma acc serial present(a[0 : N]) copyout(seen)
  seen = work[1] = a[0] + 1;
  return seen;
}

SCENARIO(declared) {
  int *a = ints(N), seen = 0;
#pragma acc data copyin(a[0 : N])
  seen = first_of(a) + first_of(a);
  return seen != 2;
}

SCENARIO(optional) {
  int *a = ints(N), *extra = ints(N), uses_extra = faulty;
#pragma acc parallel loop copyout(a[0 : N]) no_create(extra[0 : N])
  for (int k = 0; k < N; k++) a[k] = uses_extra ? extra[k] : 1;
#pragma acc host_data use_device(extra) if_present
  a[3] += extra != NULL;
  return a[3] != 2;
}
