// A system call inside a kernel works on device memory.
// RUN: %build
// RUN: %correct writes
#include <unistd.h>

#include "scenario.h"

SCENARIO(writes) {
  char text[] = "hello\n";
  long written = 0;
#pragma omp target map(to : text) map(from : written)
  written = write(1, text, 6);
  return written != 6;
}
