// A kind of map item from a newer GCC may have mapped anything. A device's libgomp would abort.
// UNSUPPORTED: device
// RUN: %build
// RUN: %faulty unknown | %check=UNKNOWN
// UNKNOWN: constructs with a kind of map item that mapsan does not know
// UNKNOWN: mapsan: 0 errors, 0 warnings
#include "scenario.h"

void GOMP_target_ext(int device, void (*kernel)(void*), size_t count, void** addresses,
                     size_t* sizes, unsigned short* kinds, unsigned flags, void** depend,
                     void** launch);

static void kernel(void* addresses) { puts("the kernel ran"); }

SCENARIO(unknown) {
  int local[8] = {0}, *data = ints(8);
  // This leaves a small range in doubt, between the start of the large one and the stack.
  omp_target_is_present(data, 0);
  void *address = local, *launch = NULL;
  size_t size = sizeof local;
  unsigned short kind = 0xee;
  GOMP_target_ext(-1, kernel, 1, &address, &size, &kind, 0, NULL, &launch);
#pragma omp target data map(to : local[0 : 4])
  {
#pragma omp target update from(local)
  }
  return 0;
}
