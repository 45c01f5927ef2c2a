! Derived types, dummy arguments and the routines, as a weather code has them.
! REQUIRES: virtual
! RUN: mkdir -p %t.modules && %fortran -fopenacc -g -O1 -J %t.modules %s -o %t
! RUN: %correct none
! RUN: %if decoder %{ %faulty update --level=access | %check=UPDATE %}
! RUN: %faulty routine | %check=ROUTINE
module fields
  implicit none
  type state
    real(8), allocatable :: h(:, :)
    integer :: steps = 0
  end type
contains
  subroutine relax(h, rate)
    real(8), intent(inout) :: h(:, :)
    real(8), intent(in) :: rate(:)
    integer :: i, j
    !$acc parallel loop collapse(2) default(present) async(1)
    do j = 1, size(h, 2)
      do i = 1, size(h, 1)
        h(i, j) = h(i, j) + rate(i)
      end do
    end do
  end subroutine
end module

program main
  use fields
  use openacc
  implicit none
  type(state) :: s
  real(8), allocatable :: rate(:)
  character(16) :: scenario
  integer :: step
  real(8) :: total
  call get_command_argument(1, scenario)
  allocate(s%h(40, 30), rate(40))
  s%h = 0
  rate = 1
  !$acc enter data copyin(s)
  !$acc enter data copyin(s%h)
  call acc_copyin(rate)
  do step = 1, 3
    call relax(s%h, rate)
  end do
  !$acc update self(s%h) async(1) if(scenario /= 'update')
  !$acc wait
  total = sum(s%h)
  ! UPDATE: :[[@LINE-1]]:{{.*}} warning: the host reads s%h(1,1), {{.*}} [stale-host-read]
  ! UPDATE: fix: put update self(s%h) before the read
  call acc_delete(rate)
  if (scenario == 'routine') call acc_update_self(rate)
  ! ROUTINE: :[[@LINE-1]]:{{.*}} error: rate is not present on device 0, so this update aborts [not-present]
  !$acc exit data delete(s%h)
  !$acc exit data delete(s)
  deallocate(s%h, rate)
  if (total /= 3600) stop 1
end program
