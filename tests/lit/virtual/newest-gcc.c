// conda-forge's GCC 16 lists no declare-target variables, and its libgomp loads no plugin.
// REQUIRES: gcc16
// DEFINE: %{build} = %gcc16-gcc -w -O1 -I%S/.. -o %t
// RUN: %{build} $(mapsan flags --plain %gcc16-gcc) -pthread %S/behaviour.c
// RUN: %on_device numbers routines addresses deferred deep_copy kernel_allocates aligned
// RUN: %{build} -g -fopenmp %S/accesses.c
// RUN: %correct outside unset stale_on_device stale_on_host variable_on_host variable_on_device
// RUN: %faulty outside --level=access | FileCheck %S/accesses.c --check-prefix=OUTSIDE
// RUN: %faulty unset --level=access | FileCheck %S/accesses.c --check-prefix=UNSET
// RUN: %faulty stale_on_device --level=access | FileCheck %S/accesses.c --check-prefix=DEVICE
// RUN: %faulty stale_on_host --level=access | FileCheck %S/accesses.c --check-prefix=HOST
// A declare variable is present, although nothing says so.
// RUN: %{build} -g -fopenmp -fopenacc %S/../openacc/declared.c && %on_device addressed demanded
// RUN: %{build} -g -fopenmp %S/used-variables.c -lm && %on_device by_name
// RUN: %gcc16-gfortran -w -g -O1 -fopenmp %S/../fortran/loops.f90 -o %t
// RUN: %correct reductions pointers block
// RUN: %faulty reductions --level=access | FileCheck %S/../fortran/loops.f90 --check-prefix=BOUNDS
// RUN: %{build} -g -fopenmp %s && %correct host_is_zero iterators
// RUN: %faulty host_is_zero | %check=FOLDED
#include "scenario.h"

// FOLDED: unchecked: mappings of static storage
// FOLDED: unchecked: what the program does only if omp_get_num_devices
SCENARIO(host_is_zero) {
  const int host = omp_get_initial_device(), device = omp_get_default_device();
  int value = 5, *block = omp_target_alloc(sizeof value, device);
  omp_target_memcpy(block, &value, sizeof value, 0, 0, device, host);
#pragma omp target is_device_ptr(block)
  ++*block;
  omp_target_memcpy(&value, block, sizeof value, 0, 0, host, device);
  omp_target_free(block, device);
  return value != 6;
}

SCENARIO(iterators) {
  int *rows[3] = {ints(4), ints(4), ints(4)}, sum = 0;
#pragma omp target enter data map(to : rows)
#pragma omp target enter data map(iterator(i = 0 : 3), to : rows[i][0 : 4])
  rows[2][1] = 6;
#pragma omp target update to(iterator(i = 0 : 3) : rows[i][0 : 4])
#pragma omp target data map(iterator(i = 0 : 3), alloc : rows[i][0 : 4])
#pragma omp target map(sum)
  sum = rows[2][1];
#pragma omp target exit data map(iterator(i = 0 : 3), release : rows[i][0 : 4])
#pragma omp target exit data map(release : rows)
  return sum != 6;
}
