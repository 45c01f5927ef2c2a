// errno, dlerror and a forked child see nothing of mapsan.
// RUN: %build
// RUN: %correct error_state task_inside_kernel
// LLVM 16's libomp hangs when a forked child exits, with or without mapsan.
// RUN: %if !llvm16 %{ %correct forked %}
// RUN: %if !llvm16 %{ %faulty forked | %check=FORKED %}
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

// While the kernel waits for its own task, its thread runs the host's.
SCENARIO(task_inside_kernel) {
  static int data[4];
#pragma omp parallel num_threads(1)
  {
#pragma omp task
    {
#pragma omp target enter data map(to : data)
    }
#pragma omp target
    {
#pragma omp task
      {
      }
#pragma omp taskwait
    }
#pragma omp taskwait
  }
#pragma omp target exit data map(present, from : data)
  return 0;
}
