// Under `ulimit -v` a program runs to its end. Level access has no room then, so --strict fails with that reason.
// REQUIRES: decoder
// RUN: %build
// RUN: (ulimit -v 1500000; mapsan %t && not mapsan --strict %t) 2>&1 | FileCheck %s --check-prefix=LIMITED
// LIMITED: read 0
// LIMITED: mapsan: unchecked: the rules of level access{{.*}} `ulimit -v unlimited`
// LIMITED: (level data,
// LIMITED: mapsan: the check fails, since this was not checked: the rules of level access
// RUN: mapsan %t lowers_limit 2>&1 | FileCheck %s --check-prefix=LOWERED
// LOWERED-DAG: read 0
// LOWERED-DAG: mapsan: unchecked: the reads of stale or unset data in some pages: the system refuses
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
