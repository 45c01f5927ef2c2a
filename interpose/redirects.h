#pragma once

#include <atomic>
#include <string_view>

#include "process/modules.h"

// The hooks on libraries that a program may lack: MPI, the streams of Fortran and C++, and OpenMP's tasks. An exported hook would look like the library itself, so the calls of each module are redirected instead.
namespace mapsan {

// The stack that a thread gets at least while pages are closed. A finding is worded on it too.
constexpr std::size_t kRoomForHandler = std::size_t{512} << 10;

struct Redirect {
  // Null if the name has no hook.
  void* hook = nullptr;
  // Where the hook finds the function that it hides.
  std::atomic<void*>* real = nullptr;
  // Whether the hook understands the library that `importer` gets this function from.
  bool (*understands)(const LoadedModule& importer, void* function) = nullptr;
};

Redirect mpi_redirect(std::string_view name);
Redirect stream_redirect(std::string_view name);
// These hooks are on the C library, but are needed only where pages are closed.
Redirect memory_redirect(std::string_view name);
Redirect signal_room_redirect(std::string_view name);
Redirect system_call_redirect(std::string_view name);

// These are on the OpenMP runtimes, of which a process may have several copies.
Redirect libomp_redirect(std::string_view name);
Redirect libgomp_redirect(std::string_view name);
// These are needed only on the virtual device.
Redirect waiting_redirect(std::string_view name);

// Whether the threads that the module starts may use declare-target variables.
bool has_host_threads(const LoadedModule& module);

// The definition that the loader gives to `importer`, or null.
void* definition_for(const LoadedModule& importer, const char* name);

// Before each construct: hooks the modules that have been loaded since the last one.
void follow_transfers();
// The same for their tasks and waits.
void follow_tasks();
// The same for the other routines in which their threads wait.
void follow_waits();

}  // namespace mapsan
