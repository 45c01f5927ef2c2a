! The routines answer for the virtual devices as for real ones.
! RUN: gfortran -cpp -fopenmp $(mapsan flags --plain --openacc gfortran) %s -o %t
! RUN: env OMP_TARGET_OFFLOAD=mandatory mapsan --strict %if !decoder %{ --level=data %} %t
! RUN: %if gcc16 %{ %gcc16-gfortran -cpp -fopenmp $(mapsan flags --plain --openacc %gcc16-gfortran) %s -o %t %}
! RUN: env OMP_TARGET_OFFLOAD=mandatory mapsan --strict %if !decoder %{ --level=data %} %t
program answers
  use omp_lib
  use openacc
  implicit none
  character(80) :: name
  integer(8) :: free
  logical :: is_on_device
  real, allocatable :: a(:)
  allocate(a(1000))
  if (omp_get_default_device() /= 0) stop 1
  if (omp_pause_resource(omp_pause_soft, 1) /= 0) stop 2
  if (omp_pause_resource(omp_pause_soft, omp_get_initial_device()) /= 0) stop 3
  if (omp_pause_resource_all(omp_pause_soft) /= 0) stop 4
  free = acc_get_property(0, acc_device_nvidia, acc_property_free_memory)
  if (free <= 0 .or. acc_get_property(0, acc_device_nvidia, acc_property_memory) < free) stop 5
  !$acc data create(a)
  if (free - acc_get_property(0, acc_device_nvidia, acc_property_free_memory) /= 4000) stop 6
  !$acc end data
  call acc_get_property_string(1, acc_device_nvidia, acc_property_name, name)
  if (name /= 'mapsan virtual device') stop 7
  !$acc serial copyout(is_on_device)
  is_on_device = acc_on_device(acc_device_nvidia)
  !$acc end serial
  if (.not. is_on_device) stop 8
#if __GNUC__ >= 15
  if (omp_get_device_from_uid(omp_get_uid_from_device(1)) /= 1) stop 9
  if (omp_get_uid_from_device(0) == omp_get_uid_from_device(1)) stop 10
#endif
  !$omp target
  !$omp end target
end program
