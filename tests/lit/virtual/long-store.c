// One string instruction overwrites a stale array on the stack, and the pages that it shares with others.
// REQUIRES: decoder
// RUN: %build
// RUN: mapsan --level=access %t 2>&1 | FileCheck %s
// CHECK: mapsan: 0 errors, 0 warnings
#include <stddef.h>

enum { N = 2000 };

int main(void) {
  int all[5 * N] __attribute__((aligned(4096))) = {0};
  int* middle = all + 2 * N;
#pragma omp target map(to : middle[0 : N])
  for (int k = 0; k < N; k++) middle[k] = 1;
  void* next = all;
  size_t left = sizeof all;
  __asm__ volatile("rep stosb" : "+D"(next), "+c"(left) : "a"(0) : "memory");
  return middle[N - 1];
}
