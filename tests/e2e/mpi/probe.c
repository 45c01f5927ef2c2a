// A program without MPI that looks for it, and then loads a library if it is given one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int MPI_Send(void), PMPI_Wait(void), mpi_send_(void);

int main(int argc, char** argv) {
  int ran = 0;
#pragma omp target map(tofrom : ran)
  ran = 1;
  const int found = MPI_Send || PMPI_Wait || mpi_send_ || dlsym(RTLD_DEFAULT, "MPI_Send") ||
                    dlsym(RTLD_DEFAULT, "_gfortran_transfer_array_write");
  printf("ran=%d found=%d\n", ran, found);
  if (argc < 2) return 0;
  int (*run)(int, char**) = dlsym(dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL), "main");
  return run(argc - 1, argv + 1);
}
