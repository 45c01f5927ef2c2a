// What GCC's calls do not show of a directive comes from the plugin, and never from the source.
// REQUIRES: gcc
// RUN: cp %s %t.c && %rebuild_c -O2 -fopenacc -I%S/.. %t.c -o %t && rm %t.c
// RUN: %quiet empty_section written_copy
// RUN: %exact empty_section | %check=CAPTURED
// RUN: %exact written_copy | %check=WRITTEN
#include "scenario.h"

SCENARIO(empty_section) {
  int *data = ints(8), same = 0;
  if (faulty) {
#pragma omp target map(from : same)
    same = data != NULL;
    // CAPTURED: {{note|warning}}: {{data|alias}} points into {{.*}} [unmapped-pointer]
  }
  int* alias = data;
#pragma omp target map(to : data[0 : 0]) firstprivate(alias) map(from : same)
  same = alias != NULL || data != NULL;
  return !same;
}

// Only the copy that the user has asked for is meant to happen.
SCENARIO(written_copy) {
  static int data[64];
#pragma acc data copyin(data)
  {
    if (faulty) {
#pragma acc serial copy(data)
      data[3] = 1;
      // WRITTEN: warning: the host reads data[3], {{.*}} [stale-host-read]
      // WRITTEN: :[[@LINE-3]]:{{.*}} note: this copied nothing back, since it was still referenced
    } else {
#pragma acc serial
      data[3] = 1;
#pragma acc update self(data)
    }
  }
  return data[3] != 1;
}
