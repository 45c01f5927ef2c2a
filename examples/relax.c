// Why is `level` not copied back? The outer region still holds it, and maps it only `to`.
#include <stdio.h>

enum { kCells = 256 };

static void relax(double* level, const double* source) {
#pragma omp target map(from : level[0 : kCells]) map(to : source[0 : kCells])
  for (int cell = 0; cell < kCells; cell++) level[cell] = source[cell] / 2;
}

int main(void) {
  static double level[kCells], source[kCells] = {[7] = 3};
#pragma omp target data map(to : level, source)
  for (int step = 0; step < 1000000; step++) relax(level, source);
  printf("level[7] = %g\n", level[7]);
  return 0;
}
