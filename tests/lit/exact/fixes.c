// A fix can be applied as it is printed.
// RUN: %rebuild_c -O2 %s -o %t
// RUN: %exact other_name | %check=NAME
// RUN: %exact as_written | %check=WRITTEN
// RUN: %exact filled_after_mapping | %check=FILLED
// RUN: %exact fetched_for_sent | %check=FETCHED
// RUN: %exact sent_for_fetched | %check=SENT
// RUN: %exact half_mapped | %check=HALF
// RUN: %quiet other_name as_written filled_after_mapping fetched_for_sent sent_for_fetched half_mapped
#include "scenario.h"

enum { N = 100 };

static void count(int* data, int length) {
#pragma omp target
  for (int i = 0; i < length; i++) data[i] = i + 1;
}

static int sum_on_device(const int* data) {
  int sum = 0;
#pragma omp target map(tofrom : sum)
  for (int i = 0; i < N; i++) sum += data[i];
  return sum;
}

__attribute__((noinline, optnone, optimize(0))) static int first_of(int* values) {
  return values[0] + 1;
}

SCENARIO(other_name) {
  int* data = ints(N);
#pragma omp target enter data map(to : data[0 : N])
  count(data, N);
#pragma omp target update from(data[0 : N]) if (!faulty)
  // NAME: warning: the host reads data[0], which device 0 has since changed [stale-host-read]
  // NAME: fix: put target update from(values[0:100]) before the read; that is what data is called there, with its length in this run
  return first_of(data) != 2;
}

SCENARIO(as_written) {
  int length = N + faulty, *data = ints(length);
#pragma omp target enter data map(to : data[0 : length])
  count(data, length);
#pragma omp target update from(data[0 : length]) if (!faulty)
  // WRITTEN: warning: the host reads data[0], which device 0 has since changed [stale-host-read]
  // WRITTEN: fix: put target update from(data[0:length]) before the read{{$}}
  return data[0] != 1;
}

SCENARIO(filled_after_mapping) {
  int* data = ints(N);
#pragma omp target enter data map(alloc : data[0 : N])
  for (int i = 0; i < N; i++) data[i] = i;
  // FILLED: error: the kernel computes with data[0], which nothing has written on the device [uninitialized-read]
  // FILLED: fixes.c:[[@LINE-2]]:{{[0-9]+}}: note: this store changed it on the host
  // FILLED: fix: put target update to(data[0:N]) after that store and before the kernel
#pragma omp target update to(data[0 : N]) if (!faulty)
  return sum_on_device(data) == 0;
}

SCENARIO(fetched_for_sent) {
  int* data = ints(N);
#pragma omp target enter data map(alloc : data[0 : N])
  for (int i = 0; i < N; i++) data[i] = i;
  // The optimiser must not make one call of the two.
  if (faulty) {
#pragma omp target update from(data[0 : N])
  } else {
#pragma omp target update to(data[0 : N])
  }
  // FETCHED: error: the kernel computes with data[0], which nothing has written on the device [uninitialized-read]
  // FETCHED: fixes.c:[[@LINE-5]]:{{[0-9]+}}: note: this copied the unset values over the host's
  // FETCHED: fix: to send the host's values, write to in place of from there
  return sum_on_device(data) == 0;
}

SCENARIO(sent_for_fetched) {
  int* data = ints(N);
#pragma omp target enter data map(alloc : data[0 : N])
  count(data, N);
#pragma omp target update from(data[0 : N]) if (!faulty)
#pragma omp target update to(data[0 : N]) if (faulty)
  // SENT: fixes.c:[[@LINE-1]]:{{[0-9]+}}: warning: this overwrites {{.*}} [lost-device-write]
  // SENT: fix: the host has changed nothing that this sends; to fetch the device's values, write from in place of to
  return data[0] != 1;
}

SCENARIO(half_mapped) {
  int* data = ints(N);
#pragma omp target map(tofrom : data[0 : N / (1 + faulty)])
  for (int i = 0; i < N; i++) data[i] = i;
  // HALF: error: the kernel writes data[50], outside the mapped {{.*}} [device-out-of-bounds]
  // HALF: fix: map all that the kernel touches, or correct the index; on the host it has 100 elements
  return data[N - 1] != N - 1;
}
