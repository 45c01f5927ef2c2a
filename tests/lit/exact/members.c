// A member that is left out before the mapped ones lies outside their mapping.
// RUN: %rebuild_c -O1 %s -o %t
// RUN: %exact first_left_out | %check=FIRST
// RUN: %on_device first_left_out
#include "scenario.h"

struct sizes {
  long rows, columns, layers;
};

__attribute__((noinline)) static long area(const struct sizes* s) { return s->rows * s->columns; }

SCENARIO(first_left_out) {
  struct sizes s = {3, 4, 5};
  long result = 0;
  // FIRST: error: the kernel {{reads|computes with}} s.rows, a member that is not mapped [device-out-of-bounds]
  // FIRST: fix: add map(to: s.rows) where the struct is mapped
  if (faulty) {
#pragma omp target map(to : s.columns, s.layers) map(from : result)
    result = area(&s);
  } else {
#pragma omp target map(to : s.rows, s.columns, s.layers) map(from : result)
    result = area(&s);
  }
  return result != 12;
}
