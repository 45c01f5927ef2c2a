// Shared and pageable memory, on the doubles of a newer libgomp and of the HSA driver.
// REQUIRES: hsa
// RUN: %cc -g -O1 -c %s -o %t.o
// RUN: gcc -foffload=disable %t.o %lib/tests/newer-gomp/libgomp.so.1 -o %t
// RUN: export LD_LIBRARY_PATH=%lib/tests/newer-gomp:%lib/tests/hsa
// RUN: mapsan %t unmapped 2>&1 | %check=DISCRETE
// RUN: env HSA_XNACK=1 mapsan --fail-on=warning --notes=full %t unmapped 2>&1 | %check=PAGEABLE
// RUN: env HSA_XNACK=1 mapsan --strict %t required 2>&1 | %check=REQUIRED -DDEVICE=hsa
// RUN: mapsan --device=none %t required 2>&1 | %check=REQUIRED -DDEVICE='no device'
// RUN: env HSA_XNACK=1 GOMP_RUNTIME_USM=enabled mapsan %t overlapping 2>&1 | %check=CHOSEN
#include "scenario.h"

SCENARIO(unmapped) {
  int* data = ints(8);
#pragma omp target
  // DISCRETE: :[[@LINE-1]]:{{.*}} warning: data points into {{.*}} [unmapped-pointer]
  // PAGEABLE: :[[@LINE-2]]:{{.*}} note: data points into {{.*}}; this device can use host memory, but many GPUs cannot [unmapped-pointer]
  // PAGEABLE: fix: to make the program portable, add map(tofrom: data[0:length])
  // PAGEABLE-NOT: cannot see this runtime start a kernel
  // PAGEABLE: mapsan: 0 errors, 0 warnings, 1 note in 1 construct (level data, GCC 15, hsa)
  data[1] = 1;
  return data[1] != 1;
}

SCENARIO(overlapping) {
  int* data = ints(8);
#pragma omp target enter data map(to : data[0 : 4])
#pragma omp target map(tofrom : data[0 : 8])
  data[7] = 1;
#pragma omp target
  data[7]++;
  // CHOSEN: unchecked: counts and copies: the runtime maps nothing here
  // CHOSEN: mapsan: 0 errors, 0 warnings, 0 notes in 3 constructs
  return data[7] != 2;
}

void GOMP_offload_register_ver(unsigned version, const void* table, int type, const void* data);

// GCC 12 cannot compile `requires unified_shared_memory`, so this registers what GCC 15 would.
SCENARIO(required) {
  static const void* const table[6];
  static const uintptr_t image[] = {0x20 | 0x200, 0};
  GOMP_offload_register_ver(3 << 16, table, 8, image);
  // REQUIRED-NOT: maps nothing here
  // REQUIRED: mapsan: 0 errors, 0 warnings, 0 notes in 4 constructs (level {{.*}}, GCC 15, [[DEVICE]])
  return unmapped(0) || overlapping(0);
}
