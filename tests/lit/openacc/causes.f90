! Mistakes whose causes only Fortran has. A second argument puts the mistake in.
! GCC 11 crashes on a component of a polymorphic object in a clause.
! REQUIRES: virtual, gcc-since12
! RUN: mkdir -p %t.d && gfortran -w -O2 -fno-inline $(mapsan flags --openacc gfortran) -J %t.d %s -o %t
! RUN: %quiet undefined too_early temporary left_out unattached member second_copyin library declared nested \
! RUN:   in_flight unallocated same_name shared filled_later outer_create copied reallocated early_component
! RUN: %exact undefined | %check=UNDEFINED
! RUN: %exact too_early | %check=EARLY
! RUN: %exact temporary | %check=TEMPORARY
! RUN: %exact left_out | %check=LEFT
! RUN: %exact unattached | FileCheck %s --check-prefix=UNATTACHED
! RUN: %exact member | %check=MEMBER
! RUN: %exact second_copyin | %check=SECOND
! RUN: %exact library | %check=LIBRARY
! RUN: %exact declared | %check=DECLARED
! RUN: %exact nested | %check=NESTED
! RUN: %exact same_name | %check=SAME
! RUN: %exact shared | %check=SHARED
! RUN: %exact filled_later | %check=LATER
! RUN: %exact outer_create | %check=OUTER
! RUN: %exact copied | %check=COPIED
! RUN: %exact reallocated | %check=REALLOCATED
! RUN: %exact early_component | %check=COMPONENT
! RUN: %exact one_line | %check=LINE
! RUN: %fortran -fopenacc -g -O2 -fno-inline -J %t.d %s -o %t
! RUN: %on_device undefined too_early temporary library declared
! RUN: %exact temporary | %check=TEMPORARY
! RUN: %if decoder %{ %exact nested | %check=NESTED %}
! RUN: %if decoder %{ %exact frame | %check=FRAME %}
module other
  integer, private :: level
  !$acc declare create(level)
contains
  subroutine set_other
    level = 1
    !$acc update device(level)
  end subroutine
end module

module mistakes
  implicit none
  type spectrum
    integer, allocatable :: band(:)
  end type
  type, extends(spectrum) :: layers
    real(8) :: scale = 1
    real(8), pointer :: depth(:) => null()
  end type
  type column
    type(layers), allocatable :: parts(:)
  end type
  logical :: faulty
  real(8), allocatable, target :: pool(:)
  real(8), pointer :: halo(:) => null()
  real(8), allocatable :: table(:)
  integer :: level
  !$acc declare create(table, level)
contains
  subroutine litter
    integer(8), volatile :: junk(64)
    junk = 1000000
  end subroutine

  subroutine undefined
    real(8), pointer, volatile :: v(:)
    if (.not. faulty) v => pool
    !$acc enter data create(v)
    ! UNDEFINED: :[[@LINE-1]]:{{.*}} error: the pointer v is undefined here, {{.*}} [section-out-of-bounds]
    ! UNDEFINED: fix: move this directive after the statement in which v is associated or allocated
    v => pool
    !$acc exit data delete(v)
  end subroutine

  subroutine fill(n, buffer)
    integer :: n, i
    real(8) :: buffer(n)
    !$acc parallel loop default(present)
    ! EARLY: :[[@LINE-1]]:{{.*}} error: {{buffer|halo}} is not present {{.*}} [not-present]
    do i = 1, n
      buffer(i) = 1
    end do
  end subroutine

  subroutine too_early
    if (.not. faulty) allocate(halo(100))
    !$acc enter data create(halo)
    ! EARLY: :[[@LINE-1]]:{{.*}} note: this mapped nothing, since it was not yet associated or allocated
    ! EARLY: fix: move that directive after
    if (faulty) allocate(halo(100))
    call fill(100, halo)
    !$acc exit data delete(halo)
  end subroutine

  subroutine inner(a)
    real(8), contiguous :: a(:)
    integer :: i
    !$acc parallel loop default(present)
    ! TEMPORARY: :[[@LINE-1]]:{{.*}} error: {{.*}} it is a temporary copy that the compiler has made {{.*}} [not-present]
    do i = 1, size(a)
      a(i) = 1
    end do
  end subroutine

  subroutine temporary
    !$acc data copy(pool)
    if (faulty) call inner(pool(::2))
    ! TEMPORARY: :[[@LINE-1]]:{{.*}} note: the compiler has made the temporary for this call
    ! TEMPORARY: fix: if the array in that call is contiguous, the copy is the compiler's fault
    call inner(pool)
    !$acc end data
  end subroutine

  subroutine left_out(sky)
    class(layers) :: sky
    integer :: i
    !$acc enter data copyin(sky%band) if(.not. faulty)
    !$acc parallel loop copy(sky%depth)
    do i = 1, 100
      sky%depth(i) = 2 * sky%band(i)
      ! LEFT: :[[@LINE-1]]:{{.*}} error: the kernel reads host memory {{.*}} [unmapped-pointer]
      ! LEFT: note: sky%band reaches device 0 as a host address
      ! LEFT: fix: add copyin(sky%band) after sky is mapped
    end do
    !$acc exit data delete(sky%band)
  end subroutine

  subroutine unattached
    type(layers), allocatable, save :: q(:)
    allocate(q(2))
    !$acc enter data create(q) copyin(pool)
    q(2)%depth => pool
    !$acc enter data attach(q(2)%depth) if(.not. faulty)
    !$acc serial default(present)
    q(2)%depth(1) = 7
    ! UNATTACHED: :[[@LINE-1]]:{{.*}} error: the kernel computes with the descriptor of q(2)%depth, {{.*}} [uninitialized-read]
    ! UNATTACHED: fix: put enter data attach(q(2)%depth) after it is allocated or associated; do that for each element
    !$acc end serial
    !$acc exit data detach(q(2)%depth)
    !$acc exit data delete(q) copyout(pool)
  end subroutine

  subroutine member(sky)
    type(layers) :: sky
    !$acc data copyin(sky) copy(pool)
    sky%scale = 2
    !$acc update device(sky%scale) if(.not. faulty)
    !$acc serial
    pool(1) = 3 * sky%scale
    ! MEMBER: :[[@LINE-1]]:{{.*}} warning: the kernel reads sky%scale, {{.*}} [stale-device-read]
    ! MEMBER: fix: put update device(sky%scale) after the host sets it
    !$acc end serial
    !$acc end data
  end subroutine

  subroutine second_copyin
    real(8) :: total
    !$acc enter data copyin(pool)
    pool = 2
    !$acc enter data copyin(pool) if(faulty)
    !$acc update device(pool) if(.not. faulty)
    !$acc serial copyout(total)
    total = 2 * pool(5)
    ! SECOND: :[[@LINE-1]]:{{.*}} error: the kernel reads pool(5), {{.*}} [stale-device-read]
    ! SECOND: fix: {{.*}} copyin copies only what is absent, so write the update in place of that directive
    !$acc end serial
    !$acc exit data delete(pool) finalize
  end subroutine

  subroutine zero(n, a)
    integer :: n, i
    real(8) :: a(n)
    !$acc parallel loop copyout(a)
    do i = 1, n
      a(i) = 0
    end do
  end subroutine

  subroutine library
    !$acc data create(pool)
    call zero(100, pool)
    if (faulty) print *, 2 * pool(3)
    ! LIBRARY: :[[@LINE-1]]:{{.*}} error: the host reads pool(3), {{.*}} [stale-host-read]
    !$acc end data
  end subroutine

  subroutine declared
    real(8) :: total
    allocate(table(100), source=1d0)
    !$acc update device(table(:)) if(.not. faulty)
    !$acc enter data copyin(table) if(faulty)
    !$acc serial copyout(total)
    total = 2 * table(4)
    ! DECLARED: :[[@LINE-1]]:{{.*}} error: the kernel computes with table(4), {{.*}} [uninitialized-read]
    ! DECLARED: note: table is on the device by a declare directive
    ! DECLARED: note: this copied nothing, since it was already present
    ! DECLARED: fix: put update device(table) before the kernel
    !$acc end serial
    deallocate(table)
  end subroutine

  subroutine nested
    type(column), allocatable, save :: q(:)
    real(8) :: total
    integer :: i
    allocate(q(2))
    !$acc enter data copyin(q)
    do i = 1, 2
      allocate(q(i)%parts(3))
      allocate(q(i)%parts(3)%depth(1000), source=1d0)
      !$acc enter data copyin(q(i)%parts)
      !$acc enter data create(q(i)%parts(3)%depth)
      !$acc update device(q(i)%parts(3)%depth) if(.not. faulty)
    end do
    !$acc serial default(present) copyout(total)
    total = 2 * q(2)%parts(3)%depth(600)
    ! NESTED: :[[@LINE-1]]:{{.*}} error: the kernel computes with q(2)%parts(3)%depth(600), {{.*}} [uninitialized-read]
    !$acc end serial
  end subroutine

  subroutine same_name
    use other
    integer :: total
    call set_other
    level = 2
    !$acc update device(level) if(.not. faulty)
    !$acc serial copyout(total)
    total = 2 * level
    ! SAME: :{{.*}} warning: the kernel reads level, {{.*}} [stale-device-read]
    !$acc end serial
    if (total /= 4) stop 1
  end subroutine

  subroutine show(values)
    real(8) :: values(100)
    print *, 2 * values(1)
    ! SHARED: :[[@LINE-1]]:{{.*}} warning: the host reads pool(1), {{.*}} [stale-host-read]
    ! SHARED: fix: put update self({{.*}}) if_present before the read
  end subroutine

  subroutine shared
    !$acc data copyin(pool)
    !$acc serial
    pool(1) = 0.1d0
    !$acc end serial
    !$acc update self(pool) if(.not. faulty)
    call show(pool)
    !$acc end data
  end subroutine

  subroutine filled_later
    real(8) :: total
    !$acc data create(pool)
    pool(2:) = 3
    !$acc update device(pool) if(.not. faulty)
    !$acc serial copyout(total)
    total = 2 * pool(1)
    ! LATER: :[[@LINE-1]]:{{.*}} error: {{.*}} [uninitialized-read]
    ! LATER: fix: put update device(pool) after the host has filled it
    !$acc end serial
    !$acc end data
  end subroutine

  subroutine outer_create
    real(8) :: total
    !$acc data create(pool) if(faulty)
    !$acc serial copyin(pool) copyout(total)
    total = 2 * pool(1)
    ! OUTER: :[[@LINE-1]]:{{.*}} error: {{.*}} [uninitialized-read]
    ! OUTER: fix: use copyin in place of create
    !$acc end serial
    !$acc end data
  end subroutine

  subroutine copied(a)
    real(8) :: a(100), work(100)
    interface
      subroutine acc_memcpy_from_device(host, device, bytes) bind(C)
        real(8) :: host(*), device(*)
        integer(8), value :: bytes
      end subroutine
    end interface
    !$acc data copyin(a)
    !$acc host_data use_device(a) if(.not. faulty)
    call acc_memcpy_from_device(work, a, 800_8)
    ! COPIED: :[[@LINE-1]]:{{.*}} error: {{.*}} is the host's address of a [address-mixup]
    ! COPIED: fix: {{.*}} inside host_data use_device
    !$acc end host_data
    !$acc end data
  end subroutine

  subroutine reallocated(sky)
    type(layers) :: sky
    integer :: total
    !$acc enter data copyin(sky)
    !$acc enter data copyin(sky%band)
    !$acc exit data delete(sky%band)
    deallocate(sky%band)
    allocate(sky%band(3000), source=1)
    !$acc enter data copyin(sky%band) if(.not. faulty)
    !$acc serial present(sky) copyout(total)
    total = 2 * sky%band(9)
    ! REALLOCATED: :[[@LINE-1]]:{{.*}} error: the kernel reads host memory {{.*}} [unmapped-pointer]
    ! REALLOCATED: fix: add copyin(sky%band) after sky is mapped
    !$acc end serial
  end subroutine

  subroutine early_component(sky)
    type(layers) :: sky
    nullify(sky%depth)
    !$acc enter data copyin(sky)
    if (.not. faulty) sky%depth => pool
    !$acc enter data copyin(sky%depth)
    if (faulty) sky%depth => pool
    !$acc serial present(sky)
    sky%depth(1) = 2
    ! COMPONENT: :[[@LINE-1]]:{{.*}} error: {{.*}} [unmapped-pointer]
    ! COMPONENT: :[[@LINE-5]]:{{.*}} note: this mapped nothing
    !$acc end serial
  end subroutine

  subroutine one_line
    real(8), allocatable :: own(:)
    allocate(own(100)); call fill(100, own)
    ! LINE: error: {{buffer|own}} is not present on device 0, as present or default(present) requires [not-present]
  end subroutine

  subroutine set(a, x)
    !$acc routine seq
    real(8) :: a, x
    a = x
  end subroutine

  ! A firstprivate value is taken at the launch.
  subroutine in_flight(n, a, unused)
    integer :: n, i
    real(8) :: a(n), x
    real(8), optional :: unused(:)
    x = n
    if (present(unused)) x = size(unused)
    !$acc parallel loop present(a) firstprivate(x) async(1)
    do i = 1, n
      call set(a(i), x)
    end do
  end subroutine

  subroutine frame
    real(8) :: a(8)
    !$acc data create(a)
    !$acc serial
    ! FRAME: :[[@LINE-1]]:{{.*}} error: {{.*}} [map-extension]
    ! FRAME: fix: if this procedure has contained procedures, this is the compiler's fault
    a = 1
    !$acc end serial
    call show
    call show
    !$acc end data
  contains
    subroutine show
      !$acc update self(a)
      print *, a
    end subroutine
  end subroutine
end module

program causes
  use mistakes
  implicit none
  character(16) :: scenario
  type(layers) :: sky
  real(8), allocatable :: gone(:)
  call get_command_argument(1, scenario)
  faulty = command_argument_count() > 1
  allocate(pool(100), sky%depth(100), source=1d0)
  allocate(sky%band(100), source=1)
  select case (scenario)
  case ('undefined')
    call litter
    call undefined
  case ('too_early'); call too_early
  case ('temporary'); call temporary
  case ('left_out'); call left_out(sky)
  case ('unattached'); call unattached
  case ('member'); call member(sky)
  case ('second_copyin'); call second_copyin
  case ('library'); call library
  case ('declared'); call declared
  case ('nested'); call nested
  case ('same_name'); call same_name
  case ('shared'); call shared
  case ('filled_later'); call filled_later
  case ('outer_create'); call outer_create
  case ('copied'); call copied(pool)
  case ('reallocated'); call reallocated(sky)
  case ('early_component'); call early_component(sky)
  case ('one_line'); call one_line
  case ('frame'); call frame
  case ('in_flight', 'unallocated')
    if (scenario == 'unallocated') allocate(gone(2_8**20))
    if (allocated(gone)) deallocate(gone)
    !$acc data copy(pool)
    call in_flight(100, pool, gone)
    !$acc wait
    !$acc end data
  case default; stop 1
  end select
end program
