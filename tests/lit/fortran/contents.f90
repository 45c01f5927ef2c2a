! The rules of level data.
! REQUIRES: device
! RUN: %fortran -g %s -o %t
! RUN: %correct copy-to copy-back overwritten lost
program contents
  implicit none
  character(20) :: scenario
  logical :: faulty
  real(8), allocatable :: grid(:), f(:, :)
  call get_command_argument(1, scenario)
  faulty = command_argument_count() > 1
  allocate(grid(0:99), source=1d0)
  allocate(f(4, 5), source=1d0)
  select case (scenario)
  case ('copy-to'); call copy_to()
  case ('copy-back'); call copy_back(f)
  case ('overwritten'); call overwritten()
  case ('lost'); call lost()
  case default; error stop
  end select
contains
  ! RUN: %faulty copy-to --level=data | %check TO
  subroutine copy_to()
    real(8) :: total
    !$omp target data map(to: grid)
    grid(3:7) = 0.1d0
    !$omp target update to(grid) if(.not. faulty)
    ! TO: contents.f90:[[@LINE+2]]:{{.*}} warning: grid is not copied {{.*}} has changed grid(3:7) [skipped-copy-to]
    ! TO: mapsan: 0 errors, 1 warning, 0 notes
    !$omp target map(to: grid) map(from: total)
    total = grid(3)
    !$omp end target
    !$omp end target data
  end subroutine

  ! RUN: %faulty copy-back --level=data | %check BACK
  subroutine copy_back(u)
    real(8) :: u(:, :)
    integer :: i
    !$omp target data map(to: u)
    ! BACK: contents.f90:[[@LINE+2]]:{{.*}} warning: u is not copied back {{.*}} u(:,2:3) never reaches the host [skipped-copy-back]
    ! BACK: mapsan: 0 errors, 1 warning, 0 notes
    !$omp target map(from: u)
    do i = 1, 4
      u(i, 2) = 0.1d0
      u(i, 3) = 0.1d0
    end do
    !$omp end target
    !$omp target update from(u) if(.not. faulty)
    !$omp end target data
  end subroutine

  ! RUN: %faulty overwritten --level=data | %check OVERWRITTEN
  subroutine overwritten()
    integer :: tally(10)
    tally = 0
    !$omp target enter data map(to: tally)
    tally(4) = 7
    !$omp target update to(tally) if(.not. faulty)
    ! OVERWRITTEN: contents.f90:[[@LINE+2]]:{{.*}} warning: the copy back of tally overwrites tally(4), {{.*}} [overwritten-host-write]
    ! OVERWRITTEN: mapsan: 0 errors, 1 warning, 0 notes
    !$omp target exit data map(from: tally)
  end subroutine

  ! GCC 11 passes the kernel's implicit map as a written one, whose copy back is then named as skipped.
  ! RUN: %if !gcc || gcc-since12 %{ %faulty lost --level=data | %check LOST %}
  subroutine lost()
    !$omp target enter data map(to: f)
    !$omp target
    f(2, 3) = 0.1d0
    !$omp end target
    !$omp target update from(f) if(.not. faulty)
    ! LOST: contents.f90:[[@LINE+2]]:{{.*}} note: the device has changed f(2,3), {{.*}} [lost-device-write]
    ! LOST: mapsan: 0 errors, 0 warnings, 1 note
    !$omp target exit data map(release: f)
  end subroutine
end program
