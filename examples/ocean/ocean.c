#include <mpi.h>
#include <stdio.h>

enum { kCells = 64 };

void refresh_tracers(void);

static double mean_height(int rank) {
  double height[kCells], sum = 0;
  for (int cell = 0; cell < kCells; cell++) height[cell] = rank;
#pragma omp target map(tofrom : height)
  for (int cell = 0; cell < kCells; cell++) height[cell] += 1;
  for (int cell = 0; cell < kCells; cell++) sum += height[cell];
  return sum / kCells;
}

int main(int argc, char** argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  refresh_tracers();
  double mine = mean_height(rank), total = 0;
  MPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("total height %g\n", total);
  MPI_Finalize();
  return total != ranks * (ranks + 1) / 2;
}
