! REQUIRES: gcc
! DEFINE: %{all} = %exact inner_sum | %check=INNER && %exact dummy_sum | %check=DUMMY && \
! DEFINE:   %exact gangs_array | %check=GANGS && %exact automatic | %check=AUTOMATIC && \
! DEFINE:   %exact collapsed | %check=COLLAPSED && %exact two_loops | %check=LOOPS && \
! DEFINE:   %exact in_kernels | %check=KERNELS && %exact in_routine | %check=ROUTINE && \
! DEFINE:   %exact result | %check=RESULT && %exact by_call | %check=CALL && \
! DEFINE:   %exact outer_sum | %check=OUTER && %exact called_sum | %check=CALLED && %exact whole | %check=WHOLE && \
! DEFINE:   %quiet inner_sum dummy_sum gangs_array automatic collapsed two_loops in_kernels in_routine \
! DEFINE:     result by_call in_order outer_sum called_sum
! RUN: mkdir -p %t.d && gfortran -w -O2 -J%t.d $(mapsan flags --openacc gfortran) %s -o %t
! RUN: %{all}
! RUN: gfortran -w -O0 -J%t.d $(mapsan flags --openacc gfortran) %s -o %t
! RUN: %{all}
module scenarios
  implicit none
  integer, parameter :: n = 20
  logical :: faulty
  real(8), allocatable :: a(:, :), b(:)
contains
  subroutine inner_sum
    real(8) :: row, half
    integer :: i, j
    if (faulty) then
      !$acc parallel loop gang
      do j = 1, n
        row = 0
        !$acc loop vector
        do i = 1, n
          row = row + a(i, j)
          ! INNER: f90:[[@LINE-1]]:{{.*}} error: {{.*}} row {{.*}} [kernel-race]
          ! INNER: f90:[[@LINE-4]]:{{.*}} note: the iterations of this loop may run at the same time
          ! INNER: fix: add reduction(+: row) to the loop
        end do
        b(j) = row
      end do
    else
      !$acc parallel loop gang
      do j = 1, n
        row = 0
        !$acc loop vector reduction(+: row)
        do i = 1, n
          half = a(i, j) / 2
          row = row + 2 * half
        end do
        b(j) = row
      end do
    end if
    if (b(2) /= n) stop 1
  end subroutine

  subroutine dummy_sum(most)
    real(8), intent(out) :: most
    integer :: i
    most = 0
    if (faulty) then
      !$acc parallel loop
      do i = 1, n
        most = max(most, a(i, 1) * i)
        ! DUMMY: error: {{.*}} most {{.*}} [kernel-race]
        ! DUMMY: fix: add reduction(max: most) to the loop
      end do
    else
      !$acc parallel loop reduction(max: most)
      do i = 1, n
        most = max(most, a(i, 1) * i)
      end do
    end if
  end subroutine

  real(8) function whole()
    integer :: i
    whole = 0
    !$acc parallel loop
    do i = 1, n
      whole = whole + a(i, 1)
      ! WHOLE: error: {{.*}} whole {{.*}} [kernel-race]
      ! WHOLE: fix: add reduction(+: whole) to the loop
    end do
  end function

  ! What is private to a gang is shared by its lanes.
  subroutine gangs_array
    real(8) :: work(n)
    integer :: i, j
    !$acc parallel loop gang private(work)
    do j = 1, n
      !$acc loop vector
      do i = 1, n
        work(merge(1, i, faulty)) = a(i, j) + i + j
        ! GANGS: error: {{.*}} store different values in work, {{.*}} [kernel-race]
      end do
      b(j) = work(1)
    end do
    if (b(2) /= 4) stop 1
  end subroutine

  subroutine automatic(m)
    integer :: m, i, j
    real(8) :: work(m)
    !$acc parallel loop gang private(work)
    do j = 1, n
      !$acc loop vector
      do i = 1, m
        work(merge(1, i, faulty)) = a(i, j) + i + j
        ! AUTOMATIC: error: {{.*}} store different values in {{.*}} [kernel-race]
      end do
      b(j) = work(1)
    end do
    if (b(2) /= 4) stop 1
  end subroutine

  subroutine collapsed
    integer :: i, j
    if (faulty) then
      !$acc parallel loop collapse(2)
      do j = 1, n
        do i = 2, n
          a(i, j) = a(i - 1, j) + 1
          ! COLLAPSED: error: {{.*}} one reads a and the other changes it{{.*}} [kernel-race]
          ! COLLAPSED: fix: remove the collapse clause
        end do
      end do
    else
      !$acc parallel loop
      do j = 1, n
        !$acc loop seq
        do i = 2, n
          a(i, j) = a(i - 1, j) + 1
        end do
      end do
    end if
    if (a(n, 2) /= n) stop 1
  end subroutine

  subroutine two_loops
    integer :: i
    !$acc parallel
    !$acc loop gang vector
    do i = 1, n
      b(i) = i
    end do
    !$acc loop gang vector
    do i = 1, n
      a(i, 1) = b(merge(n + 1 - i, i, faulty))
      ! LOOPS: error: of two gangs of a kernel, one reads b and the other changes it{{.*}} [kernel-race]
    end do
    !$acc end parallel
    if (a(2, 1) /= 2) stop 1
  end subroutine

  subroutine in_kernels
    real(8) :: twice
    integer :: i
    !$acc kernels
    !$acc loop independent
    do i = 1, n
      twice = 2 * i
      b(merge(1, i, faulty)) = twice
      ! KERNELS: error: {{.*}} store different values in b, {{.*}} [kernel-race]
    end do
    !$acc loop independent
    do i = 1, n
      a(i, 1) = b(n + 1 - i)
    end do
    ! The compiler has to find out that these depend on each other.
    !$acc loop
    do i = 2, n
      b(i) = b(i - 1)
    end do
    !$acc end kernels
    if (b(n) /= 2) stop 1
  end subroutine

  subroutine fill(column, stride)
    !$acc routine vector
    real(8) :: column(n)
    integer :: stride, i
    !$acc loop vector
    do i = 1, n
      column(1 + (i - 1) / stride) = i
      ! ROUTINE: f90:[[@LINE-1]]:{{.*}} error: {{.*}} store different values in {{.*}} [kernel-race]
    end do
  end subroutine

  subroutine in_routine
    real(8) :: work(n)
    integer :: j
    !$acc parallel loop gang private(work)
    do j = 1, n
      work = j
      call fill(work, merge(2, 1, faulty))
      b(j) = work(3)
    end do
    if (b(2) /= 3) stop 1
  end subroutine

  subroutine result
    real(8) :: corner
    corner = 0
    if (faulty) then
      !$acc serial
      corner = a(n, n)
      !$acc end serial
      ! RESULT: f90:[[@LINE-3]]:{{.*}} warning: corner is passed to this kernel by value, {{.*}} [lost-scalar-write]
      ! RESULT: fix: add copy(corner) to the directive
    else
      !$acc serial copy(corner)
      corner = a(n, n)
      !$acc end serial
    end if
    if (corner /= 1) stop 1
  end subroutine

  subroutine add(total, value)
    !$acc routine seq
    real(8) :: total, value
    total = total + value
  end subroutine

  subroutine by_call
    real(8) :: total, amount
    total = 0
    amount = 2
    if (faulty) then
      !$acc serial
      call add(total, amount)
      !$acc end serial
      ! CALL: warning: total is passed to this kernel by value, {{.*}} [lost-scalar-write]
    else
      !$acc serial copy(total)
      call add(total, amount)
      !$acc end serial
    end if
    if (total /= amount) stop 1
  end subroutine

  subroutine outer_sum
    real(8) :: total
    integer :: i, j
    total = 0
    if (faulty) then
      !$acc parallel loop gang copy(total)
      do j = 1, n
        !$acc loop vector reduction(+: total)
        do i = 1, n
          total = total + a(i, j)
        end do
      end do
      ! OUTER: error: {{.*}} total {{.*}} [kernel-race]
      ! OUTER: f90:[[@LINE-8]]:{{.*}} note: the iterations of this loop may run at the same time
      ! OUTER: fix: add reduction(+: total) to the loop
    else
      !$acc parallel loop gang reduction(+: total)
      do j = 1, n
        !$acc loop vector reduction(+: total)
        do i = 1, n
          total = total + a(i, j)
        end do
      end do
    end if
    if (total /= n * n) stop 1
  end subroutine

  subroutine called_sum
    real(8) :: partial
    integer :: i, j
    !$acc parallel loop gang
    do j = 1, n
      partial = 0
      !$acc loop vector
      do i = 1, n
        if (.not. faulty) partial = j
        call add(partial, a(i, j))
        a(i, j) = partial
      end do
    end do
    ! CALLED: error: {{.*}} partial {{.*}} [kernel-race]
    ! CALLED: reduction
    if (a(2, 3) /= 4) stop 1
  end subroutine

  ! Nothing here may run at the same time as what it depends on.
  subroutine in_order
    real(8) :: partial, total
    integer :: i, j
    !$acc parallel loop gang vector
    do j = 1, n
      !$acc loop
      do i = 2, n
        a(i, j) = a(i - 1, j) + 1
      end do
    end do
    !$acc parallel loop gang num_gangs(1)
    do i = 2, n
      b(i) = b(i - 1) + 1
    end do
    total = 0
    !$acc parallel copy(total)
    partial = 0
    !$acc loop gang
    do i = 1, n
      partial = partial + b(i)
    end do
    !$acc atomic
    total = total + partial
    !$acc end parallel
    if (a(n, 1) /= n .or. total /= 190) stop 1
  end subroutine
end module

program main
  use scenarios
  implicit none
  character(20) :: name
  real(8) :: most
  call get_command_argument(1, name)
  faulty = command_argument_count() > 1
  allocate(a(n, n), source=1d0)
  allocate(b(n), source=0d0)
  select case (name)
  case ('inner_sum'); call inner_sum
  case ('dummy_sum')
    call dummy_sum(most)
    if (most /= n) stop 1
  case ('gangs_array'); call gangs_array
  case ('automatic'); call automatic(n)
  case ('collapsed'); call collapsed
  case ('two_loops'); call two_loops
  case ('in_kernels'); call in_kernels
  case ('in_routine'); call in_routine
  case ('result'); call result
  case ('by_call'); call by_call
  case ('outer_sum'); call outer_sum
  case ('called_sum'); call called_sum
  case ('whole'); print *, whole()
  case ('in_order'); call in_order
  case default; stop 99
  end select
end program
