// The other rank stores my ghost row into a window, from the second step on with the same values. With an
// argument, a row is passed on that was never fetched. STALE marks what must then be reported.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROW = 1024, N = 8 * ROW, LAST = N - ROW };
#define WORLD MPI_COMM_WORLD
static int rank, peer, wrong;
static MPI_Group other_rank;
static MPI_Win window;
static int *u, *theirs, received[ROW];

static void put(void) { MPI_Put(u + LAST, ROW, MPI_INT, peer, 0, ROW, MPI_INT, window); }

static void by_stores(void) {
  MPI_Win_fence(0, window);
  for (int k = 0; k < ROW; k++) theirs[k] = u[LAST + k];
  MPI_Win_fence(0, window);
}

static void by_fences(void) {
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  put();
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

static void by_post_and_wait(void) {
  MPI_Win_post(other_rank, 0, window);
  MPI_Win_start(other_rank, 0, window);
  put();
  MPI_Win_complete(window);
  MPI_Win_wait(window);
}

static void by_lock(void) {
  MPI_Barrier(WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
  put();
  MPI_Win_unlock(peer, window);
  MPI_Barrier(WORLD);
}

static void change(int value) {
#pragma omp target
  for (int k = 0; k < N; k++) u[k] = k >= LAST ? value : u[k] + 1;
}

static void steps(void (*exchange)(void)) {
  for (int k = 0; k < N; k++) u[k] = 0;
#pragma omp target data map(tofrom : u[0 : N])
  for (int step = 0; step < 3; step++) {
    change(7);
#pragma omp target update from(u[LAST : ROW])
    exchange();
    for (int k = 0; k < ROW; k++) wrong += u[k] != 7;
#pragma omp target update to(u[0 : ROW])
  }
  MPI_Barrier(WORLD);
}

// No rank can have stored into the window since the kernel.
static void stale_rows(int faulty) {
#pragma omp target data map(tofrom : u[0 : N])
  {
    change(8);
#pragma omp target update from(u[LAST : ROW]) if (!faulty)
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(u + LAST, ROW, MPI_INT, peer, 0, ROW, MPI_INT, window);  // STALE MPI_Put
    MPI_Win_fence(MPI_MODE_NOPUT, window);
    wrong += u[0] != 8;
    change(9);
#pragma omp target update from(u[LAST : ROW]) if (!faulty)
    MPI_Barrier(WORLD);
    MPI_Allreduce(u + LAST, received, ROW, MPI_INT, MPI_MAX, WORLD);  // STALE MPI_Allreduce
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  peer = 1 - rank;
  MPI_Comm_group(WORLD, &other_rank);
  MPI_Group_incl(other_rank, 1, &peer, &other_rank);

  MPI_Win_allocate_shared(N * sizeof *u, sizeof *u, MPI_INFO_NULL, WORLD, &u, &window);
  theirs = rank == 0 ? u + N : u - N;
  steps(by_stores);
  MPI_Win_free(&window);

  MPI_Win_allocate(N * sizeof *u, sizeof *u, MPI_INFO_NULL, WORLD, &u, &window);
  steps(by_lock);
  steps(by_post_and_wait);
  MPI_Win_free(&window);

  u = malloc(N * sizeof *u);
  MPI_Win_create(u, N * sizeof *u, sizeof *u, MPI_INFO_NULL, WORLD, &window);
  steps(by_fences);
  stale_rows(argc > 1);
  MPI_Win_free(&window);
  printf("%s\n", wrong ? "wrong" : "right");
  return MPI_Finalize();
}
