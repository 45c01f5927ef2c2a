! RUN: %rebuild_fortran -O2 %s -o %t
! RUN: %exact work_array | %check=WORK
! RUN: %exact in_team | %check=TEAM
! RUN: %exact lost | %check=LOST
! RUN: %quiet work_array in_team lost in_a_row
program main
  implicit none
  integer, parameter :: n = 30
  character(20) :: name
  logical :: faulty
  integer :: i, j, out(n), grid(n, n), work(3), corner
  call get_command_argument(1, name)
  faulty = command_argument_count() > 1
  out = 0
  work = 0
  grid = 0
  corner = 0
  if (name == 'work_array' .and. faulty) then
    !$omp target teams distribute parallel do
    do i = 1, n
      work(mod(i, 3) + 1) = i
      out(i) = work(mod(i, 3) + 1)
      ! WORK: f90:[[@LINE-2]]:{{.*}} error: {{.*}} store different values in work, {{.*}} [kernel-race]
      ! WORK: add private(work) to the loop
    end do
  else if (name == 'work_array') then
    !$omp target teams distribute parallel do private(work)
    do i = 1, n
      work(mod(i, 3) + 1) = i
      out(i) = work(mod(i, 3) + 1)
    end do
    if (out(7) /= 7) stop 1
  else if (name == 'in_team') then
    !$omp target teams distribute private(work)
    do j = 1, n
      work(mod(j, 3) + 1) = j
      !$omp parallel do
      do i = 1, n
        grid(merge(1, i, faulty), j) = work(mod(j, 3) + 1) + i
        ! TEAM: f90:[[@LINE-1]]:{{.*}} error: {{.*}} store different values in grid, {{.*}} [kernel-race]
      end do
    end do
    if (grid(2, 3) /= 5) stop 1
  else if (name == 'in_a_row') then
    !$omp target parallel
    !$omp do
    do i = 1, n
      out(i) = i
    end do
    !$omp do
    do i = 1, n
      grid(i, 1) = out(n + 1 - i)
    end do
    !$omp end target parallel
    !$omp target teams distribute parallel do simd
    do i = 1, n
      grid(i, 1) = grid(i, 1) + 1
    end do
    !$omp target teams distribute parallel do simd
    do i = 1, n
      grid(i, 1) = grid(i, 1) + 1
    end do
    if (grid(1, 1) /= n + 2) stop 1
  else if (faulty) then
    !$omp target teams distribute
    do i = 1, n
      corner = corner + out(i) + 1
    end do
    ! LOST: {{warning: corner is passed to this kernel by value, .* \[lost-scalar-write\]|error: .* corner.* \[kernel-race\]}}
    ! LOST: fix: {{.*}}map(tofrom: corner)
    if (corner /= n) stop 1
  else
    !$omp target map(tofrom: corner)
    corner = n
    !$omp end target
    if (corner /= n) stop 1
  end if
end program
