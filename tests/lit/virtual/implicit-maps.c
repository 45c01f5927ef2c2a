// A kernel's implicit map accepts an array of which a section is present. With GCC 11 only the plugin knows that
// the map is implicit.
// RUN: %rebuild_c -O1 %s -o %t
// RUN: %quiet section
// RUN: %exact section | %check=WRITTEN
#include "scenario.h"

SCENARIO(section) {
  int a[100] = {0};
#pragma omp target data map(tofrom : a[0 : 50])
  if (faulty) {
#pragma omp target map(tofrom : a)
    // WRITTEN: :[[@LINE-1]]:{{.*}} error: {{.*}} [map-extension]
    a[1] = 1;
  } else {
#pragma omp target
    a[1] = 1;
  }
  return a[1] != 1;
}
