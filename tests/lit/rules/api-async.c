// The routines that came with LLVM 19 are checked when they are called.
// REQUIRES: since19
// RUN: %build
// RUN: %faulty copy | %check=COPY
// RUN: %faulty set | %check=SET
// RUN: %correct copy set
#include "scenario.h"

void* omp_target_memset(void*, int, size_t, int);

SCENARIO(copy) {
  int *data = ints(32), *block = omp_target_alloc(64, 0);
  omp_target_memcpy_async(data, block, 64 + faulty, 0, 0, omp_get_initial_device(), 0, 0, NULL);
  // COPY: :[[@LINE-1]]:3: error: omp_target_memcpy_async: the source runs 1 byte past {{.*}} [copy-out-of-bounds]
#pragma omp taskwait
  omp_target_free(block, 0);
  return 0;
}

SCENARIO(set) {
  char* block = omp_target_alloc(60, 0);
  omp_target_memset(block, 0, 60 + faulty, 0);
  // SET: :[[@LINE-1]]:3: error: omp_target_memset: the destination runs 1 byte past {{.*}} [copy-out-of-bounds]
  omp_target_free(block, 0);
  return 0;
}
