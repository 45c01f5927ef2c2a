! A scalar that is in no clause of an OpenACC kernel has the device's value if it is present there.
! REQUIRES: gcc
! RUN: mkdir -p %t.d && cd %t.d && gfortran -O2 $(mapsan flags --openacc gfortran) %s -o %t
! RUN: %exact scalar | %check=UNSET
! RUN: %quiet scalar
module mesh
  real(8) :: spacing = 2
end module

program scalars
  use mesh
  real(8) :: x(100) = 1
  !$acc enter data create(spacing)
  !$acc update device(spacing) if(command_argument_count() == 1)
  !$acc parallel loop copy(x)
  do i = 1, 100
    x(i) = x(i) * spacing
  end do
  ! UNSET: {{error|warning}}: the kernel {{.*}}spacing, which nothing has written on the device [uninitialized-read]
  !$acc exit data delete(spacing)
  if (x(1) /= 2) stop 1
end program
