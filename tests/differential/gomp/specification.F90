! Correct programs that libgomp gets wrong on a device. specification.py has the list. Each stops with 3 if its
! result is wrong.
module cases
  use openacc
  implicit none
  type base
    integer :: n = 8
    real(8), allocatable :: w(:)
  end type
  type, extends(base) :: box
    real(8), pointer :: v(:) => null()
  end type
  real(8) :: rate
  real(8), allocatable :: declared(:)
  !$acc declare create(declared)
contains
  subroutine expect(holds)
    logical, intent(in) :: holds
    if (.not. holds) stop 3
  end subroutine

  subroutine descriptor
    type(box), allocatable :: q(:)
    integer :: i
    allocate(q(2))
    !$acc enter data create(q)
    allocate(q(1)%v(-1:8))
    !$acc enter data create(q(1)%v)
    q(2)%v(3:) => q(1)%v
    !$acc enter data attach(q(2)%v)
    !$acc parallel loop default(present)
    do i = 1, 5
      q(1)%v(i - 2) = 1
      q(2)%v(i + 7) = 2
    end do
    !$acc exit data detach(q(2)%v)
    !$acc exit data copyout(q(1)%v)
    !$acc exit data delete(q)
    call expect(sum(q(1)%v) == 15)
  end subroutine

  subroutine constant
    real(8), parameter :: w(4) = [1, 2, 3, 4]
    real(8) :: a(4)
    integer :: i
    !$acc parallel loop copyout(a)
    do i = 1, 4
      a(i) = w(i)
    end do
    !$acc parallel loop copy(a) default(present)
    do i = 1, 4
      a(i) = a(i) + w(i)
    end do
    call expect(sum(a) == 20)
  end subroutine

  subroutine double(x)
    real(8) :: x(:, :)
    integer :: i
    !$acc parallel loop present(x)
    do i = 1, size(x, 1)
      x(i, 1) = 2 * x(i, 1)
    end do
  end subroutine

  subroutine section
    real(8), allocatable :: f(:, :)
    allocate(f(64, 1), source=1d0)
    !$acc data copy(f)
    call double(f(33:64, :))
    !$acc end data
    call expect(sum(f) == 96)
  end subroutine

  subroutine empty(first, last)
    integer :: first, last, i
    real(8), allocatable :: a(:)
    allocate(a(10), source=1d0)
    !$omp target teams distribute parallel do map(tofrom: a(first:last))
    do i = first, last
      a(i) = 2
    end do
    !$acc parallel loop present(a(first:last))
    do i = first, last
      a(i) = 2
    end do
    !$acc update self(a(first:last))
    call expect(sum(a) == 10)
  end subroutine

  subroutine polymorphic(b)
    class(box) :: b
    integer :: i
    !$acc enter data copyin(b)
    !$acc enter data copyin(b%w) create(b%v)
    !$acc parallel loop default(present)
    do i = 1, 8
      b%v(i) = b%w(i) + b%n
    end do
    !$acc exit data delete(b%w) copyout(b%v)
    !$acc exit data delete(b)
  end subroutine

  subroutine components(b)
    class(box) :: b
    integer :: i
    !$acc parallel loop copyin(b%w) copyout(b%v)
    do i = 1, 8
      b%v(i) = b%w(i) + b%n
    end do
  end subroutine

  subroutine without_object(b)
    type(box) :: b
    integer :: i
    !$acc data copyin(b%w) copyout(b%v)
    !$acc parallel loop
    do i = 1, 8
      b%v(i) = b%w(i) + b%n
    end do
    !$acc end data
  end subroutine

  subroutine object_last(b)
    type(box) :: b
    integer :: i
    !$acc enter data copyin(b%w) create(b%v)
    !$acc enter data copyin(b)
    !$acc enter data attach(b%w, b%v)
    !$acc parallel loop default(present)
    do i = 1, 8
      b%v(i) = b%w(i) + b%n
    end do
    !$acc exit data detach(b%w, b%v)
    !$acc exit data delete(b)
    !$acc exit data delete(b%w) copyout(b%v)
  end subroutine

  subroutine selected(b)
    class(base) :: b
    integer :: i
    select type (b)
    type is (box)
      !$acc parallel loop copyin(b%w) copyout(b%v)
      do i = 1, 8
        b%v(i) = b%w(i) + b%n
      end do
    end select
  end subroutine

  subroutine selected_class(b)
    class(base) :: b
    real(8) :: a(8)
    integer :: i
    select type (b)
    class is (box)
      !$acc parallel loop copyout(a)
      do i = 1, 8
        a(i) = b%n + 1
      end do
      b%v = a
    end select
  end subroutine

  integer function total_of(many)
    class(base) :: many(:)
    integer :: i, total
    total = 0
    !$acc parallel loop reduction(+:total)
    do i = 1, 3
      total = total + many(i)%n
    end do
    total_of = total
  end function

  subroutine class_array
    type(box), allocatable :: many(:)
    allocate(many(3))
    !$acc data copyin(many)
    !$acc serial present(many)
    many(3)%n = 0
    !$acc end serial
    call expect(total_of(many) == 16)
    !$acc end data
  end subroutine

  subroutine texts
    character(:), allocatable :: words(:)
    integer :: i
    words = ['abc', 'def']
    !$acc parallel loop copy(words)
    do i = 1, 2
      words(i)(3:3) = 'x'
    end do
    call expect(words(2) == 'dex')
  end subroutine

  subroutine spread_out
    type point
      real(8) :: x, y
    end type
    type(point), target :: points(8)
    real(8), pointer :: y(:)
    integer :: i
    points = point(1, 1)
    y => points%y
    !$acc parallel loop copy(y)
    do i = 1, 8
      y(i) = 2
    end do
    call expect(sum(points%x + points%y) == 24)
  end subroutine

  subroutine partly_present(b)
    type pointers
      integer :: n
      real(8), pointer :: v(:)
    end type
    type(box) :: b
    type(pointers) :: g
    g%v => b%v
    call fill(g)
  contains
    subroutine fill(g)
      type(pointers) :: g
      integer :: i
      !$omp target enter data map(alloc: g%v)
      !$omp target teams distribute parallel do
      do i = 1, 8
        g%v(i) = 9
      end do
      !$omp target exit data map(from: g%v)
    end subroutine
  end subroutine

  subroutine fill_with(a, value)
    real(8) :: a(8)
    integer :: value, i
    !$acc parallel loop copyout(a)
    do i = 1, 8
      a(i) = value
    end do
  end subroutine

  subroutine private_member(b)
    type(box) :: b
    !$acc data copyin(b)
    b%n = 9
    call fill_with(b%v, b%n)
    !$acc end data
  end subroutine

  subroutine double_first(a)
    real(8) :: a(1)
    !$acc serial deviceptr(a)
    a(1) = 2 * a(1)
    !$acc end serial
  end subroutine

  subroutine device_pointer
    real(8) :: a(8)
    integer :: step
    a = 1
    !$acc data copy(a)
    !$acc host_data use_device(a)
    do step = 1, 3
      call double_first(a)
    end do
    !$acc end host_data
    !$acc end data
    call expect(a(1) == 8)
  end subroutine

  subroutine allocated
    integer :: i, round
    do round = 1, 2
      allocate(declared(100))
      if (round == 2) call expect(acc_is_present(declared))
      !$acc enter data create(declared) if(round == 2)
      !$acc parallel loop
      do i = 1, 100
        declared(i) = round
      end do
      !$acc exit data delete(declared) finalize
      !$acc update self(declared(:)) if_present
      call expect(sum(declared) == 100 * round)
      declared = [declared, declared]
      !$acc update device(declared(:))
      deallocate(declared)
    end do
  end subroutine

  subroutine scratch(n)
    integer :: n
    real(8), pointer :: t(:, :)
    allocate(t(n, n))
    !$acc enter data create(t)
    !$acc exit data delete(t)
    deallocate(t)
  end subroutine

  real(8) function smallest(a)
    real(8), intent(in) :: a(:, :)
    real(8) :: s
    !$acc kernels copyin(a)
    s = minval(a)
    !$acc end kernels
    smallest = s
  end function

  subroutine deleted_pointer
    real(8), allocatable :: a(:, :)
    allocate(a(4, 4), source=7d0)
    call scratch(4)
    call expect(smallest(a) == 7)
  end subroutine

#if __GNUC__ >= 14
  subroutine on_host(is_small)
    logical :: is_small
    real(8) :: a(8)
    integer :: i
    a = 0
    !$acc data create(a)
    !$acc parallel loop self(is_small) present(a)
    do i = 1, 8
      a(i) = 1
    end do
    !$acc end data
    call expect(sum(a) == 8)
  end subroutine
#endif

  ! The rest are right only in a rebuilt program.

  subroutine private_scalar(b)
    type(box) :: b
    real(8) :: a(8)
    integer :: i
    !$acc enter data create(rate)
    rate = 9
    !$acc parallel loop copyout(a)
    do i = 1, 8
      a(i) = rate
    end do
    !$acc exit data delete(rate)
    b%v = a
  end subroutine

  subroutine contained(b)
    type(box) :: b
    real(8) :: a(8)
    integer :: i
    !$acc data create(a)
    !$acc parallel loop
    do i = 1, 8
      a(i) = 9
    end do
    call fetch
    !$acc end data
    !$omp target data map(tofrom: a)
    !$omp target teams distribute parallel do
    do i = 1, 8
      a(i) = 1
    end do
    !$omp end target data
    call expect(sum(a) == 8)
  contains
    subroutine fetch
      !$acc update self(a)
      b%v = a
    end subroutine
  end subroutine

  subroutine clear(x)
    real(8) :: x(:, :)
    integer :: i
    !$acc parallel loop copyout(x)
    do i = 1, size(x, 1)
      x(i, 1) = 0
    end do
  end subroutine

  subroutine inner_section
    real(8), allocatable :: f(:, :)
    allocate(f(64, 2), source=1d0)
    call clear(f(33:64, 1:1))
    call expect(sum(f) == 96)
  end subroutine

#ifdef REBUILT
  ! GCC 12 cannot compile this without mapsan's plugin.
  subroutine plain_components(b)
    type(box) :: b
    integer :: i
    !$acc parallel loop copyin(b%w) copyout(b%v)
    do i = 1, 8
      b%v(i) = b%w(i) + b%n
    end do
  end subroutine
#endif
end module

program specification
  use cases
  implicit none
  character(32) :: name
  type(box), allocatable :: b
  logical :: fills_box
  call get_command_argument(1, name)
  allocate(b)
  allocate(b%w(8), source=1d0)
  allocate(b%v(8), source=0d0)
  fills_box = .false.
  select case (name)
  case ('descriptor'); call descriptor
  case ('constant'); call constant
  case ('section'); call section
  case ('inner_section'); call inner_section
  case ('empty'); call empty(5, command_argument_count())
  case ('device_pointer'); call device_pointer
  case ('class_array'); call class_array
  case ('texts'); call texts
  case ('spread_out'); call spread_out
  case ('allocated'); call allocated
  case ('deleted_pointer'); call deleted_pointer
#if __GNUC__ >= 14
  case ('on_host'); call on_host(command_argument_count() > 0)
#endif
  case default; fills_box = .true.
  end select
  if (name == 'polymorphic') call polymorphic(b)
  if (name == 'components') call components(b)
  if (name == 'without_object') call without_object(b)
  if (name == 'object_last') call object_last(b)
  if (name == 'selected') call selected(b)
  if (name == 'selected_class') call selected_class(b)
  if (name == 'partly_present') call partly_present(b)
  if (name == 'private_member') call private_member(b)
  if (name == 'private_scalar') call private_scalar(b)
  if (name == 'contained') call contained(b)
#ifdef REBUILT
  if (name == 'plain_components') call plain_components(b)
#endif
  if (fills_box) call expect(sum(b%v) == 72)
end program
