! As partitions.c, in Fortran. Each column is a partition. Open MPI 5 declares MPI_Psend_init wrongly in
! mpi_f08, so this uses the header.
program partitions
  implicit none
  include 'mpif.h'
  integer, parameter :: n = 2048
  integer(MPI_COUNT_KIND), parameter :: length = n
  integer, allocatable, asynchronous :: sent(:, :), got(:, :)
  integer :: rank, first, requests(2), ierr
  logical :: fetches, arrived
  fetches = command_argument_count() == 0
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  allocate(sent(n, 0:3), got(n, 0:3))
  sent = 0
  got = 0
  call MPI_Psend_init(sent, 4, length, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1), ierr)
  call MPI_Precv_init(got, 4, length, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(2), ierr)
  !$omp target data map(to: sent, got)
  !$omp target
  sent = 7
  got = -1
  !$omp end target
  call MPI_Startall(2, requests, ierr)
  !$omp target update from(sent(:, 0)) if (fetches)
  call MPI_Pready(0, requests(1), ierr) ! STALE MPI_Pready
  !$omp target update from(sent(:, 1:2)) if (fetches)
  call MPI_Pready_range(1, 2, requests(1), ierr) ! STALE MPI_Pready_range
  !$omp target update from(sent(:, 3)) if (fetches)
  call MPI_Pready_list(1, [3], requests(1), ierr) ! STALE MPI_Pready_list
  arrived = .false.
  do while (.not. arrived)
    call MPI_Parrived(requests(2), 0, arrived, ierr)
  end do
  first = got(1, 0)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
  print '(a)', merge('right', 'wrong', first == 7 .and. got(n, 3) == 7)
  !$omp end target data
  call MPI_Request_free(requests(1), ierr)
  call MPI_Request_free(requests(2), ierr)
  call MPI_Finalize(ierr)
end program
