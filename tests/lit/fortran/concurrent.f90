! Flang makes a kernel of DO CONCURRENT. gfortran runs it on the host, and both sides get what it stores.
! REQUIRES: virtual || llvm22
! RUN: mkdir -p %t.d && cd %t.d && %rebuild_fortran -O1 %s -o %t
! RUN: mapsan --strict %t 2>&1 | FileCheck %s --check-prefixes=RIGHT%if gcc %{,HOST%}
! RUN: %if gcc %{ %fortran -g %s -o %t && %exact none | FileCheck %s --check-prefix=PLAIN %}
! RUN: %if llvm22 %{ %exact none | %check=KERNEL %}
! RIGHT: sum 5000
! HOST: unchecked: DO CONCURRENT loops as kernels: they ran as host code
! PLAIN: unchecked: DO CONCURRENT loops as kernels: they ran as host code, {{.*}} unless you rebuild
module tables
  real(8) :: steps(1000) = 0
  !$omp declare target(steps)
end module

program concurrent
  use tables
  implicit none
  real(8), allocatable :: a(:), b(:)
  integer :: i
  allocate(a(1000), b(1000), source=1d0)
  !$omp target enter data map(to: a) map(alloc: b)
  !$omp target teams distribute parallel do
  do i = 1, 1000
    a(i) = 2
  end do
  do concurrent (i = 1:1000, a(i) > 1)
    b(i) = a(i) + 1
    steps(i) = 1
  end do
  !$omp target teams distribute parallel do
  do i = 1, 1000
    a(i) = b(i) + steps(i)
  end do
  do concurrent (i = 1:1000)
    a(i) = a(i) + 1
  end do
  !$omp target update from(a) if(command_argument_count() < 2)
  print '(a, i0)', 'sum ', nint(sum(a))
  ! KERNEL: :[[@LINE-1]]:{{.*}} warning: the host reads a{{.*}} [stale-host-read]
  !$omp target exit data map(delete: a, b)
end program
