// Prints the nanoseconds that one malloc and free take, with as many threads as OpenMP is given.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  const int pairs = 20000000;
  int offloaded = 0;
#pragma omp target map(from : offloaded)
  offloaded = 1;
  const double start = omp_get_wtime();
#pragma omp parallel
  for (int k = 0; k < pairs; k++) {
    void* volatile block = malloc(16 + k % 512);
    free(block);
  }
  printf("%.2f\n", (omp_get_wtime() - start) * 1e9 / pairs);
  return !offloaded;
}
