// The virtual device behaves as a GPU does.
// RUN: %build -pthread
// RUN: %if gcc-since12 %{ %on_device numbers %}
// RUN: %if !gcc-without-offloading %{ %on_device variables large_variable linked threads %}
// RUN: %on_device routines addresses deferred deep_copy
// RUN: %on_device kernel_allocates aligned
#include <pthread.h>

#include "scenario.h"

#if __GNUC__ >= 12
SCENARIO(numbers) {
  int wrong = omp_get_num_devices() != 2 || omp_get_initial_device() != 2 ||
              !omp_is_initial_device() || omp_get_device_num() != 2;
  for (int device = 0; device <= 2; device++) {
#pragma omp target parallel num_threads(3) device(device) reduction(| : wrong)
    wrong |= omp_get_device_num() != device || omp_is_initial_device() != (device == 2);
  }
  return wrong;
}
#endif

SCENARIO(routines) {
  const int host = omp_get_initial_device();
  int values[4] = {1, 2, 3, 4}, back[4] = {0}, stand_in[4];
  int *first = omp_target_alloc(16, 0), *second = omp_target_alloc(16, 1);
  int wrong = omp_target_memcpy(first, values, 16, 0, 0, 0, host) |
              omp_target_memcpy(second, first, 16, 0, 0, 1, 0) | omp_target_is_present(stand_in, 1);
  wrong |=
      omp_target_associate_ptr(stand_in, second, 16, 0, 1) || !omp_target_is_present(stand_in, 1);
#pragma omp target device(1) map(alloc : stand_in)
  stand_in[2] *= 10;
  wrong |=
      omp_target_disassociate_ptr(stand_in, 1) | omp_target_memcpy(back, second, 16, 0, 0, host, 1);
  omp_target_free(first, 0);
  omp_target_free(second, 1);
  return wrong || back[2] != 30;
}

SCENARIO(addresses) {
  int *data = ints(8), *on_device = NULL;
#pragma omp target data map(tofrom : data[2 : 4])
  {
    int* part = data + 2;
#pragma omp target data use_device_ptr(part)
    on_device = part;
#pragma omp target is_device_ptr(on_device)
    on_device[1] = 5;
  }
  return on_device == data + 2 || data[3] != 5;
}

SCENARIO(deferred) {
  int *data = ints(8), by[2] = {3, 0}, on_host = 1;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp target enter data map(to : data[0 : 8]) nowait depend(out : data[0])
#pragma omp target nowait depend(inout : data[0]) firstprivate(by) map(from : on_host)
    data[1] += by[0], on_host = omp_is_initial_device();
    by[0] = 100;
#pragma omp target exit data map(from : data[0 : 8]) nowait depend(inout : data[0])
  }
  return on_host || data[1] != 3;
}

#pragma omp declare target
int counter = 7;
int large[1 << 20] = {[5] = 1};
static void count(void) { counter++; }
#pragma omp end declare target

// Each device starts with the initial value, and keeps its own from one kernel to the next.
SCENARIO(variables) {
  int seen[2];
  for (int round = 0; round < 3; round++) {
#pragma omp target device(round / 2) map(from : seen[round / 2])
    count(), seen[round / 2] = counter;
  }
#pragma omp target update from(counter) device(0)
  const int of_first = counter;
#pragma omp target update from(counter) device(1)
  return seen[0] != 9 || seen[1] != 8 || of_first != 9 || counter != 8;
}

SCENARIO(large_variable) {
  large[300000] = 4;
#pragma omp target update to(large[300000 : 1])
  for (int round = 0; round < 3; round++) {
#pragma omp target
    large[0]++, large[500000] += large[5] + large[300000], large[(1 << 20) - 1]++;
  }
  const int untouched = large[300000];
#pragma omp target update from(large)
  return untouched != 4 || large[0] != 3 || large[500000] != 15 || large[(1 << 20) - 1] != 3;
}

int table[4];
#pragma omp declare target link(table)
#pragma omp declare target
static int doubled(int index) { return table[index] *= 2; }
#pragma omp end declare target

SCENARIO(linked) {
  int seen = 0;
  table[1] = 21;
#pragma omp target map(tofrom : table) map(from : seen)
  seen = doubled(1);
  return seen != 42 || table[1] != 42;
}

SCENARIO(deep_copy) {
  struct {
    int length, *values;
  } list = {8, ints(8)};
  const int* on_host = list.values;
#pragma omp target enter data map(to : list, list.values[0 : 8])
  list.length = 4;
#pragma omp target update to(list)
#pragma omp target
  list.values[list.length] = 1;
#pragma omp target exit data map(from : list, list.values[0 : 8])
  return list.values != on_host || list.values[4] != 1;
}

static void* count_often(void* unused) {
  for (int round = 0; round < 200; round++) {
#pragma omp target
    {
#pragma omp atomic
      counter++;
    }
  }
  return unused;
}

SCENARIO(threads) {
  pthread_t other;
  pthread_create(&other, NULL, count_often, NULL);
  count_often(NULL);
  pthread_join(other, NULL);
#pragma omp target update from(counter)
  return counter != 407;
}

// What a kernel allocates is the device's memory.
SCENARIO(kernel_allocates) {
  struct {
    int* values;
  } list;
  int seen = 0;
#pragma omp target data map(alloc : list)
  {
#pragma omp target
    list.values = calloc(100, sizeof(int));
#pragma omp target map(from : seen)
    seen = ++list.values[0], free(list.values);
  }
  return seen != 1;
}

// Code that was compiled for the host may rely on the host's alignment.
SCENARIO(aligned) {
  float* data = memset(aligned_alloc(64, 256), 0, 256);
  int offset = 1;
#pragma omp target map(to : data[1 : 40]) map(from : offset)
  offset = (uintptr_t)data % 64;
  return offset;
}
