// One-dimensional heat diffusion, with a mapping mistake: the grid has two halo cells, but only the
// interior is made resident, so the kernel's map clause extends the mapping.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  const int n = 100;
  double* grid = calloc(n + 2, sizeof *grid);
  double* next = calloc(n + 2, sizeof *next);
  grid[n / 2] = 1;

#pragma omp target enter data map(to : grid[1 : n])
#pragma omp target teams distribute parallel for map(to : grid[0 : n + 2]) map(from : next[1 : n])
  for (int k = 1; k <= n; k++) next[k] = (grid[k - 1] + 2 * grid[k] + grid[k + 1]) / 4;
#pragma omp target exit data map(release : grid[1 : n])

  printf("%g\n", next[n / 2]);
  free(grid);
  free(next);
  return 0;
}
