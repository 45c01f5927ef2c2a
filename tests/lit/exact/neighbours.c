// What a library writes next to a stale value excuses that value only within one array.
// RUN: %rebuild_c -O1 %s -o %t
// RUN: %exact freed_temporary | %check=COPY
// RUN: %exact other_global | %check=GLOBAL
// RUN: %exact same_old_values | %check=OLD
// RUN: %quiet same_old_values freed_temporary other_global rows_refilled
#include "scenario.h"

enum { N = 16, kSize = N * sizeof(int), kPage = 4096 };

// Its stores are not seen.
static void library_fills(int* array, const char* text) {
  snprintf((char*)array, kSize, "%s", text);
}

static int* volatile escaped;

__attribute__((noinline)) static void copy(int* to, const int* from) { memcpy(to, from, kSize); }

__attribute__((noinline)) static int sum_of(const int* array) {
  int sum = 0;
  for (int i = 0; i < N; i++) sum += array[i];
  return sum;
}

// The allocator writes into the block that it gets back.
SCENARIO(freed_temporary) {
  int *data = ints(N), *temporary, *result;
#pragma omp target enter data map(to : data[0 : N])
#pragma omp target
  for (int i = 0; i < N; i++) data[i] = 1;
#pragma omp target update from(data[0 : N]) if (!faulty)
  do {
    escaped = temporary = malloc(kSize);
    escaped = result = malloc(kSize);
  } while ((uintptr_t)temporary / kPage != ((uintptr_t)result + kSize) / kPage);
  copy(temporary, data);
  // COPY: warning: the host copies data[0], which device 0 has since changed [stale-host-read]
  copy(result, temporary);
  free(temporary);
#pragma omp target exit data map(delete : data[0 : N])
  return sum_of(result) != N;
}

static _Alignas(kPage) struct {
  int work[N], gap, result[N];
} arrays;

SCENARIO(other_global) {
  int *work = arrays.work, *result = arrays.result;
#pragma omp target map(alloc : work[0 : N])
  for (int i = 0; i < N; i++) work[i] = 2;
#pragma omp target data map(to : result[0 : N])
  {
#pragma omp target
    for (int i = 0; i < N; i++) result[i] = 1;
#pragma omp target update from(result[0 : N]) if (!faulty)
  }
  library_fills(work, "text");
  return sum_of(result) != N;
  // GLOBAL: warning: the host reads {{.*}}result{{.*}} [stale-host-read]
}

// The library gives the third element the value that it had.
SCENARIO(rows_refilled) {
  int* work = arrays.work;
#pragma omp target map(to : work[0 : N])
  for (int i = 0; i < 3; i += 2) work[i] = 1;
  library_fills(work, "12345678");
  return work[2] != 0;
}

// A stale value that is put back where it came from is no store. One from another array is.
SCENARIO(same_old_values) {
  int *data = ints(N), *other = ints(N);
#pragma omp target data map(to : data[0 : N], other[0 : N])
  {
#pragma omp target
    for (int i = 0; i < N; i++) data[i] = other[i] = 1;
#pragma omp target update from(other[0 : N]) if (!faulty)
    copy(data, other);
    // OLD: warning: the host copies other[0], which device 0 has since changed [stale-host-read]
    faulty = sum_of(data) != N;
  }
  return faulty;
}
