! Fortran, with gfortran and with Flang.
! RUN: mkdir -p %t.d && cd %t.d && %rebuild_fortran -O2 %s -o %t
! RUN: %exact summed | %check=SUMMED
! RUN: %exact printed | %check=PRINTED
! RUN: %exact nudged | %check=NUDGED
! RUN: %exact restarted | %check=RESTARTED
! RUN: %exact reshaped | %check=RESHAPED
! RUN: %exact multiplied | %check=MULTIPLIED
! RUN: %exact strided | %check=STRIDED
! RUN: %quiet reshaped multiplied strided masked
! RUN: %quiet summed printed nudged restarted
module model
  implicit none
  integer, parameter :: n = 100
  real(8), allocatable :: u(:)
contains
  subroutine advance(field)
    real(8), intent(inout) :: field(n)
    integer :: i
    !$omp target teams distribute parallel do
    do i = 1, n
      field(i) = field(i) + 1
    end do
  end subroutine
end module

program fields
  use model
  implicit none
  character(16) :: scenario
  character(4096) :: text
  logical :: right
  integer :: step, width
  real(8), allocatable :: square(:, :)
  real(8) :: total
  call get_command_argument(1, scenario)
  right = command_argument_count() == 1
  allocate(u(n), source=0d0)
  total = 0
  width = min(10, len_trim(scenario) + 4)
  !$omp target enter data map(to: u)
  do step = 1, 150
    call advance(u)
    if (step /= 130) cycle
    select case (scenario)
    case ('summed')
      !$omp target update from(u) if(right)
      total = sum(u)
      ! SUMMED: fields.f90:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads {{.*}}u{{.*}}, which device 0 has since changed [stale-host-read]
    case ('printed')
      !$omp target update from(u) if(right)
      write(text, *) u
      ! PRINTED: fields.f90:[[@LINE-1]]:{{[0-9]+}}: warning: {{.*}}u{{.*}}, which device 0 has since changed [stale-host-read]
    case ('reshaped')
      !$omp target update from(u) if(right)
      square = reshape(u, [width, n / width], order=[2, 1])
      total = sum(square)
      ! RESHAPED: warning: the host {{reads|copies}} {{.*}}u{{.*}}, which device 0 has since changed [stale-host-read]
    case ('multiplied')
      !$omp target update from(u) if(right)
      total = norm2(matmul(spread(spread(1d0, 1, n), 1, width), u))
      ! MULTIPLIED: fields.f90:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads {{.*}}u{{.*}}, which device 0 has since changed [stale-host-read]
    case ('strided')
      !$omp target update from(u(1:90))
      total = sum(cshift(u(merge(90, 92, right):1:-3), width))
      ! STRIDED: warning: the host {{reads|copies}} {{.*}}u{{.*}}, which device 0 has since changed [stale-host-read]
    case ('masked')
      !$omp target update from(u(1:90))
      total = maxval(u, mask=[(width <= 90, width = 1, n)])
    case ('nudged')
      !$omp target update from(u)
      u(7) = u(7) + 5
      ! NUDGED: warning: the kernel reads {{.*}}u{{.*}}, which the host has since changed [stale-device-read]
      ! NUDGED: fields.f90:[[@LINE-2]]:{{[0-9]+}}: note: this store changed it on the host
      !$omp target update to(u) if(right)
    case ('restarted')
      text = '100*0'
      read(text, *) u
      ! RESTARTED: warning: the kernel reads {{.*}}u{{.*}}, which the host has since changed [stale-device-read]
      ! RESTARTED: fields.f90:[[@LINE-2]]:{{[0-9]+}}: note: {{.*}}
      !$omp target update to(u) if(right)
    end select
  end do
  !$omp target exit data map(from: u)
  if (total < 0) stop 1
end program
