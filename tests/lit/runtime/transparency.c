// errno, dlerror and a forked child see nothing of mapsan.
// RUN: %build
// RUN: %correct error_state forked
// RUN: %faulty forked | %check=FORKED
#include <dlfcn.h>
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

SCENARIO(error_state) {
  int data[4] = {0};
#pragma omp target enter data map(to : data)
  dlerror();
  errno = EDOM;
#pragma omp target exit data map(release : data)
  return omp_target_is_present(data, 0) || errno != EDOM || dlerror() != NULL;
}

// The child exits with the parent's mapping in its table, which is not its leak.
SCENARIO(forked) {
  static int data[4];
#pragma omp target enter data map(to : data)
  // FORKED: note: 1 mapping made here is still present
  // FORKED-NOT: occurred
  if (fork() == 0) exit(0);
  wait(NULL);
#pragma omp target exit data map(release : data) if (!faulty)
  return 0;
}
