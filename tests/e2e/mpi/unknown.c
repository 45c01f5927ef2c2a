// With LIBRARY, an MPI whose binary interface is none that mapsan knows. Otherwise a program that uses it, by the
// routine CALL.
#ifdef LIBRARY
#include <stdlib.h>

int MPI_Init(void) { return 0; }
int mpi_init_(void) { return 0; }
int PMPI_Send(void) { abort(); }
int PMPI_Comm_rank(void) { abort(); }
int PMPI_Abi_get_fortran_info(void) { abort(); }
int PMPI_Abi_get_version(int* major, int* minor) {
  *major = 2;
  *minor = 0;
  return 0;
}
#else
int CALL(void);

int main(void) {
  int status = CALL();
#pragma omp target map(tofrom : status)
  status *= 2;
  return status;
}
#endif
