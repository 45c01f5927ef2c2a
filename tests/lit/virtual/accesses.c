// Level access brings the virtual device by itself, and has all of its rules there.
// REQUIRES: decoder
// RUN: %build
// DEFINE: %{faulty} = env -u MAPSAN_OPTIONS %faulty
// RUN: %{faulty} outside --level=access | %check=OUTSIDE
// RUN: %{faulty} unset --level=access | %check=UNSET
// RUN: %{faulty} stale_on_device --level=access | %check=DEVICE
// RUN: %{faulty} stale_on_host --level=access | %check=HOST
// RUN: %if !gcc-without-offloading %{ %{faulty} variable_on_host --level=access | %check=RESULT %}
// RUN: %if watchpoints && !gcc-without-offloading %{ %{faulty} variable_on_device --level=access | %check=CONSTANT %}
// RUN: %if !gcc-without-offloading %{ %{faulty} any_element --level=access | %check=ELEMENT %}
// RUN: %correct any_element overwritten_first
// RUN: %correct outside unset stale_on_device stale_on_host variable_on_host variable_on_device
//
// RUN: %{faulty} stale_on_host --level=data | %check=NONE
// RUN: %{faulty} stale_on_host --level=access --device=none | %check=NONE
// RUN: env OMP_TARGET_OFFLOAD=disabled %faulty stale_on_host --level=access | %check=NONE
// NONE: mapsan: 0 errors, 0 warnings, 0 notes in 3 constructs (level map, GCC {{[0-9]+}}, no device)
#include "scenario.h"

SCENARIO(outside) {
  int* a = ints(100);
#pragma omp target teams distribute parallel for map(tofrom : a[0 : 100 - faulty])
  for (int k = 0; k < 100; k++) a[k] = k;
  // OUTSIDE: :[[@LINE-1]]:{{.*}} error: the kernel writes a[99], outside {{.*}} [device-out-of-bounds]
  return a[99] != 99;
}

SCENARIO(unset) {
  int *a = ints(100), sum = 0;
#pragma omp target data map(to : a[0 : 100]) if (!faulty)
#pragma omp target map(alloc : a[0 : 100]) map(sum)
  for (int k = 0; k < 100; k++) sum += a[k];
  // UNSET: :[[@LINE-1]]:{{.*}} error: the kernel computes with a[0], {{.*}} [uninitialized-read]
  return sum;
}

SCENARIO(stale_on_device) {
  int *a = ints(100), seen = 0;
#pragma omp target data map(to : a[0 : 100])
  {
    a[40] = 1;
#pragma omp target update to(a[0 : 100]) if (!faulty)
#pragma omp target map(from : seen)
    seen = a[40];
    // DEVICE: :[[@LINE-1]]:{{.*}} warning: the kernel reads a[40], {{.*}} [stale-device-read]
  }
  return seen != 1;
}

SCENARIO(stale_on_host) {
  int* a = ints(100);
#pragma omp target enter data map(to : a[0 : 100])
#pragma omp target
  a[40] = 1;
  if (!faulty) {
#pragma omp target update from(a[0 : 100])
  }
#pragma omp target exit data map(release : a[0 : 100])
  return a[40] != 1;
  // HOST: :[[@LINE-1]]:{{.*}} warning: the host reads a[40], {{.*}} [stale-host-read]
}

#pragma omp declare target
int totals[2000], factors[8];
#pragma omp end declare target

// The second kernel reads the variable at the host's address, which is no read by the host.
SCENARIO(variable_on_host) {
  for (int round = 0; round < 2; round++) {
#pragma omp target
    totals[1500] += 2;
  }
#pragma omp target update from(totals) if (!faulty)
  return ((volatile int*)totals)[1500] != 4;
  // RESULT: :[[@LINE-1]]:{{.*}} warning: the host reads totals[1500], {{.*}} [stale-host-read]
}

SCENARIO(variable_on_device) {
  int seen = 0;
  factors[3] = 5;
#pragma omp target update to(factors) if (!faulty)
  // Beside another host thread, only watchpoints are safe.
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp target parallel num_threads(2) map(seen)
  if (omp_get_thread_num() == omp_get_num_threads() - 1) seen = factors[3];
  // CONSTANT: :[[@LINE-1]]:{{.*}} warning: the kernel reads factors[3], {{.*}} [stale-device-read]
  return seen != 5;
}

#pragma omp declare target
double first, second, third, fourth, weights[3000];
#pragma omp end declare target

SCENARIO(any_element) {
  double sum = 0;
  first = second = third = fourth = 1;
  for (int k = 0; k < 3000; k++) weights[k] = 2;
#pragma omp target update to(weights) if (!faulty)
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
  for (int k = 0; k < 100; k++) sum += weights[1234];
  // ELEMENT: :[[@LINE-1]]:{{.*}} warning: the kernel reads weights[1234], {{.*}} [stale-device-read]
  return sum != 200;
}

SCENARIO(overwritten_first) {
  double sum = 0;
  first = 5;
  for (int k = 0; k < 3000; k++) weights[k] = 2;
#pragma omp target parallel num_threads(4) map(sum)
  {
#pragma omp for
    for (int k = 0; k < 3000; k++) weights[k] = 0;
#pragma omp single
    first = 0;
#pragma omp for reduction(+ : sum)
    for (int k = 0; k < 3000; k++) sum += weights[2999 - k] + first;
  }
  return sum != 0;
}
