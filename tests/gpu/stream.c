// A bandwidth-bound loop over three resident arrays. Prints the seconds that it took.
//   stream [MEGABYTES [STEPS]]
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  long megabytes = argc > 1 ? atol(argv[1]) : 1024;
  // An H100 moves a gigabyte in about 0.4 ms.
  long steps = argc > 2 ? atol(argv[2]) : 12000;
  long count = (megabytes << 20) / 3 / (long)sizeof(double);
  if (count <= 0 || steps <= 0) {
    fputs("usage: stream [MEGABYTES [STEPS]]\n", stderr);
    return 2;
  }
  double *a = calloc(count, sizeof *a), *b = calloc(count, sizeof *b);
  double* c = calloc(count, sizeof *c);
  if (!a || !b || !c) {
    perror("stream");
    return 2;
  }
  for (long k = 0; k < count; k++) c[k] = 1;

  // Starting the device is not part of the time.
#pragma omp target
  {
  }
  double start = omp_get_wtime();
#pragma omp target data map(tofrom : a[0 : count], b[0 : count]) map(to : c[0 : count])
  for (long step = 0; step < steps; step++) {
    double *to = step % 2 ? b : a, *from = step % 2 ? a : b;
    // GCC uses the lanes of a warp only for simd.
#pragma omp target teams distribute parallel for simd map(to : c[0 : count])
    for (long k = 0; k < count; k++) to[k] = from[k] + c[k];
  }
  printf("%.3f\n", omp_get_wtime() - start);
  return (steps % 2 ? a : b)[count - 1] != steps;
}
