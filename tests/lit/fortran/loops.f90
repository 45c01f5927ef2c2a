! Combined constructs run on a device without a GPU, and module variables and common blocks have copies.
! REQUIRES: virtual || since22
! RUN: %fortran -g -O1 %s -o %t
! RUN: %correct reductions pointers block
! RUN: %if virtual && decoder %{ %faulty printed --level=access | %check PRINTED %}
! RUN: %if virtual && decoder && !gcc-without-offloading %{ %faulty block --level=access | %check BLOCK %}
! RUN: %if decoder %{ %faulty reductions --level=access | %check BOUNDS %}
program loops
  implicit none
  character(20) :: scenario
  logical :: faulty
  call get_command_argument(1, scenario)
  faulty = command_argument_count() > 1
  if (scenario == 'reductions') call reductions()
  if (scenario == 'pointers') call pointers()
  if (scenario == 'block') call common_block()
  if (scenario == 'printed') call printed()
contains
  subroutine reductions()
    real(8), allocatable :: a(:, :)
    real(8) :: total, most
    integer :: i, j
    allocate(a(-2:47, 0:49))
    a = 0
    total = 0
    most = 0
    !$omp target data map(to: a)
    !$omp target teams distribute parallel do collapse(2) reduction(+: total) reduction(max: most) map(tofrom: total, most)
    do j = 0, 49
      do i = -2, 47
        a(i, j) = i + j + 2
        total = total + a(i, j)
        most = max(most, a(i, j))
      end do
    end do
    !$omp target update from(a) if(.not. faulty)
    !$omp end target data
    ! BOUNDS: loops.f90:[[@LINE+1]]:{{.*}} warning: the host reads a(3,17), {{.*}} [stale-host-read]
    if (a(3, 17) /= 22 .or. total /= 122500 .or. most /= 98) stop 1
  end subroutine

  ! The statement begins with much work on the stack, beside the array.
  subroutine printed()
    real :: a(1000)
    a = 1
    !$omp target map(to: a)
    a = 2
    !$omp end target
    ! PRINTED: loops.f90:[[@LINE+1]]:{{.*}} warning: the host reads a(1000), {{.*}} [stale-host-read]
    print *, a(1000) + 1
  end subroutine

  subroutine pointers()
    integer, pointer :: number
    allocate(number)
    number = 20
    call add_one(number)
    if (number /= 21) stop 1
  end subroutine

  ! gfortran maps a pointer to the pointer.
  subroutine add_one(number)
    integer, pointer :: number
    !$omp target map(number)
    number = number + 1
    !$omp end target
  end subroutine

  subroutine common_block()
    real(8) :: height, weights(4), seen
    common /shared/ height, weights
    !$omp declare target(/shared/)
    weights(3) = 2
    !$omp target update to(weights) if(.not. faulty)
    !$omp target map(from: seen)
    ! BLOCK: loops.f90:[[@LINE+1]]:{{.*}} warning: the kernel reads weights(3), {{.*}} [stale-device-read]
    seen = weights(3)
    !$omp end target
    if (seen /= 2) stop 1
  end subroutine
end program
