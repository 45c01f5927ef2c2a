! Fortran's allocate and deallocate go through the allocator.
! RUN: %fortran -g %s -o %t
! RUN: mapsan --level=map %t 2>&1 | FileCheck %s
program main
  implicit none
  integer, allocatable :: depth(:)
  allocate(depth(50))
  depth = 1
  !$omp target enter data map(to: depth)
  ! CHECK: deallocate.f90:[[@LINE-1]]:{{.*}} warning: depth is still mapped {{.*}} [freed-while-mapped]
  deallocate(depth)
  ! CHECK: deallocate.f90:[[@LINE-1]]:{{.*}} note: its storage was released here
end program
