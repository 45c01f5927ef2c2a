// Two ranks in a row exchange their edges. The blocks for the ends of the row are stale, and are not sent.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  int rank, ranks = 2, periodic = 0;
  MPI_Comm row;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int other = 1 - rank, used = 0;
  if (strcmp(argv[1], "graph") == 0) {
    MPI_Graph_create(MPI_COMM_WORLD, ranks, (int[]){1, 2}, (int[]){1, 0}, 0, &row);
  } else if (strcmp(argv[1], "distributed") == 0) {
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &other, (int[]){1}, 1, &other, (int[]){1},
                                   MPI_INFO_NULL, 0, &row);
  } else {
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &row);
    used = other;
  }
  int *edges = calloc(2, sizeof *edges), *ghosts = calloc(2, sizeof *ghosts), wrong = 0;
#pragma omp target data map(to : edges[0 : 2], ghosts[0 : 2])
  {
#pragma omp target
    edges[0] = edges[1] = ghosts[0] = ghosts[1] = 7;
    if (strcmp(argv[1], "stale") != 0) {
#pragma omp target update from(edges[used : 1])
      edges[used] = 0;
    }
    // It receives the 0 that it has already.
    MPI_Neighbor_alltoall(edges, 1, MPI_INT, ghosts, 1, MPI_INT, row);
    wrong = ghosts[used];
  }
  MPI_Finalize();
  return wrong;
}
