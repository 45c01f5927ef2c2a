// Reads stale data and then crashes in a kernel, while UCX has a handler for SIGSEGV and a stack for it.
#include <mpi.h>
#include <stdlib.h>

enum { N = 100000 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int* a = calloc(N, sizeof(int));
#pragma omp target map(to : a[0 : N])
  for (int k = 0; k < N; k++) a[k] = k;
  volatile int value = a[N / 2];  // BUG stale-host-read
  int* null = NULL;
#pragma omp target firstprivate(null)
  *null = value;  // BUG kernel-crash
  return MPI_Finalize();
}
