// On an APU the runtime adds a requirement of its own and maps nothing. Here the program adds it.
// REQUIRES: llvm22
// RUN: %build
// RUN: mapsan %t 2>&1 | %check=CHECK
// CHECK: unchecked: counts and copies: the runtime maps nothing here, as on a zero-copy APU
// CHECK: mapsan: 0 errors, 0 warnings, 0 notes
#include <stdint.h>
#include <stdlib.h>

enum { kHoldsRequirements = 0x10, kAutomaticZeroCopy = 0x20 };

static const struct {
  uint64_t zero;
  uint16_t version, kind;
  uint32_t flags;
  const void *address, *name;
  uint64_t size, data, more;
} entry __attribute__((used, section("llvm_offload_entries"))) = {0,    1,  1, kHoldsRequirements,
                                                                  NULL, "", 0, kAutomaticZeroCopy};

int main(void) {
  int* grid = calloc(200, sizeof *grid);
#pragma omp target enter data map(to : grid[0 : 100])
#pragma omp target map(tofrom : grid[0 : 200])
  grid[150] = 1;
#pragma omp target update from(grid[0 : 100])
  return grid[150] != 1;
}
