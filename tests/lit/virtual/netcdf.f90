! netCDF is not rebuilt, so an array that goes to it is checked at the call.
! Such a GCC is conda's, whose linker does not know the system's libraries.
! UNSUPPORTED: gcc-without-offloading
! RUN: mkdir -p %t.d && cd %t.d && %rebuild_fortran -I/usr/include %s -o %t -lnetcdff
! RUN: %exact none | %check=STALE
! RUN: %quiet none
program output
  use netcdf
  implicit none
  real(8) :: flux(8, 4)
  integer :: file, rows, columns, variable, status
  status = nf90_create('flux.nc', nf90_clobber, file)
  status = nf90_def_dim(file, 'x', 8, rows)
  status = nf90_def_dim(file, 'y', 4, columns)
  status = nf90_def_var(file, 'flux', nf90_double, [rows, columns], variable)
  status = nf90_enddef(file)
  flux = 0
  !$omp target data map(to: flux)
  !$omp target
  flux = 0.1d0
  !$omp end target
  !$omp target update from(flux) if(command_argument_count() < 2)
  status = nf90_put_var(file, variable, flux)
  ! STALE: :[[@LINE-1]]:{{.*}} warning: the host reads flux{{.*}} [stale-host-read]
  !$omp end target data
  if (status /= nf90_noerr .or. nf90_close(file) /= nf90_noerr) stop 1
end program
