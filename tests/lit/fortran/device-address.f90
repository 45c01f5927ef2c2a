! Flang 22 gives use_device_addr the host address of an assumed-shape dummy argument.
! UNSUPPORTED: gcc
! RUN: %fortran -g %s -o %t
! RUN: %correct also-mapped not-mapped
! RUN: %faulty copied | %check COPIED
! RUN: %faulty copied --level=access | %check COPIED
! RUN: %faulty library --level=access | %check LIBRARY
! RUN: %faulty kernel --level=access | %check KERNEL
! RUN: %faulty afterwards | %check AFTER
program device_address
  use iso_c_binding
  use omp_lib
  implicit none
  character(20) :: scenario
  real(8), allocatable, target :: field(:)
  real(8), target :: seen(4096)
  call get_command_argument(1, scenario)
  allocate(field(4096), source=1d0)
  if (scenario == 'not-mapped') call library(field)
  !$omp target data map(tofrom: field)
  !$omp target
  field(1) = 2
  !$omp end target
  select case (scenario)
  case ('copied'); call copied(field)
  case ('library'); call library(field)
  case ('kernel'); call kernel(field)
  case ('also-mapped'); call also_mapped(field)
  case ('afterwards'); call library(field); call fetch(c_loc(field))
  end select
  !$omp end target data
contains
  subroutine fetch(address)
    type(c_ptr), value :: address
    if (omp_target_memcpy(c_loc(seen), address, 64_c_size_t, 0_c_size_t, 0_c_size_t, &
                          omp_get_initial_device(), 0) /= 0) error stop
  end subroutine

  subroutine copied(u)
    real(8), target :: u(:)
    ! COPIED: device-address.f90:[[@LINE+3]]:{{.*}} warning: Flang gives use_device_addr the host address of u, an assumed-shape dummy argument [address-mixup]
    ! COPIED: fix: this is the compiler's fault; to avoid it, add map(alloc: u) to this directive
    ! COPIED: mapsan: 0 errors, 1 warning, 0 notes
    !$omp target data use_device_addr(u)
    call fetch(c_loc(u))
    !$omp end target data
  end subroutine

  ! On the CPU device the host can do what a library would do on a GPU.
  subroutine library(u)
    real(8), target :: u(:)
    ! LIBRARY: device-address.f90:[[@LINE+5]]:{{.*}} warning: Flang gives {{.*}} [address-mixup]
    ! LIBRARY: warning: the host reads field(1), {{.*}} [stale-host-read]
    ! LIBRARY: unchecked: the contents of arrays for which use_device_addr has given the host address
    ! AFTER: device-address.f90:[[@LINE+2]]:{{.*}} warning: Flang gives {{.*}} [address-mixup]
    ! AFTER: error: omp_target_memcpy: the source is said to be on device 0, {{.*}} [address-mixup]
    !$omp target data use_device_addr(u)
    u(2) = u(1) + 1
    !$omp end target data
  end subroutine

  subroutine kernel(u)
    real(8), target :: u(:)
    ! KERNEL: device-address.f90:[[@LINE+2]]:{{.*}} warning: Flang gives {{.*}} [address-mixup]
    ! KERNEL: mapsan: 0 errors, 1 warning, 0 notes
    !$omp target data use_device_addr(u)
    !$omp target has_device_addr(u)
    u(2) = u(1) + 1
    !$omp end target
    !$omp end target data
  end subroutine

  subroutine also_mapped(u)
    real(8), target :: u(:)
    !$omp target data map(alloc: u) use_device_addr(u)
    call fetch(c_loc(u))
    !$omp end target data
    if (seen(1) /= 2) error stop
  end subroutine
end program
