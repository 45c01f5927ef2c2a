// A gather opens its page, so that the kernel's later stores to it are known only by their values.
// REQUIRES: avx2
// RUN: %build
// RUN: %faulty last_cell --level=access | %check=CELL
// RUN: %faulty last_byte --level=access | %check=BYTE
// RUN: %correct last_cell last_byte
#include "scenario.h"

enum { N = 100 };

#pragma omp declare target
static void gather_from(const void* address) {
  __asm__ volatile(
      "vpxor %%xmm1, %%xmm1, %%xmm1; vpcmpeqd %%xmm2, %%xmm2, %%xmm2;"
      "vpgatherdd %%xmm2, (%0, %%xmm1, 4), %%xmm0"
      :
      : "r"(address)
      : "xmm0", "xmm1", "xmm2", "memory");
}
#pragma omp end declare target

// With its padding, a kind of 0xa5 looks like a word that nothing has set.
SCENARIO(last_cell) {
  volatile struct Cell {
    unsigned char kind;
    double value;
  }* cells = malloc(N * sizeof *cells);
#pragma omp target map(from : cells[0 : N])
  {
    cells[0].value = 1;
    gather_from((const void*)&cells[0].value);
    for (int k = 0; k < N - faulty; k++) cells[k].kind = 0xa5, cells[k].value = 1;
  }
  int kinds = 0;
  double sum = 0;
  for (int k = 0; k < N - faulty; k++) kinds += cells[k].kind;
  // CELL: :[[@LINE+1]]:{{.*}} cells[99]{{.*}} [uninitialized-read]
  for (int k = 0; k < N; k++) sum += cells[k].value;
  return kinds != N * 0xa5 || sum != N;
}

SCENARIO(last_byte) {
  volatile unsigned char* bytes = malloc(N);
#pragma omp target map(from : bytes[0 : N])
  {
    for (int k = 0; k < 4; k++) bytes[k] = 1;
    gather_from((const void*)bytes);
    for (int k = 0; k < N - 4 * faulty; k++) bytes[k] = 1;
  }
  int sum = 0;
  // BYTE: :[[@LINE+1]]:{{.*}} bytes[96]{{.*}} [uninitialized-read]
  for (int k = 0; k < N; k++) sum += bytes[k];
  return sum != N;
}
