// The common mistakes get the same finding with a device and without one.
// RUN: %build
// RUN: %faulty extension | %check=EXTENSION
// RUN: %faulty more_of_struct | %check=STRUCT
// RUN: %faulty past_allocation | %check=BOUNDS
// RUN: %faulty left_mapped | %check=STALE
// RUN: %faulty element_size | %check=SIZE
// RUN: %crashing no_map | %check=POINTER %if device && !gcc-since13 %{ --check-prefix=CRASH %}
// RUN: %if x86-64 %{ %crashing second_thread | %check=THREAD %}
// RUN: %correct extension more_of_struct past_allocation left_mapped element_size no_map second_thread
#include "scenario.h"

SCENARIO(extension) {
  int *grid = ints(200), n = faulty ? 200 : 100;
#pragma omp target enter data map(to : grid[0 : 100])
#pragma omp target map(tofrom : grid[0 : n])
  // EXTENSION: :[[@LINE-1]]:{{.*}} error: grid[0:200] extends a mapping that is already present [map-extension]
  // EXTENSION: :[[@LINE-3]]:{{.*}} note: grid[0:100] was mapped here
  grid[50] = 1;
#pragma omp target exit data map(from : grid[0 : 100])
  return grid[50] != 1;
}

SCENARIO(more_of_struct) {
  struct {
    int id, spare, row;
    double weight;
  } cell = {0};
#pragma omp target enter data map(to : cell.id) if (faulty)
#pragma omp target map(from : cell.row, cell.weight)
  // STRUCT: :[[@LINE-1]]:{{.*}} error: cell.row maps more of a struct that is already partly present, as cell.id [map-extension]
  // STRUCT: {{error: cell.weight maps more .*map-extension.|mapsan: 1 error}}
  cell.weight = cell.row = 4;
#pragma omp target exit data map(release : cell.id)
  return cell.row != 4;
}

SCENARIO(past_allocation) {
  int* marks = ints(500);
#pragma omp target map(tofrom : marks[0 : 500 + faulty])
  // BOUNDS: :[[@LINE-1]]:{{.*}} error: marks[0:501] {{.*}} [section-out-of-bounds]
  marks[3] = 1;
  return marks[3] != 1;
}

__attribute__((noinline)) static void map_local(int unmaps) {
  int scratch[64] = {0};
#pragma omp target enter data map(to : scratch)
  // STALE: :[[@LINE-1]]:{{.*}} error: scratch stays mapped after its function has returned [stale-mapping]
#pragma omp target exit data map(release : scratch) if (unmaps)
}

__attribute__((noinline)) static int map_larger_local(void) {
  int ramp[1024];
#pragma omp target map(from : ramp)
  // STALE: :[[@LINE-1]]:{{.*}} note: ramp collides with it
  ramp[1023] = 2;
  return ramp[1023];
}

SCENARIO(left_mapped) {
  map_local(!faulty);
  return map_larger_local() != 2;
}

SCENARIO(element_size) {
  int* gains = ints(100);
  double* items = (double*)gains;
#pragma omp target enter data map(to : gains[0 : 100])
#pragma omp target exit data map(delete : items[0 : faulty ? 100 : 50])
  // SIZE: :[[@LINE-1]]:{{.*}} error: items[0:100] reaches outside its mapping{{.*}} [map-extension]
  free(gains);
  return 0;
}

SCENARIO(no_map) {
  int* squares = ints(256);
#pragma omp target data map(tofrom : squares[0 : 256]) if (!faulty)
#pragma omp target teams distribute parallel for
  // POINTER: :[[@LINE-1]]:{{.*}} warning: squares points into {{.*}} [unmapped-pointer]
  // CRASH: error: the kernel has died of SIGSEGV at address {{.*}}; the pointer squares is not mapped [kernel-crash]
  for (int k = 0; k < 256; k++) squares[k] = k * k;
  return squares[3] != 9;
}

SCENARIO(second_thread) {
  int* divisors = ints(2);
  divisors[0] = 1, divisors[1] = !faulty;
#pragma omp target parallel for map(tofrom : divisors[0 : 2]) num_threads(2)
  // THREAD: :[[@LINE+1]]:{{.*}} error: the kernel has died of SIGFPE{{.*}} [kernel-crash]
  for (int k = 0; k < 2; k++) divisors[k] = 100 / divisors[k];
  return divisors[1] != 100;
}
