! A fix names the array as the procedure does in which the update belongs.
! RUN: mkdir -p %t.d && cd %t.d && %rebuild_fortran -O0 %s -o %t
! RUN: %exact fetch | %check=FETCH
! RUN: %exact send | %check=SEND
! RUN: %quiet fetch send
subroutine halve(x, n, fetch, send)
  integer :: n, i
  real(8) :: x(n)
  logical :: fetch, send
  !$omp target update from(x) if(fetch)
  do i = 1, n
    x(i) = x(i) / 2
  end do
  ! FETCH: warning: the host reads residual(1), which device 0 has since changed
  ! FETCH: fix: put target update from({{x\) before the read; that is what residual is called there|residual\) before the read, with the name that residual has there}}
  ! SEND: warning: the kernel reads residual(1), which the host has since changed
  ! SEND: fix: put target update to(x) after that store and before the kernel; that is what residual is called there
  !$omp target update to(x) if(send)
end subroutine

program dummies
  implicit none
  real(8), allocatable :: residual(:)
  real(8) :: total
  character(8) :: scenario
  logical :: right
  integer :: i
  call get_command_argument(1, scenario)
  right = command_argument_count() == 1
  allocate(residual(100))
  residual = 0
  total = 0
  !$omp target data map(to: residual)
  !$omp target
  do i = 1, 100
    residual(i) = 2
  end do
  !$omp end target
  call halve(residual, 100, right .or. scenario /= 'fetch', right .or. scenario /= 'send')
  !$omp target map(tofrom: total)
  do i = 1, 100
    total = total + residual(i)
  end do
  !$omp end target
  !$omp end target data
  if (total /= 100) stop 1
end program
