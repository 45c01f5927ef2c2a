! What GCC's code for a GPU gets wrong in correct programs, and a result that is dropped between regions.
! REQUIRES: virtual
! RUN: mkdir -p %t.modules && %fortran -fopenacc -g -J %t.modules %s -o %t
! RUN: %correct constant swapped updated
! RUN: %if !gcc-without-offloading %{ %faulty updated | %check=EMPTY %}
! RUN: %if !gcc-without-offloading %{ %faulty allocated --device=none | %check=ALLOCATED %}
! RUN: %if decoder %{ %faulty dropped --level=access | %check=DROPPED %}
! RUN: gfortran -w $(mapsan flags --openacc gfortran) -J %t.modules %s -o %t
! RUN: %quiet updated
! RUN: %exact updated | %check=UPDATED
module constants
  implicit none
  real :: Gravity, table(100)
  real, allocatable :: work(:)
  !$acc declare create(gravity, table, work)
end module

subroutine scale(x, factor)
  real :: x(100), factor
  !$acc kernels
  x = x * factor
  !$acc end kernels
end subroutine

program main
  use constants
  implicit none
  character(16) :: scenario
  real :: a(100), total
  real, pointer :: old(:), new(:), spare(:)
  integer :: step
  call get_command_argument(1, scenario)
  a = 1
  if (scenario == 'updated') then
    gravity = 2
    table = 1
    !$acc update device(Gravity, &
    !$acc& table)
    ! EMPTY: unchecked: updates of static variables that are in a declare directive
    ! EMPTY: unchecked: an OpenACC update that copies nothing
    ! UPDATED: note: GCC has left gravity out of this update, {{.*}} [skipped-copy-to]
    !$acc kernels
    a = gravity * table
    !$acc end kernels
  else if (scenario == 'constant') then
    call scale(a, 2.0)
  else if (scenario == 'swapped') then
    allocate(old(100), new(100))
    old = -1
    !$acc enter data copyin(old) create(new)
    do step = 1, 3
      !$acc kernels present(old, new)
      new(:) = step - 1
      !$acc end kernels
      spare => old; old => new; new => spare
    end do
    !$acc update self(old)
    a = old
    !$acc exit data delete(old, new)
  else if (scenario == 'allocated') then
    allocate(work(100))
    !$acc update device(work)
    ! ALLOCATED: :[[@LINE-1]]:{{.*}} error: work is not present {{.*}} [not-present]
    ! ALLOCATED: fix: this is the compiler's fault: GCC does not map an allocatable of a declare directive
  else
    !$acc data copyin(a)
    !$acc kernels
    a = 2
    !$acc end kernels
    !$acc end data
    !$acc data copyin(a)
    !$acc serial copyout(total)
    total = a(1)
    ! DROPPED: warning: the kernel is sent, and reads, the host's a(1), {{.*}} [stale-host-read]
    !$acc end serial
    !$acc end data
    stop
  end if
  if (any(a /= 2)) stop 1
end program
