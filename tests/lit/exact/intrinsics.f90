! The routines of Fortran's libraries are not rebuilt. Each that reads or writes an array is checked at its call.
! DEFINE: %{all} = sed -n "s/^  case ('\([a-z_]*\)')/\1/p" %s
! DEFINE: %{reads} = for each in $(%{all} | grep ^read_); do %exact $each | FileCheck %s --check-prefix=READ || exit 1; done
! DEFINE: %{writes} = for each in $(%{all} | grep ^write_); do %exact $each | %check=WRITE || exit 1; done
! RUN: mkdir -p %t.d && cd %t.d && %rebuild_fortran -O0 %s -o %t
! RUN: %{reads}
! RUN: %{writes}
! RUN: %quiet $(%{all})
! With optimisation the compilers copy a section by themselves.
! RUN: %rebuild_fortran -O1 %s -o %t
! RUN: %exact read_section | %check=READ
! RUN: %exact write_section | %check=WRITE
! RUN: %quiet read_section write_section section_unused

! READ: intrinsics.f90:{{.*}}: warning: the host {{reads|copies}} {{.*}}, which device 0 has since changed [stale-host-read]
! WRITE: warning: the kernel reads {{.*}}, which the host has since changed [stale-device-read]
! WRITE: intrinsics.f90:{{.*}}: note: this store changed it on the host
module helpers
  implicit none
contains
  subroutine add_up(a, total)
    real(8) :: a(50), total
    total = sum(a)
  end subroutine
  subroutine fill(a, count)
    real(8) :: a(*)
    integer :: count
    a(1:count) = 7
  end subroutine
  subroutine rotate(a, b, places)
    real(8) :: a(100), b(100)
    integer :: places
    a = cshift(b, places)
  end subroutine
  subroutine square(a, b)
    real(8) :: a(:, :), b(:, :)
    a = matmul(b, b)
  end subroutine
  subroutine add_columns(a, total, mask)
    real(8) :: a(:, :), total
    logical, optional :: mask(:, :)
    total = sum(sum(a, dim=size(a) / 100, mask=mask))
  end subroutine
end module

program intrinsics
  use helpers
  implicit none
  integer, parameter :: n = 100
  ! The kernel changes the second halves of these.
  real(8) :: u(n), grid(10, 10)
  complex(8) :: z(n)
  logical :: flags(10, 10)
  character :: letters(n)
  integer :: places(n)
  real(8), allocatable :: v(:), other(:, :)
  real(8) :: total
  logical :: early(n), late(n), right
  character(32) :: scenario
  integer :: i, one
  call get_command_argument(1, scenario)
  right = command_argument_count() == 1
  one = min(1, len_trim(scenario))
  u = 0; grid = 0; z = 0; flags = .false.; letters = 'a'; places = 0; total = 0
  allocate(v(n), other(10, 10))
  v = 3; other = 3
  early = [(i <= 50, i = 1, n)]
  late = .not. early
  !$omp target enter data map(to: u, grid, z, flags, letters, places)
  !$omp target
  do i = 51, n
    u(i) = 1; z(i) = 1; letters(i) = 'b'; places(i) = 1
    grid(mod(i, 10) + 1, (i + 9) / 10) = 1
    flags(mod(i, 10) + 1, (i + 9) / 10) = .true.
  end do
  !$omp end target
  !$omp target update from(u, grid, z, flags, letters, places) &
  !$omp if(scenario(1:5) == 'write' .or. (scenario(1:4) == 'read' .and. right))
  select case (scenario)
  case ('read_section')
    call add_up(u(::2), total)
  case ('read_padding')
    other = reshape(v(1:10 * one), [10, 10], pad=u)
    total = sum(other)
  case ('read_boundary')
    other = eoshift(other, one, boundary=u(91:))
    total = sum(other)
  case ('read_packed')
    total = sum(pack(u, late))
  case ('read_packed_if')
    total = sum(pack(u, one > 0))
  case ('read_rest_of_vector')
    total = sum(pack(v, early, u))
  case ('read_unpacked')
    total = sum(unpack(u, v > 0, 0d0))
  case ('read_field')
    total = sum(unpack(v, early, u))
  case ('read_where_mask')
    total = sum(sum(grid, dim=one, mask=other > 0))
  case ('read_if_true')
    total = sum(sum(grid, dim=one, mask=one > 0))
  case ('read_without_mask')
    call add_columns(grid, total)
  case ('read_mask')
    call add_columns(other, total, flags)
  case ('read_position')
    total = sum(maxloc(grid, mask=other > 0))
  case ('read_short_position')
    total = sum(minloc(grid, dim=one, mask=other > 0, kind=2)) + sum(maxloc(grid, mask=one > 0, kind=8))
  case ('read_shift')
    other = cshift(other, places(91:))
    total = sum(other)
  case ('read_search')
    total = sum(findloc(u, 3d0, mask=late))
  case ('read_complex')
    total = real(sum(z, mask=late))
  case ('read_greatest_text')
    total = ichar(maxval(letters, mask=late))
  case ('read_position_of_text')
    total = maxloc(letters, 1)
  case ('write_section')
    call fill(u(::2), 50 * one)
  case ('write_rotated')
    call rotate(u, v, one)
  case ('write_product')
    call square(grid, other)
  ! These use only what is current on the host.
  case ('section_unused')
    call fill(u(::2), one - 1)
  case ('moved_unused')
    other = reshape(u, [10, 10 * one], pad=u)
    total = sum(other(:, 1:5))
    other = eoshift(cshift(grid, one, 2), -one, boundary=u(91:), dim=2)
    v = eoshift(u, -50 * one)
    total = total + sum(other(:, 2:5)) + sum(v) + sum(spread(u, 1, one - 1))
  case ('masked_off')
    total = sum(pack(u, early)) + sum(pack(v, one < 0)) + sum(unpack(u, early, 0d0)) + sum(unpack(v, late, u))
    total = total + sum(findloc(u, 3d0, mask=early)) + real(sum(z, mask=early)) + sum(sum(grid, dim=one, mask=one < 0))
    call add_columns(grid, total, reshape(early, [10, 10]))
  end select
  !$omp target update to(u, grid) if(scenario(1:5) == 'write' .and. right)
  !$omp target map(tofrom: total)
  do i = 1, n
    total = total + u(i) + grid(mod(i, 10) + 1, (i + 9) / 10)
  end do
  !$omp end target
  !$omp target exit data map(delete: u, grid, z, flags, letters, places)
  if (total < 0) stop 1
end program
