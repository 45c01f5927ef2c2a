// What clang 23 compiles, on a stand-in for its runtime.
// REQUIRES: llvm22, clang23
// RUN: %S/Inputs/stand-in.sh %t.runtime libomptarget.so.23.1
// RUN: %clang23 -w -g -O1 -fopenmp -fopenmp-targets=%triple -I%S/.. -c %s -o %t.o \
// RUN:   -idirafter $(clang -print-resource-dir)/include
// RUN: %cc %t.o @%t.runtime -o %t
// RUN: %correct extension pointer member stale compared
// RUN: mapsan --strict %t member 2>&1 | FileCheck %s --check-prefix=SUMMARY
// RUN: %aborting extension | %check=EXTENSION
// RUN: %faulty pointer | %check=POINTER
// RUN: %faulty stale --level=data | %check=STALE
#include "scenario.h"

SCENARIO(extension) {
  int* grid = ints(200);
#pragma omp target data map(tofrom : grid[0 : faulty ? 100 : 200])
  {
    // EXTENSION: clang-23.c:[[@LINE+1]]:{{.*}} error: grid[0:200] extends {{.*}} [map-extension]
#pragma omp target map(tofrom : grid[0 : 200])
    grid[150] = 1;
  }
  return grid[150] != 1;
}

// The pointer is not the first parameter, so the kernel finds it only through the array.
SCENARIO(pointer) {
  int *first = ints(8), *second = ints(8);
#pragma omp target data map(tofrom : second[0 : 8]) if (!faulty)
  {
    // POINTER: warning: second points into {{.*}} [unmapped-pointer]
#pragma omp target map(tofrom : first[0 : 8])
    first[1] = 1, second[1] = 2;
  }
  return first[1] + second[1] != 3;
}

SCENARIO(compared) {
  int *first = ints(8), *second = ints(8);
#pragma omp target map(tofrom : first[0 : 8])
  first[1] = second != first;
  return first[1] != 1;
}

// SUMMARY: 0 errors, 0 warnings, 0 notes in 1 construct (level access, LLVM 23, cpu)
SCENARIO(member) {
  struct {
    int length;
    int* values;
  } list = {8, ints(8)};
  int sum = 0;
  list.values[3] = 5;
#pragma omp target map(to : list, list.values[0 : 8]) map(tofrom : sum)
  for (int index = 0; index < list.length; index++) sum += list.values[index];
  return sum != 5;
}

SCENARIO(stale) {
  int* grid = ints(100);
  int seen = 0;
#pragma omp target data map(to : grid[0 : 100])
  {
    grid[7] = 1;
#pragma omp target update to(grid[0 : 100]) if (!faulty)
    // STALE: warning: {{.*}}grid[0:100]{{.*}} [skipped-copy-to]
#pragma omp target map(to : grid[0 : 100]) map(from : seen)
    seen = grid[7];
  }
  return seen != 1;
}
