// An array may have the size of a number. A kernel that copies unset data into it has not used that data yet.
// REQUIRES: watchpoints
// UNSUPPORTED: gcc-without-offloading
// RUN: %cc -g -O3 %s -o %t
// RUN: %exact short_array | %check=SHORT
// RUN: %correct short_array
#include "scenario.h"

char flags[8];

SCENARIO(short_array) {
  char* block = omp_target_alloc(16, 0);
#pragma omp target map(from : flags) is_device_ptr(block)
  for (int k = 0; k < 8; k++) flags[k] = block[k];
  for (int k = 0; k < 8 && !faulty; k++) ((volatile char*)flags)[k] = 1;
  omp_target_free(block, 0);
  // SHORT: error: {{.*}} [uninitialized-read]
  return *(volatile char*)flags * 3 == 3 ? 0 : puts("wrong");
}
