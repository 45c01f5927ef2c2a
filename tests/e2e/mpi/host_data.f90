! Buffers that are on the device go to MPI. With an argument, one of them goes with its host address.
program host_data
  use mpi
  implicit none
  real(8) :: sent(100), received(100), total
  character(16) :: forgotten
  integer :: i, status
  call get_command_argument(1, forgotten)
  call MPI_Init(status)
  sent = 0
  received = 0
  !$acc data copyin(sent, received)
  !$acc parallel loop
  do i = 1, 100
    sent(i) = 0.1d0
  end do
  !$acc host_data use_device(sent) if(forgotten /= 'sent')
  !$acc host_data use_device(received) if(forgotten /= 'received')
  call MPI_Sendrecv(sent, 100, MPI_REAL8, 0, 0, received, 100, MPI_REAL8, 0, 0, MPI_COMM_SELF, &
                    MPI_STATUS_IGNORE, status)
  !$acc end host_data
  !$acc end host_data
  !$acc serial copyout(total)
  total = 2 * received(7)
  !$acc end serial
  !$acc end data
  call MPI_Finalize(status)
end program
