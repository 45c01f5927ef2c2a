// A copy takes the state of its bytes along, and is judged when it is used.
// RUN: %rebuild_xx -O0 %s -o %t
// RUN: %exact element | %check=ELEMENT
// RUN: %quiet element routine by_struct growing padding bit_fields
// RUN: %rebuild_xx -O2 %s -o %t
// RUN: %exact element | %check=ELEMENT
// RUN: %exact routine | %check=ROUTINE
// RUN: %exact by_struct | %check=STRUCT
// RUN: %exact shifted | %check=SHIFTED
// RUN: %exact compared | %check=COMPARED
// RUN: %exact moved | %check=MOVED
// RUN: %exact unused | %check=UNUSED
// RUN: %exact to_file | %check=FILE
// RUN: %exact in_kernel | %check=KERNEL
// RUN: %exact copied_back | %check=BACK
// RUN: %exact wiped_out | %check=WIPED
// RUN: %exact fetched_over | %check=OVER
// RUN: %exact sent_in_part | %check=PART
// RUN: %exact stored_before_kernel | %check=EARLIER
// RUN: %quiet sent_in_part stored_before_kernel
// RUN: %quiet element routine by_struct shifted compared moved unused to_file in_kernel copied_back
// RUN: %quiet wiped_out fetched_over growing padding bit_fields reset wipes_result
#include <vector>

#include "scenario.h"

constexpr int N = 100;

// Leaves the host's values stale from the second on, unless they are fetched.
__attribute__((noinline)) static int* results(int faulty) {
  int* data = ints(N);
#pragma omp target data map(to : data[0 : N])
  {
#pragma omp target
    for (int i = 1; i < N; i++) data[i] = i;
#pragma omp target update from(data[0 : N]) if (!faulty)
  }
  return data;
}

__attribute__((noinline)) static int sum_of(const int* data, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) sum += data[i];
  return sum;
}

SCENARIO(element) {
  int *data = results(faulty), *even = ints(N);
  for (int i = 0; i < N / 2; i++) even[i] = data[2 * i];
  // ELEMENT: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies data[2], which device 0 has since changed [stale-host-read]
  // ELEMENT: copies.cpp:[[@LINE-8]]:{{[0-9]+}}: note: the host computes with the copy here
  return sum_of(even, N / 2) != 2450;
}

SCENARIO(routine) {
  int* saved = ints(N);
  memcpy(saved, results(faulty), N * sizeof *saved);
  // ROUTINE: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies data[{{[0-9]+}}], which
  return sum_of(saved, N) != 4950;
}

struct Nine {
  int values[9];
};

SCENARIO(by_struct) {
  auto* saved = new Nine;
  *saved = *reinterpret_cast<Nine*>(results(faulty));
  // STRUCT: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies data[{{[0-9]+}}], which
  return sum_of(saved->values, 9) != 36;
}

SCENARIO(shifted) {
  int* data = results(1);
  memmove(data + 1, data, (N - 1) * sizeof *data);
  // SHIFTED: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies data[{{[0-9]+}}], which
  return sum_of(data, 2 + faulty);
}

SCENARIO(compared) {
  return memcmp(results(faulty), results(0), N * sizeof(int)) != 0;
  // COMPARED: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads data[{{[0-9]+}}:{{[0-9]+}}], which
}

SCENARIO(moved) {
  auto* data = static_cast<int*>(realloc(results(faulty), 1 << 20));
  // MOVED: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies data[{{[0-9]+}}], which
  return sum_of(data, N) != 4950;
}

int* volatile kept;

SCENARIO(unused) {
  kept = ints(N);
  memcpy(kept, results(faulty), N * sizeof(int));
  // UNUSED: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: note: the host copies {{.*}}; nothing was seen to use the copy
  return 0;
}

SCENARIO(to_file) {
  std::vector<int> buffer(N);
  memcpy(buffer.data(), results(faulty), N * sizeof(int));
  // FILE: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies data[{{[0-9]+}}], which
  return fwrite(buffer.data(), sizeof(int), N, fopen("/dev/null", "w")) != N;
  // FILE: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: note: fwrite writes the copy here to a file
}

SCENARIO(in_kernel) {
  int *scratch = ints(N), *result = ints(N);
#pragma omp target map(alloc : scratch[0 : N]) map(from : result[0 : N])
  {
    for (int i = 0; i < N / 2; i++) scratch[i] = 1;
    for (int i = 0; i < N; i++) result[N - 1 - i] = scratch[i];
    // KERNEL: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: error: the kernel copies {{scratch.50.|byte 200 of scratch.0:N.}}, which nothing has written on the device [uninitialized-read]
  }
  return sum_of(result + N / 2 - faulty, N / 2) != N / 2;
}

SCENARIO(copied_back) {
  int* result = ints(N);
#pragma omp target map(from : result[0 : N])
  for (int i = faulty; i < N; i++) result[i] = 1;
  // BACK: error: the host computes with result[0], which a copy back has filled with unset device memory [uninitialized-read]
  return sum_of(result, N) != N;
}

SCENARIO(wiped_out) {
  int *u = ints(N), count = faulty ? N : 1;
#pragma omp target data map(tofrom : u[0 : N])
  for (int step = 0; step < 3; step++) {
#pragma omp target
    for (int i = 1; i < N; i++) u[i] += u[0] + 1;
    u[0] = step + 1;
#pragma omp target update to(u[0 : count])
    // WIPED: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: this overwrites {{.*}}, which the device has changed, with the host's older value [lost-device-write]
  }
  return u[0] != 3;
}

SCENARIO(fetched_over) {
  int* data = ints(N);
#pragma omp target data map(to : data[0 : N])
  {
    data[4] = 1;
#pragma omp target update to(data[4 : 1]) if (!faulty)
#pragma omp target update from(data[0 : N])
    // OVER: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the copy back of {{.*}}, which only the host has changed [overwritten-host-write]
    // OVER: copies.cpp:[[@LINE-4]]:{{[0-9]+}}: note: this store changed it on the host
  }
  return sum_of(data, N) != 1;
}

SCENARIO(growing) {
  std::vector<int> work;
  int sum = 0;
  for (int n = 100; n < 1000; n *= 2) {
    work.resize(n);
    int* data = work.data();
#pragma omp target map(alloc : data[0 : n]) map(tofrom : sum)
    for (int i = 0; i < n; i++) sum += data[i] = 1;
  }
  return sum != 1500;
}

struct Padded {
  char tag;
  int value;
};
__attribute__((noinline)) static int value_of(Padded cell) { return cell.tag + cell.value; }

SCENARIO(padding) {
  auto* cells = new Padded[N];
#pragma omp target map(from : cells[0 : N])
  for (int i = 0; i < N; i++) cells[i].tag = 1, cells[i].value = 2;
  return value_of(cells[3]) != 3;
}

struct Flags {
  unsigned low : 3, high : 5;
};

SCENARIO(bit_fields) {
  auto* flags = new Flags[N];
#pragma omp target map(from : flags[0 : N])
  for (int i = 0; i < N; i++) flags[i].low = i % 8;
  return flags[3].low != 3;
}

// A benchmark sends the same input again for each run.
SCENARIO(reset) {
  int* data = ints(N);
#pragma omp target data map(from : data[0 : N])
  for (int run = 0; run < 3; run++) {
#pragma omp target update to(data[0 : N])
#pragma omp target
    for (int i = 0; i < N; i++) data[i] += 1;
  }
  return sum_of(data, N) != N;
}

SCENARIO(wipes_result) {
  int* data = ints(N);
#pragma omp target data map(from : data[0 : N])
  {
#pragma omp target
    for (int i = 0; i < N; i++) data[i] = 1;
    memset(data, 0, N * sizeof *data);
  }
  return sum_of(data, N) != N;
}

// A host that sends its new values has not wiped the array.
SCENARIO(sent_in_part) {
  int* data = ints(N);
#pragma omp target data map(to : data[0 : N])
  {
#pragma omp target
    for (int i = 0; i < N; i++) data[i] = 2;
    for (int i = 0; i < N; i++) data[i] = 1;
#pragma omp target update to(data[0 : N - faulty])
#pragma omp target update from(data[0 : N])
    // PART: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the copy back of {{.*}} [overwritten-host-write]
  }
  return sum_of(data, N) != N;
}

// Nor has one that stores to other elements after the last kernel.
SCENARIO(stored_before_kernel) {
  int* data = ints(N);
#pragma omp target data map(to : data[0 : N])
  {
#pragma omp target
    data[0] = 2;
    data[0] = 1;
#pragma omp target update to(data[0 : 1]) if (!faulty)
#pragma omp target
    data[1] = 1;
#pragma omp target update from(data[1 : 1])
    data[2] = 1;
#pragma omp target update from(data[0 : 2])
    // EARLIER: copies.cpp:[[@LINE-1]]:{{[0-9]+}}: warning: the copy back of {{.*}} [overwritten-host-write]
  }
  return sum_of(data, N) != 3;
}
