// mapsan passes on the arguments of a kernel that the CPU device calls directly, also those on the stack.
// RUN: %build
// RUN: %correct eleven
#include "scenario.h"

SCENARIO(eleven) {
  long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, digits = 0;
#pragma omp target map(from : digits)
  digits = (((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h) * 10 + i;
  return digits != 123456789;
}
