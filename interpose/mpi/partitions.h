#pragma once

#include "interpose/mpi/call.h"

// Partitioned communication. A partition is sent when the program says that it is ready, and is received
// when the program learns that it has arrived. Thread-safe; to be used inside a HookScope.
namespace mapsan::mpi::partitions {

// After MPI_Psend_init or MPI_Precv_init. Returns the memory that MPI needs from MPI_Start on, or nothing for a
// request that transfers nothing.
std::optional<CallBuffers> define(Handle request, const Call& call);

// The rest does nothing for other requests.
void undefine(Handle request);
void start(Handle request);
// Before MPI_Pready, MPI_Pready_range or MPI_Pready_list.
void send(const Call& call);
// After MPI_Parrived has said yes.
void receive_one(const Call& call);
// After the call that has found the request complete.
void complete(Handle request, const Call& call);

}  // namespace mapsan::mpi::partitions
