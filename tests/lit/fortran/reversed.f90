! gfortran passes a negative size for an empty section. Only the virtual device can put that right.
! REQUIRES: gcc-host
! RUN: %fortran -g %s -o %t
! RUN: %faulty none | %check=REVERSED
! RUN: %correct none
program reversed
  real(8), allocatable :: a(:)
  integer :: first, last
  allocate(a(10), source=1d0)
  first = 5
  last = 1
  if (command_argument_count() < 2) last = max(last, first - 1)
  !$omp target data map(to: a(first:last))
  ! REVERSED: :[[@LINE-1]]:{{.*}} error: GCC passes a size of -24 bytes for an empty section of a, {{.*}} [section-out-of-bounds]
  ! REVERSED: fix: this is the compiler's fault; write a(first:max(last, first - 1))
  !$omp end target data
end program
