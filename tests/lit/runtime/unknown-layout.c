// A launch whose arguments have a version from the future is forwarded, and counted as unchecked.
// REQUIRES: since15
// RUN: %cc %s -o %t
// RUN: mapsan --level=map %t 2>&1 | FileCheck %s
// CHECK: mapsan: unchecked: kernels: their arguments have a layout that mapsan does not know
#include <omp.h>
#include <stdint.h>

int __tgt_target_kernel(void*, int64_t, int32_t, int32_t, void*, void*);

int main(void) {
  uint32_t arguments[64] = {99, 12345};
  return __tgt_target_kernel(0, omp_get_initial_device(), 1, 1, 0, arguments) == 0;
}
