// As calls.c, for the routines of MPI 4 whose counts are an MPI_Count, and for the types that they make.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 4096 };
#define WORLD MPI_COMM_WORLD
static int faulty, peer, wrong, in[N];

// The correct twin fetches elements 11, 12, 21 and 22.
static int* changed(void) {
  int* a = calloc(N, sizeof(int));
#pragma omp target enter data map(to : a[0 : N])
#pragma omp target
  for (int k = 0; k < N; k++) a[k] = 7;
#pragma omp target update from(a[11 : 2]) if (!faulty)
#pragma omp target update from(a[21 : 2]) if (!faulty)
  return a;
}

static void drop(int* a) {
#pragma omp target exit data map(delete : a[0 : N])
  free(a);
}

static void derived_types(void) {
  MPI_Datatype types[7], inner, pair, members[] = {MPI_INT, MPI_INT};
  MPI_Count twos[] = {2, 2}, places[] = {11, 21}, sizes[] = {10, 4}, ones[] = {1, 1};
  MPI_Count bytes[] = {44, 84};
  MPI_Type_indexed_c(2, twos, places, MPI_INT, &types[0]);
  MPI_Type_create_indexed_block_c(2, 2, places, MPI_INT, &types[1]);
  MPI_Type_create_struct_c(2, twos, bytes, members, &types[2]);
  MPI_Type_create_subarray_c(2, sizes, twos, ones, MPI_ORDER_FORTRAN, MPI_INT, &types[3]);
  MPI_Type_vector_c(2, 2, 10, MPI_INT, &inner);
  MPI_Type_create_hindexed_c(1, ones, bytes, inner, &types[4]);
  MPI_Type_create_hvector_c(2, 2, -40, MPI_INT, &inner);
  MPI_Type_create_hindexed_block_c(1, 1, bytes + 1, inner, &types[5]);
  MPI_Type_indexed_c(1, twos, places, MPI_INT, &pair);
  MPI_Type_create_resized_c(pair, 0, 40, &inner);
  MPI_Type_contiguous_c(2, inner, &types[6]);
  for (int k = 0; k < 7; k++) {
    int* a = changed();
    MPI_Type_commit(&types[k]);
    // clang-format off
    MPI_Sendrecv_c(a, 1, types[k], peer, 0, in, N, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);  // STALE MPI_Sendrecv
    // clang-format on
    wrong += in[0] != 7 || in[3] != 7;
    drop(a);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  faulty = argc > 1;
  MPI_Comm_rank(WORLD, &peer);
  peer = 1 - peer;
  derived_types();

  MPI_Count twos[] = {2, 2};
  MPI_Aint at[] = {11, 21};
  int* a = changed();
  MPI_Alltoallv_c(a, twos, at, MPI_INT, in, twos, at, MPI_INT, WORLD);  // STALE MPI_Alltoallv
  drop(a);

  // What has been received is fresh as soon as the program knows of it, which may be before the wait.
  MPI_Request request;
  a = changed();
  MPI_Irecv_c(a + 100, N - 100, MPI_INT, peer, 1, WORLD, &request);
  MPI_Send_c(a + 11, 2, MPI_INT, peer, 1, WORLD);  // STALE MPI_Send
  for (int done = 0; !done;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
  MPI_Allreduce_c(a + 100, in, 2, MPI_INT, MPI_MAX, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  drop(a);
  puts(wrong ? "wrong" : "right");
  return MPI_Finalize();
}
