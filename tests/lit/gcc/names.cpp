// GCC passes no names, so they come from the debug information, with or without optimisation.
// GCC 11 takes no member of `this` in a clause.
// REQUIRES: gcc-since12
// RUN: %cxx -g -O0 %s -o %t
// RUN: %faulty names | %check=NAMES
// RUN: %cxx -g -O2 %s -o %t
// RUN: %faulty names | %check=NAMES
// RUN: %correct names
// RUN: %cxx -g1 -O2 %s -o %t
// RUN: %faulty names | %check=LINES
#include "scenario.h"

struct Field {
  int size;
  double corners[4];
  int* values;

  __attribute__((noinline)) void fetch() {
#pragma omp target update from(values[0 : size])
    // NAMES: :[[@LINE-1]]:{{.*}} warning: {{(this->)?}}values[0:8] is not present
    // LINES: :[[@LINE-2]]:{{.*}} warning: <allocated at {{.*}}> is not present
    // Optimised code keeps a variable only while it is needed.
    asm volatile("" : : "r"(this));
  }
};

__attribute__((noinline)) void fetch_member(Field* field) {
#pragma omp target update from(field->corners)
  // NAMES: :[[@LINE-1]]:{{.*}} warning: field->corners is not present
  // LINES: :[[@LINE-2]]:{{.*}} warning: {{.*}} is not present
  asm volatile("" : : "r"(field));
}

__attribute__((noinline)) void fetch_reference(long (&row)[16]) {
#pragma omp target update from(row[4 : 2])
  // NAMES: :[[@LINE-1]]:{{.*}} warning: row[4:2] is not present
  // LINES: :[[@LINE-2]]:{{.*}} warning: {{.*}} is not present
  asm volatile("" : : "r"(row));
}

SCENARIO(names) {
  Field field{8, {}, ints(8)};
  int* values = field.values;
  long table[16] = {};
#pragma omp target data map(to : field, values[0 : 8], table) if (!faulty)
  {
    field.fetch();
    fetch_member(&field);
    fetch_reference(table);
  }
  return 0;
}
