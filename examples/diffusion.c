// Heat spreads along a rod. The output fetches the field, but the checkpoint at step 300 does not.
#include <stdio.h>
#include <stdlib.h>

static double heat_in_middle(const double* u, int n) {
  double sum = 0;
  for (int i = n / 2 - 10; i < n / 2 + 10; i++) sum += u[i];
  return sum;
}

int main(void) {
  int n = 10000;
  double *u = calloc(n, sizeof *u), *flux = calloc(n, sizeof *flux);
  u[n / 2] = 1000;
#pragma omp target data map(tofrom : u[0 : n]) map(to : flux[0 : n])
  for (int step = 1; step <= 1000; step++) {
#pragma omp target teams distribute parallel for
    for (int i = 1; i < n; i++) flux[i] = 0.25 * (u[i] - u[i - 1]);
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n - 1; i++) u[i] += flux[i + 1] - flux[i];
    if (step % 250 == 0) {
#pragma omp target update from(u[0 : n])
      printf("step %d: %.1f\n", step, heat_in_middle(u, n));
    }
    if (step == 300) printf("checkpoint at step %d: %.1f\n", step, heat_in_middle(u, n));
  }
  free(u);
  free(flux);
}
