// Two ranks hand MPI arrays that a kernel has changed. The correct twin fetches exactly the elements
// that leave the process; with an argument, none are fetched. STALE marks what must then be reported.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

// Large enough that a receiver copies from the sender's memory.
enum { N = 40000, ROOM = 4 * N };
#define WORLD MPI_COMM_WORLD
static int faulty, rank, peer, wrong;
static int in[ROOM];

static int* change(int* a) {
#pragma omp target enter data map(to : a[0 : ROOM])
#pragma omp target
  for (int k = 0; k < ROOM; k++) a[k] = 7;
  return a;
}

static int* fetch(int* a, int first, int count) {
#pragma omp target update from(a[first : count]) if (!faulty)
  return a;
}

static int* changed(int first, int count) {
  return fetch(change(calloc(ROOM, sizeof(int))), first, count);
}

static void drop(int* a) {
#pragma omp target exit data map(delete : a[0 : ROOM])
  free(a);
}

static void point_to_point(void) {
  MPI_Request requests[2];
  int* a = changed(N, N);
  MPI_Irecv(in, N, MPI_INT, peer, 0, WORLD, &requests[0]);
  MPI_Send(a + N, N, MPI_INT, peer, 0, WORLD);  // STALE MPI_Send
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Send(a, N, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  wrong += in[N - 1] != 7;
  drop(a);

  a = changed(0, N);
  MPI_Isend(a, N, MPI_INT, peer, 1, WORLD, &requests[0]);  // STALE MPI_Isend
  MPI_Message message;
  MPI_Mprobe(peer, 1, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(a + N, N, MPI_INT, &message, &requests[1]);
  for (int left = 2, done, which[2]; left > 0; left -= done)
    MPI_Testsome(2, requests, &done, which, MPI_STATUSES_IGNORE);
  // What has been received is fresh.
  MPI_Sendrecv_replace(a + N, N, MPI_INT, peer, 2, peer, 2, WORLD, MPI_STATUS_IGNORE);
  wrong += a[2 * N - 1] != 7;
  drop(a);
}

static void short_message(void) {
  MPI_Request request;
  int which, *a = changed(N, N);
  MPI_Irecv(a, 2 * N, MPI_INT, peer, 3, WORLD, &request);
  MPI_Send(in, N, MPI_INT, peer, 3, WORLD);
  MPI_Waitany(1, &request, &which, MPI_STATUS_IGNORE);
  MPI_Allreduce(a, in, N, MPI_INT, MPI_MAX, WORLD);
  MPI_Allreduce(a, in, 2 * N, MPI_INT, MPI_MAX, WORLD);  // STALE MPI_Allreduce
  drop(a);
}

static void exchange(int* a, MPI_Datatype type) {
  MPI_Type_commit(&type);
  // clang-format off
  MPI_Sendrecv(a, 1, type, peer, 4, in, N, MPI_INT, peer, 4, WORLD, MPI_STATUS_IGNORE);  // STALE MPI_Sendrecv
  // clang-format on
  MPI_Type_free(&type);
  wrong += in[0] != 7 || in[3] != 7;
  drop(a);
}

// Each type is elements 11, 12, 21 and 22.
static void derived_types(void) {
  MPI_Datatype types[7], inner, pair, members[] = {MPI_INT, MPI_INT};
  int twos[] = {2, 2}, places[] = {11, 21}, sizes[] = {10, 10}, ones[] = {1, 1};
  MPI_Aint bytes[] = {44, 84};
  MPI_Type_indexed(2, twos, places, MPI_INT, &types[0]);
  MPI_Type_create_indexed_block(2, 2, places, MPI_INT, &types[1]);
  MPI_Type_create_struct(2, twos, bytes, members, &types[2]);
  MPI_Type_create_subarray(2, sizes, twos, ones, MPI_ORDER_C, MPI_INT, &types[3]);
  MPI_Type_vector(2, 2, 10, MPI_INT, &inner);
  MPI_Type_create_hindexed(1, ones, bytes, inner, &types[4]);
  MPI_Type_create_hvector(2, 2, -40, MPI_INT, &inner);
  MPI_Type_create_hindexed_block(1, 1, bytes + 1, inner, &types[5]);
  MPI_Type_indexed(1, twos, places, MPI_INT, &pair);
  MPI_Type_create_resized(pair, 0, 40, &inner);
  MPI_Type_contiguous(2, inner, &types[6]);
  for (int k = 0; k < 7; k++) exchange(fetch(changed(11, 2), 21, 2), types[k]);
}

static void collectives(void) {
  int counts[] = {2, 3}, places[] = {10, 20};
  int* a = changed(0, rank == 0 ? N : 0);
  MPI_Bcast(a, N, MPI_INT, 0, WORLD);  // STALE MPI_Bcast
  wrong += a[N - 1] != 7;
  drop(a);

  a = rank == 0 ? fetch(changed(10, 2), 20, 3) : changed(0, 0);
  MPI_Scatterv(a, counts, places, MPI_INT, in, 2 + rank, MPI_INT, 0, WORLD);  // STALE MPI_Scatterv
  drop(a);

  MPI_Request request;
  a = changed(rank * N, N);
  MPI_Iallgather(MPI_IN_PLACE, 0, 0, a, N, MPI_INT, WORLD, &request);  // STALE MPI_Iallgather
  MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
  wrong += a[peer * N] != 7;
  drop(a);

  int ones[] = {1, 1}, bytes[] = {8, 80};
  MPI_Datatype two[] = {MPI_INT, MPI_INT};
  a = fetch(changed(2, 1), 20, 1);
  MPI_Alltoallw(a, ones, bytes, two, in, ones, bytes, two, WORLD);  // STALE MPI_Alltoallw
  drop(a);

  a = changed(0, 5);
  MPI_Reduce_scatter(a, in, counts, MPI_INT, MPI_SUM, WORLD);  // STALE MPI_Reduce_scatter
  wrong += in[0] != 14;
  drop(a);

  MPI_Comm alone, inter, line;
  MPI_Comm_split(WORLD, rank, 0, &alone);
  MPI_Intercomm_create(alone, 0, WORLD, peer, 5, &inter);
  a = changed(0, rank == 1 ? 4 : 0);
  MPI_Gather(a, 4, MPI_INT, in, 4, MPI_INT, rank ? 0 : MPI_ROOT, inter);  // STALE MPI_Gather
  drop(a);

  // The block for the missing neighbour is not sent.
  MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
  a = changed(peer * N, N);
  MPI_Neighbor_alltoall(a, N, MPI_INT, a + 2 * N, N, MPI_INT, line);  // STALE MPI_Neighbor_alltoall
  drop(a);
}

static void one_sided(MPI_Win window) {
  int *a = changed(0, N), old;
  MPI_Win_fence(0, window);
  MPI_Put(a, N, MPI_INT, peer, 0, N, MPI_INT, window);  // STALE MPI_Put
  MPI_Win_fence(0, window);
  MPI_Get(a + N, N, MPI_INT, peer, 0, N, MPI_INT, window);
  MPI_Fetch_and_op(a + 3 * N, &old, MPI_INT, peer, 0, MPI_NO_OP, window);
  MPI_Win_fence(0, window);
  wrong += a[2 * N - 1] != 7;
  drop(a);
}

static void packing_and_files(void) {
  int position = 0, *a = changed(0, 4);
  MPI_Pack(a, 4, MPI_INT, in, sizeof in, &position, WORLD);  // STALE MPI_Pack
  drop(a);

  MPI_File file;
  MPI_File_open(MPI_COMM_SELF, rank ? "one" : "zero", MPI_MODE_CREATE | MPI_MODE_RDWR,
                MPI_INFO_NULL, &file);
  a = changed(0, N);
  MPI_File_write_at(file, 0, a, N, MPI_INT, MPI_STATUS_IGNORE);  // STALE MPI_File_write_at
  MPI_File_read_at(file, 0, a + N, N, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  wrong += a[2 * N - 1] != 7;
  drop(a);
}

static void device_address(void) {
  int* a = changed(0, 0);
#pragma omp target data use_device_ptr(a)
  MPI_Allreduce(a, in, 4, MPI_INT, MPI_MAX, WORLD);
  wrong += in[3] != 7;
  drop(a);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  faulty = argc > 1;
  MPI_Comm_rank(WORLD, &rank);
  peer = 1 - rank;

  // Both are made before the first construct.
  int *a = calloc(ROOM, sizeof(int)), *exposed = calloc(ROOM, sizeof(int));
  MPI_Request requests[2];
  MPI_Send_init(a, N, MPI_INT, peer, 6, WORLD, &requests[0]);
  MPI_Recv_init(a + N, N, MPI_INT, peer, 6, WORLD, &requests[1]);
  MPI_Win window;
  MPI_Win_create(exposed, ROOM * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &window);
  change(exposed);

  fetch(change(a), 0, N);
  MPI_Startall(2, requests);  // STALE MPI_Startall
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  wrong += a[2 * N - 1] != 7;
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  drop(a);

  point_to_point();
  short_message();
  derived_types();
  collectives();
  one_sided(window);
  packing_and_files();
  device_address();
  MPI_Win_free(&window);
  drop(exposed);
  printf("%s\n", wrong ? "wrong" : "right");
  return MPI_Finalize();
}
