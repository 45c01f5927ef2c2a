// What is left at exit is a note, grouped by site; the runtime's own leftovers are not.
// RUN: %build
// RUN: %faulty mappings | %check=MAPPINGS
// RUN: %faulty allocations | %check=ALLOCATIONS
// RUN: %correct mappings allocations leftovers deep_copy
#include "scenario.h"

#pragma omp declare target
int resident[4];
#pragma omp end declare target

SCENARIO(mappings) {
  for (int k = 0; k < 3; k++) {
    int* row = ints(10);
#pragma omp target enter data map(to : row[0 : 10])
    // MAPPINGS: :[[@LINE-1]]:1: note: 3 mappings made here are still present at exit (row[0:10]; 120 bytes) [leak]
    // MAPPINGS: mapsan: 0 errors, 0 warnings, 1 note
#pragma omp target exit data map(release : row[0 : 10]) if (!faulty)
  }
  return 0;
}

SCENARIO(allocations) {
  void* block = omp_target_alloc(64, 1);
  // ALLOCATIONS: :[[@LINE-1]]:{{[0-9]+}}: note: 1 device allocation made here is never freed (64 bytes) [leak]
  if (!faulty) omp_target_free(block, 1);
  return 0;
}

struct view {
  int* cells;
  int size;
};
#pragma omp declare mapper(struct view v) map(v, v.cells[0 : v.size])

SCENARIO(leftovers) {
  struct view view = {ints(4), 4};
#pragma omp target map(tofrom : view)
  view.cells[1] = resident[0] + 5;
#pragma omp target update to(resident)
  return view.cells[1] != 5;
}

SCENARIO(deep_copy) {
  static struct {
    int *left, *right;
  } pair;
  pair.left = ints(4), pair.right = ints(4);
#pragma omp target enter data map(to : pair.left[0 : 4])
#pragma omp target enter data map(to : pair.right[0 : 4])
#pragma omp target exit data map(from : pair.left[0 : 4], pair.right[0 : 4])
  return 0;
}
