// A kernel must get pointers that its device can follow.
// RUN: %build
// RUN: %faulty unmapped | %check=UNMAPPED
// RUN: %faulty host_as_device | %check=MIXUP
// RUN: %faulty other_device | %check=OTHER
// RUN: %faulty from_kernel | %check=KERNEL
// RUN: %faulty freed | %check=FREED
// RUN: %correct unmapped host_as_device other_device from_kernel freed edges
// RUN: %if decoder && !since23 %{ %correct passed_through %}
// RUN: %if decoder %{ %correct empty_section biased stored_in_parallel %}
// RUN: %cc -g -O0 %s -o %t
// RUN: %faulty unmapped | %check=UNMAPPED
// RUN: %if decoder && !since23 %{ %correct passed_through %}
#include "scenario.h"

// LLVM 14 and 15 pass null for an unmapped pointer; the kernels do not follow what they must not.
static volatile int never;

SCENARIO(unmapped) {
  int *data = ints(64), n = never;
#pragma omp target data map(tofrom : data[0 : 64]) if (!faulty)
#pragma omp target teams distribute parallel for
  // UNMAPPED: :[[@LINE-1]]:1: warning: data points into a host heap block of 256 bytes, which is not mapped on device 0 [unmapped-pointer]
  // UNMAPPED: note: it was allocated here
  for (int k = 0; k < n; k++) data[k] = k;
  return 0;
}

SCENARIO(host_as_device) {
  int *block = omp_target_alloc(4, 0), *data = faulty ? ints(1) : block;
#pragma omp target is_device_ptr(data)
  // MIXUP: :[[@LINE-1]]:1: warning: data is passed as a device pointer, but points into a host heap block{{.*}} [address-mixup]
  data[0] = 1;
  omp_target_free(block, 0);
  return 0;
}

SCENARIO(other_device) {
  int* data = ints(8);
#pragma omp target data map(to : data[0 : 8]) use_device_ptr(data) device(1)
#pragma omp target is_device_ptr(data) device(faulty ? 2 : 1)
  // OTHER: :[[@LINE-1]]:1: warning: a kernel on device 2 gets data, which points into the copy of data[0:8] on device 1{{.*}} [wrong-device]
  data[0] = 1;
  return 0;
}

SCENARIO(from_kernel) {
  int* block;
#pragma omp target map(from : block) device(1)
  block = malloc(32);
#pragma omp target is_device_ptr(block) device(faulty ? 0 : 1)
  // KERNEL: :[[@LINE-1]]:1: warning: {{.*}} a block of 32 bytes that a kernel allocated on device 1 [wrong-device]
  block[0] = 1;
  return 0;
}

SCENARIO(freed) {
  int *block = omp_target_alloc(64, 0), n = never;
  if (faulty) omp_target_free(block, 0);
#pragma omp target is_device_ptr(block)
  // FREED: :[[@LINE-1]]:1: warning: {{.*}} that has been freed [use-after-free]
  for (int k = 0; k < n; k++) block[k] = 1;
  if (!faulty) omp_target_free(block, 0);
  return 0;
}

SCENARIO(edges) {
  int *pool = ints(64), *end = pool + 32, *none = NULL, *own = omp_target_alloc(4, 0), n = never;
#pragma omp target map(tofrom : pool[0 : 32])
  for (int k = 0; k < n; k++) pool[k] = end[-1] + none[k] + own[k];
  omp_target_free(own, 0);
  return 0;
}

SCENARIO(passed_through) {
  int *cookie = ints(1), *back = NULL, same = 0;
  uintptr_t number = (uintptr_t)cookie;
#pragma omp target map(from : back)
  back = cookie + 1;
#pragma omp target firstprivate(cookie, number) map(from : same)
  same = (uintptr_t)cookie == number;
  return 0;
}

SCENARIO(empty_section) {
  int *data = ints(8), n = never;
#pragma omp target map(tofrom : data[0 : n])
  for (int k = 0; k < n; k++) data[k] = k;
  return 0;
}

SCENARIO(biased) {
  int* data = ints(2000);
#pragma omp target data map(tofrom : data[1000 : 1000]) use_device_ptr(data)
#pragma omp target is_device_ptr(data)
  data[1000] = 1;
  return data[1000] != 1;
}

SCENARIO(stored_in_parallel) {
  int *cookie = ints(64), *out[64];
#pragma omp target teams distribute parallel for map(from : out)
  for (int k = 0; k < 64; k++) out[k] = cookie + k;
  return 0;
}
