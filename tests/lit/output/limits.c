// Where a limit makes mapsan leave something out, the summary says so.
// RUN: %build
// RUN: %faulty many_frees | %check=FREES
// RUN: %faulty many_items | %check=ITEMS
#include "scenario.h"

// FREES: unchecked: use-after-free and invalid-free for blocks that were freed long ago
SCENARIO(many_frees) {
  static void* blocks[5000];
  for (int k = 0; k < 5000; k++) blocks[k] = omp_target_alloc(8, 0);
  for (int k = 0; k < 5000; k++) omp_target_free(blocks[k], 0);
  return 0;
}

struct cell {
  int* values;
};
#pragma omp declare mapper(struct cell each) map(each, each.values[0 : 1])

// ITEMS: unchecked: races on some items of very long constructs
SCENARIO(many_items) {
  static struct cell cells[200];
  for (int k = 0; k < 200; k++) cells[k].values = ints(1);
#pragma omp target map(to : cells) nowait
  (void)cells[0];
#pragma omp taskwait
  return 0;
}
