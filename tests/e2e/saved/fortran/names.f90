! The release had no name for a9, gfortran's own for self%u and whole, and only its owner's for owner%v.
module fields
  type field
    real(8), allocatable :: u(:), v(:)
  end type
contains
  subroutine make(x)
    real(8), allocatable :: x(:, :)
    allocate(x(40, 40), source=1d0)
  end subroutine
  subroutine step(n, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12)
    real(8), dimension(n, n) :: a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12
    write (0, *) n
    !$acc data copyin(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12)
    !$acc parallel loop
    do j = 1, n
      a9(1, j) = a1(1, j) + a2(1, j) + a3(1, j) + a4(1, j) + a5(1, j) + a6(1, j) + a7(1, j) + a8(1, j)
      if (n > 39 .and. a12(1, j) > 1) a10(1, j) = a11(1, j) + 1
    end do
    !$acc end data
  end subroutine
  subroutine clear(self)
    class(field) :: self
    !$acc enter data copyin(self%u)
    deallocate(self%u)
  end subroutine
  subroutine drop(whole)
    class(field), allocatable :: whole
    !$acc enter data copyin(whole)
    if (command_argument_count() > 0) then
      !$acc enter data copyin(whole%u)
      deallocate(whole%u)
    end if
    deallocate(whole)
  end subroutine
  subroutine drop_member(owner)
    class(field), allocatable :: owner
    !$acc enter data copyin(owner)
    !$acc enter data copyin(owner%v)
    deallocate(owner%v)
  end subroutine
end module

program names
  use fields
  type state
    real(8), allocatable, dimension(:, :) :: a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12
  end type
  type(state) :: s
  type(field) :: f
  class(field), allocatable :: g, h
  call make(s%a1); call make(s%a2); call make(s%a3); call make(s%a4); call make(s%a5); call make(s%a6)
  call make(s%a7); call make(s%a8); call make(s%a9); call make(s%a10); call make(s%a11); call make(s%a12)
  if (command_argument_count() > 0) s%a12 = 2
  call step(40, s%a1, s%a2, s%a3, s%a4, s%a5, s%a6, s%a7, s%a8, s%a9, s%a10, s%a11, s%a12)
  print *, sum(s%a9), sum(s%a10)
  allocate(g, h)
  allocate(f%u(100), g%v(100), h%u(100), source=1d0)
  call drop(h)
  call clear(f)
  call drop_member(g)
end program
