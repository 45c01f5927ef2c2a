// A signal handler that interrupts a kernel is the host's code, also where it reads a closed page.
// RUN: %build
// RUN: %correct interrupts
#include <signal.h>

#include "scenario.h"

static int* volatile shared;
static volatile int seen;

static void look(int signal) { seen = shared[100]; }

SCENARIO(interrupts) {
  int* data = shared = ints(200);
  data[100] = 5;
  signal(SIGUSR1, look);
#pragma omp target map(to : data[0 : 10])
  data[0] = 1;
#pragma omp target
  raise(SIGUSR1);
  return seen != 5;
}
