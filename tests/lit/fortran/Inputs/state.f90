! For globals.f90, which counts on the line of the directive.
module state
  implicit none
  real(8), allocatable :: density(:, :)
  real(8) :: weights(32) = 1
  real(8) :: dt = 0.5
contains
  subroutine set_up(n)
    integer :: n
    allocate(density(4, 6), source=1d0)
    !$omp target enter data map(to: density(:, 1:n))
  end subroutine
end module
