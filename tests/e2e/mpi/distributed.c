// Sends with the type of a distributed array, whose bytes mapsan cannot list.
#include <mpi.h>

int main(int argc, char** argv) {
  int a[8] = {0}, in[4];
  MPI_Init(&argc, &argv);
#pragma omp target map(tofrom : a)
  a[0] = 1;
  MPI_Datatype type;
  MPI_Type_create_darray(2, 0, 1, (int[]){8}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){1},
                         (int[]){2}, MPI_ORDER_C, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Sendrecv(a, 1, type, 0, 0, in, 4, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
