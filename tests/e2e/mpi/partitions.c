// Partitioned communication of arrays that kernels change after MPI_Start. The correct twin fetches each partition
// just before it is ready. With the argument "faulty" it fetches none, and STALE marks what must be reported.
// With "arrived" or "completed" it leaves out the copy to the device that follows MPI_Parrived or MPI_Waitall.
// With "early" the host reads a partition before it is fetched.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARTS = 5, N = 8192, ALL = PARTS * N };
static const char* mistake = "";
static int wrong;

static int makes(const char* name) { return strcmp(mistake, name) == 0; }

static void fetch(int* a, int part) {
#pragma omp target update from(a[part * N : N]) if (!makes("faulty"))
}

static void step(int* out, int* in, int value, MPI_Request requests[2]) {
#pragma omp target
  for (int k = 0; k < ALL; k++) out[k] = in[k] = -value;
  MPI_Startall(2, requests);
#pragma omp target
  for (int k = 0; k < ALL; k++) out[k] = value;
  if (makes("early")) wrong += out[N + N / 2] < -9;  // READ early
  fetch(out, 3);
  MPI_Pready(3, requests[0]);  // STALE MPI_Pready
  fetch(out, 1);
  fetch(out, 2);
  MPI_Pready_range(1, 2, requests[0]);  // STALE MPI_Pready_range
  fetch(out, 4);
  fetch(out, 0);
  MPI_Pready_list(2, (int[]){4, 0}, requests[0]);  // STALE MPI_Pready_list

  for (int arrived = 0; !arrived;) MPI_Parrived(requests[1], PARTS - 1, &arrived);
  int *last = in + ALL - N, sum = 0, again;
  wrong += last[0] != value;
#pragma omp target update to(last[0 : N]) if (!makes("arrived"))
#pragma omp target
  for (int k = 0; k < N; k++) last[k] += 1;  // USE arrived
  // Neither call brings that partition a second time.
  MPI_Parrived(requests[1], PARTS - 1, &again);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  wrong += in[0] != value;
#pragma omp target update to(in[0 : ALL - N]) if (!makes("completed"))
#pragma omp target map(tofrom : sum)
  for (int k = 0; k < ALL; k++) sum += in[k];  // USE completed
  wrong += sum != ALL * value + N;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (argc > 1) mistake = argv[1];
  int rank, *out = calloc(ALL, sizeof(int)), *in = calloc(ALL, sizeof(int));
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Request requests[2];
  MPI_Datatype pair;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Psend_init(out, PARTS, N / 2, pair, 1 - rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(in, PARTS, N / 2, pair, 1 - rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
#pragma omp target data map(to : out[0 : ALL], in[0 : ALL])
  for (int value = 1; value <= 3; value++) step(out, in, value, requests);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  MPI_Type_free(&pair);
  puts(wrong ? "wrong" : "right");
  return MPI_Finalize();
}
