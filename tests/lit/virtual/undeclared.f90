! A device routine uses a module variable that is in no declare directive.
! RUN: mkdir -p %t.d && %rebuild_fortran -cpp -J %t.d %s -o %t
! RUN: %exact none | FileCheck %s
! RUN: %rebuild_fortran -cpp -DRIGHT -J %t.d %s -o %t
! RUN: %quiet none
module gas
  real(8), allocatable :: table(:)
#ifdef RIGHT
  !$omp declare target(table)
#endif
contains
  real(8) function pressure(i)
    !$omp declare target
    integer, value :: i
    pressure = 2 * table(i)
    ! CHECK: :[[@LINE-1]]:{{.*}} error: the kernel reads the host's table [unmapped-pointer]
    ! CHECK: note: table is in no declare directive
    ! CHECK: fix: put declare target(table) where it is declared, and target enter data map(always, to: table) after
  end function
end module

program undeclared
  use gas
  real(8) :: p(4)
  allocate(table(4), source=1d0)
  !$omp target enter data map(always, to: table)
  !$omp target teams distribute parallel do map(from: p)
  do i = 1, 4
    p(i) = pressure(i)
  end do
  if (sum(p) /= 8) stop 1
end program
