// What GCC passes alike, although only one of the two is a mistake.
// RUN: %build
// RUN: %faulty if_false | %check=IF
// RUN: %if decoder %{ %faulty empty_section | %check=EMPTY %}
// RUN: %faulty whole_struct | %check=WHOLE
// RUN: %correct if_false empty_section empty_among_others empty_array whole_struct
#include "scenario.h"

SCENARIO(if_false) {
  int* data = ints(200);
#pragma omp target data map(to : data[0 : 100])
#pragma omp target map(tofrom : data[0 : 200]) if (faulty)
  // IF: :[[@LINE-1]]:{{.*}} error: data[0:200] extends {{.*}} [map-extension]
  data[150] = 1;
#pragma omp target update from(data[0 : 200]) if (0)
#pragma omp target if (0)
  data[151] = 1;
  return data[150] + data[151] != 2;
}

SCENARIO(empty_section) {
  int* data = ints(8);
  volatile int none = 0;
  int n = none;
#pragma omp target enter data map(to : data[0 : n]) if (!faulty)
#pragma omp target update to(data[0 : n])
#pragma omp target map(tofrom : data[0 : n])
  for (int k = 0; k < n; k++) data[k] = 1;
  if (faulty) {
#pragma omp target
    // EMPTY: :[[@LINE-1]]:{{.*}} warning: data points into {{.*}} [unmapped-pointer]
    for (int k = 0; k < n; k++) data[k] = 1;
  }
#pragma omp target exit data map(from : data[0 : n])
  return 0;
}

// The kernel's pointers are those of sections that the enclosing region has found empty.
SCENARIO(empty_among_others) {
  int *data = ints(8), *halo = ints(0);
  volatile int none = 0;
  int n = none;
#pragma omp target data map(tofrom : data[0 : 8], halo[0 : n])
#pragma omp target
  for (int k = 0; k < 8; k++) data[k] = k < n ? halo[k] : 1;
  return data[7] != 1;
}

SCENARIO(empty_array) {
  int nothing[0];
#pragma omp target data map(nothing) use_device_addr(nothing)
  {
  }
  return 0;
}

SCENARIO(whole_struct) {
  struct {
    int first, second, third;
  } cell = {0};
#pragma omp target enter data map(to : cell.first, cell.second)
  if (faulty) {
#pragma omp target exit data map(from : cell)
    // WHOLE: :[[@LINE-1]]:{{.*}} error: cell reaches outside its mapping, and the copy back reads past {{.*}} [map-extension]
  }
#pragma omp target exit data map(release : cell)
  return 0;
}
