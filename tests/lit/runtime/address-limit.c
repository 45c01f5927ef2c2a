// Under `ulimit -v` a program that is not rebuilt runs to its end. Its stale read is found if the record of
// words has room, and otherwise the summary says that it has none.
// REQUIRES: x86-64
// RUN: %build
// RUN: (ulimit -v 1500000; mapsan --level=access %t) 2>&1 | FileCheck %s --check-prefix=ROOM
// ROOM: warning: the host reads data[5]
// RUN: mapsan --level=access %t lowers_limit 2>&1 | FileCheck %s --check-prefix=NONE
// NONE-DAG: read 0
// NONE-DAG: mapsan: unchecked: reads of some stale or unset data
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

int main(int argc, char** argv) {
  int* data = calloc(4096, sizeof *data);
#pragma omp target enter data map(to : data[ : 4096])
  if (argc > 1) setrlimit(RLIMIT_AS, &(struct rlimit){200 << 20, RLIM_INFINITY});
#pragma omp target map(to : data[ : 4096])
  data[5] = 1;
  const int old = ((volatile int*)data)[5];
  if (argc > 1) setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
  printf("read %d\n", old);
#pragma omp target exit data map(release : data[ : 4096])
}
