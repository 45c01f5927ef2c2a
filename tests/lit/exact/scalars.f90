! A scalar that is in no clause of an OpenACC kernel has the device's value if it is in a declare directive.
! REQUIRES: gcc
! RUN: mkdir -p %t.d && cd %t.d && gfortran -O2 $(mapsan flags --openacc gfortran) %s -o %t
! RUN: %exact scalar | %check=STALE
! RUN: %quiet scalar
module mesh
  real(8) :: spacing = 1
  !$acc declare create(spacing)
end module

program scalars
  use mesh
  real(8) :: x(100) = 1
  spacing = 2
  !$acc update device(spacing) if(command_argument_count() == 1)
  !$acc parallel loop copy(x)
  do i = 1, 100
    x(i) = x(i) * spacing
  end do
  ! STALE: warning: the kernel reads spacing, which the host has since changed [stale-device-read]
  if (x(1) /= 2) stop 1
end program
