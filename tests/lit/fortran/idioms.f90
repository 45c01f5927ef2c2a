! Correct programs, as they are commonly written.
! RUN: %fortran -g -O0 %s -o %t
! RUN: %correct shapes explicit allocatables optional resize swap move text polymorphic slices automatic
! Even without mapsan, libgomp 12 fails on these when it has a device.
! RUN: %if gcc-device %{ true %} %else %{ %correct empty deep aliases %}
! RUN: %fortran -g -O2 %s -o %t
! RUN: %correct allocatables optional resize swap move text polymorphic slices automatic
! RUN: %if gcc-device %{ true %} %else %{ %correct shapes explicit empty deep aliases %}
module idioms_kernels
  implicit none
  type mesh
    integer :: n
    real(8), pointer :: x(:), y(:)
  end type
  type body
    real(8) :: mass
  end type
contains
  subroutine put(a)
    real(8) :: a(:)
    !$omp target enter data map(to: a)
  end subroutine

  subroutine get(a)
    real(8) :: a(:)
    !$omp target exit data map(from: a)
  end subroutine

  subroutine put2(a)
    real(8) :: a(0:, 0:)
    !$omp target enter data map(to: a)
  end subroutine

  subroutine get2(a)
    real(8) :: a(:, :)
    !$omp target exit data map(from: a)
  end subroutine

  subroutine twice(a)
    real(8) :: a(:)
    integer :: i
    !$omp target
    do i = 1, size(a)
      a(i) = 2 * a(i)
    end do
    !$omp end target
  end subroutine

  subroutine put_explicit(a, n)
    integer :: n
    real(8) :: a(n)
    !$omp target enter data map(to: a)
  end subroutine

  subroutine twice_explicit(a, n)
    integer :: n, i
    real(8) :: a(n)
    !$omp target map(tofrom: a)
    do i = 1, n
      a(i) = 2 * a(i)
    end do
    !$omp end target
  end subroutine

  subroutine get_explicit(a, n)
    integer :: n
    real(8) :: a(n)
    !$omp target exit data map(from: a)
  end subroutine

  subroutine create(a, n)
    real(8), allocatable :: a(:)
    integer :: n
    allocate(a(-1:n - 2), source=1d0)
    !$omp target enter data map(to: a)
  end subroutine

  subroutine destroy(a)
    real(8), allocatable :: a(:)
    !$omp target exit data map(from: a)
    print *, sum(a)
    deallocate(a)
  end subroutine

  subroutine add(a, b)
    real(8) :: a(:)
    real(8), optional :: b(:)
    logical :: given
    given = present(b)
    !$omp target map(tofrom: a) map(to: b)
    if (given) a(1) = a(1) + b(1)
    !$omp end target
  end subroutine

  subroutine scratch(a, n)
    integer :: n, i
    real(8) :: a(n), work(n), fixed(40)
    work = n
    fixed = n
    !$omp target data map(to: work, fixed)
    !$omp target map(tofrom: a)
    do i = 1, n
      a(i) = a(i) + work(i) + fixed(1)
    end do
    !$omp end target
    !$omp end target data
  end subroutine

  subroutine weigh(b)
    class(body) :: b
    select type (b)
    type is (body)
      !$omp target map(tofrom: b)
      b%mass = 2 * b%mass
      !$omp end target
    end select
  end subroutine

  subroutine shift(text)
    character(*) :: text
    !$omp target map(tofrom: text)
    text(1:1) = 'x'
    !$omp end target
  end subroutine
end module

program idioms
  use idioms_kernels
  implicit none
  character(20) :: scenario
  real(8), allocatable, target :: a(:), b(:), c(:), f(:, :)
  real(8), pointer :: old(:), new(:), spare(:)
  type(mesh) :: m
  class(body), allocatable :: planet
  integer :: i, step
  call get_command_argument(1, scenario)
  allocate(a(30), source=1d0)
  allocate(b(50), source=2d0)
  allocate(f(6, 4), source=3d0)
  select case (scenario)
  case ('shapes')
    do step = 1, 3
      call put(a); call put(b); call put2(f)
      call twice(b); call twice(a); call twice(f(:, 2)); call scratch(a, 30)
      call get2(f); call get(a); call get(b)
    end do
  case ('explicit')
    do step = 1, 3
      call put_explicit(a, 30); call put_explicit(b, 50); call put(f(:, 1))
      call twice_explicit(b, 50); call twice(a); call scratch(a, 30)
      call get(a); call get_explicit(b, 50); call get_explicit(f, 6)
    end do
  case ('allocatables')
    do step = 1, 3
      call create(c, 10 * step); call twice(c); call twice_explicit(c, 10); call destroy(c)
    end do
  case ('optional')
    call add(a); call add(a, b); call add(b); call add(b, a)
  case ('empty')
    !$omp target data map(tofrom: c)
    !$omp end target data
    allocate(c(0))
    !$omp target enter data map(to: c)
    !$omp target update from(c)
    call twice(c); call twice(a(5:4)); call twice_explicit(a, 0)
    !$omp target exit data map(from: c)
    deallocate(c)
  case ('resize')
    do step = 1, 4
      a = [a, 1d0]
      !$omp target enter data map(to: a)
      call twice(a)
      !$omp target exit data map(from: a)
    end do
  case ('swap')
    old => a; new => b(1:30)
    !$omp target data map(tofrom: a, b)
    do step = 1, 4
      !$omp target
      do i = 1, 30
        new(i) = old(i) + 1
      end do
      !$omp end target
      spare => old; old => new; new => spare
    end do
    !$omp end target data
  case ('move')
    call put(a)
    call move_alloc(a, c)
    call twice(c)
    call get(c)
    call move_alloc(c, a)
  case ('deep')
    m%n = 30; m%x => a; m%y => b
    !$omp target enter data map(to: m)
    !$omp target enter data map(to: m%x, m%y)
    !$omp target
    do i = 1, m%n
      m%x(i) = m%y(i)
    end do
    !$omp end target
    !$omp target exit data map(from: m%x, m%y)
    !$omp target exit data map(release: m)
  case ('aliases')
    ! The descriptors of these two are never present, only their data.
    call put(a); call put(b)
    !$omp target update from(a)
    !$omp target exit data map(from: a)
    old => b
    !$omp target exit data map(from: old)
  case ('text')
    call shift(scenario); call shift(scenario(2:3))
  case ('polymorphic')
    allocate(planet, source=body(2))
    call weigh(planet)
  case ('slices')
    do step = 1, 4
      call put(f(:, step))
    end do
    do step = 1, 4
      call twice(f(:, step)); call get(f(:, step))
    end do
  case ('automatic')
    do step = 1, 4
      call scratch(a, 7 * step); call twice(a); call twice_explicit(b, step)
    end do
  case default
    error stop
  end select
  print *, sum(a), sum(b), sum(f)
end program
