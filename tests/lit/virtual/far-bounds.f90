! The compiler shifts the address of an array by its lower bound, far into other variables.
! UNSUPPORTED: gcc-without-offloading
! RUN: mkdir -p %t.modules
! RUN: %fortran -g -O2 -J %t.modules %s -o %t && mapsan --level=map %t
! RUN: %fortran -g -O2 -J %t.modules -fno-pie -no-pie %s -o %t && mapsan --level=map %t
module far_bounds
  real(8) :: small(150001:150100), years(1990:2020), large(250001:300000), z1(100000), z2(100000), z3(100000)
  !$omp declare target(small, years, large, z1, z2, z3)
end module

program shifted
  use far_bounds
  integer(8) :: i, n
  n = 10 + command_argument_count()
  !$omp target
  do i = 150001, 150000 + n
    small(i) = i
  end do
  !$omp end target
  !$omp target teams distribute parallel do
  do i = 1990, 1989 + n
    years(i) = i
  end do
  !$omp target teams distribute parallel do
  do i = 250001, 250000 + n
    large(i) = i
  end do
  if (any(small /= 0) .or. any(years /= 0) .or. any(large /= 0)) stop 1
  !$omp target update from(small, years, large)
  if (small(150002) /= 150002 .or. years(1991) /= 1991 .or. large(250002) /= 250002) stop 2
end program
