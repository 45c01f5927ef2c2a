// A kernel stores a device address in a mapped pointer. The host's own value of the pointer stays right.
// RUN: %rebuild_c -O0 %s -o %t
// RUN: %exact while_mapped | %check=MEMBER
// RUN: %exact struct_copied | %check=COPY
// RUN: %exact after_unmapping | %check=MEMBER
// RUN: %exact device_pointer | %check=DEVICE
// RUN: %quiet while_mapped struct_copied after_unmapping device_pointer
#include "scenario.h"

enum { N = 8 };

static struct Vector {
  long count;
  int* values;
} vector, copy;

// The faulty twins also change the count on the device.
static int* attach(int faulty) {
  int* values = ints(N);
  vector = (struct Vector){1, values};
#pragma omp target enter data map(to : vector, values[0 : N])
#pragma omp target
  {
    vector.values = values;
    if (faulty) vector.count = 2;
  }
  return values;
}

static int finish(void) {
  const int first = vector.values[0];
  free(vector.values);
  return first + vector.count != 1;
  // MEMBER: attached-by-hand.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads {{.*}} [stale-host-read]
  // MEMBER: mapsan: 0 errors, 1 warning,
}

SCENARIO(while_mapped) {
  int* values = attach(faulty);
#pragma omp target exit data map(delete : values[0 : N])
  const int result = finish();
#pragma omp target exit data map(delete : vector)
  return result;
}

SCENARIO(struct_copied) {
  attach(faulty);
  copy = vector;
  // COPY: attached-by-hand.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host copies {{.*}} [stale-host-read]
  // COPY: mapsan: 0 errors, 1 warning,
  int* values = copy.values;
#pragma omp target exit data map(delete : vector, values[0 : N])
  return values[0] + copy.count != 1;
}

SCENARIO(after_unmapping) {
  int* values = attach(faulty);
#pragma omp target exit data map(delete : values[0 : N])
#pragma omp target exit data map(delete : vector)
  return finish();
}

// Here the host has a device address too, and needs the new one.
SCENARIO(device_pointer) {
  int* block = omp_target_alloc(N * sizeof(int), omp_get_default_device());
  vector.values = block;
  int result;
#pragma omp target data map(to : vector)
  {
#pragma omp target
    vector.values++;
#pragma omp target update from(vector) if (!faulty)
    result = vector.values - block != 1;
    // DEVICE: attached-by-hand.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads {{.*}} [stale-host-read]
  }
  omp_target_free(block, omp_get_default_device());
  return result;
}
