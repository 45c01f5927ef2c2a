#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "engine/construct_run.h"
#include "observe/rebuilt/reporter.h"
#include "plugins/kernel_code.h"
#include "shadow/api_call.h"
#include "shadow/buffer.h"
#include "shadow/crash.h"
#include "shadow/shadow.h"
#include "shadow/tasks.h"

// Everything that mapsan learns of a program is one of these. None is particular to a runtime or to
// a language of directives. An event comes on the thread that caused it, and the engine answers through
// its references.
namespace mapsan {
namespace event {

// A construct. The two events of its kernel are missing if no plugin can see the kernel run.

// Before the call is forwarded.
struct ConstructBegins {
  ConstructRun& run;
};
// After the copies to the device. `code` is null unless the kernel runs in this process.
struct KernelStarts {
  ConstructRun& run;
  const void* code;
  // Known only on the virtual device. Valid until the kernel has ended.
  UsedVariables variables;
};
// Before the copies back.
struct KernelEnds {
  ConstructRun& run;
};
// `bases` are the call's base addresses as the runtime has left them.
struct ConstructEnds {
  ConstructRun& run;
  std::span<void* const> bases;
};

// A routine such as omp_target_memcpy.

// `table_changes` is passed on to the second event, which can then tell whether the tables have changed.
struct RoutineBegins {
  const ApiCall& call;
  std::uint64_t& table_changes;
};
struct RoutineEnds {
  const ApiCall& call;
  std::uint64_t table_changes;
  std::chrono::nanoseconds taken{};
};
// Without a device the routine answers as for the host, and the program may act on that answer.
struct RoutineAnswersForHost {
  const ApiCall& call;
};

// Storage, tasks and threads.

// With `stays_in_place`, the storage is given up but a new block has taken over its contents there.
struct StorageReleased {
  StorageRelease& release;
  bool stays_in_place = false;
};
struct NowaitCreated {
  Task& parent;
  // The construct's own.
  Task& task;
  const Site* site;
  // The stack pointer of the function that creates the task.
  HostAddress caller_stack;
  // False if the task may have to wait until its creator waits.
  bool runs_by_itself = false;
  // Why mapsan cannot know what waits for it, if that is so.
  std::string_view unknown_order;
  // Null if its items are known only when it runs.
  const Construct* construct = nullptr;
  // Set by the engine if the task had best run at once, as OpenMP allows.
  bool* is_examined = nullptr;
};
// For such a task, once the runtime has it. At level access its creator waits here until it has run.
struct NowaitSubmitted {
  OperationId operation;
  const Site* site;
};
// The next three are left out where they would change nothing. See shadow/tasks.h.
struct TaskWaited {
  Task& task;
  WaitPoint& point;
  // It has not started yet, and has waited for a dependence.
  bool before_start = false;
  // Other threads may be running the program's code.
  bool has_company = false;
};
struct WaitPointsReached {
  Task& task;
  std::span<WaitPoint* const> points;
};
// Before it reaches the points that wait for it.
struct TaskEnds {
  Task& task;
  // The stack pointer of the function that has called the task's body.
  HostAddress stack_top;
};
// The program has ordered tasks in a way that mapsan cannot follow. `how` is for the summary.
struct OrderUnseen {
  std::string_view how;
};
// From the routines that it imports.
struct ThreadHabitsKnown {
  ThreadHabits habits;
};
// The program has begun to exit, and its destructors have yet to run.
struct ExitBegins {};
// No code of the program is left that could wait for a construct. `task` is that of the calling thread.
struct WaitsAreOver {
  const Task& task;
  bool has_company = false;
};
struct ThreadExits {};
// From now on, heap blocks and pages from mmap may be given back with no StorageReleased.
struct ReleasesUnseen {};

// Buffers of MPI, and of input and output.

// Before a call that sends it or writes it to a file, or after one that has received it.
struct BufferPassed {
  const Buffer& buffer;
  // Of the task that makes the call.
  SharedPast past;
};
// Other processes may have stored anywhere in this memory, and the call at `pc` has synchronised with them.
struct OthersMayHaveStored {
  std::span<const HostRange> memory;
  // A string literal.
  std::string_view routine;
  std::uintptr_t pc;
};

// Devices.

// The program has code for a device, so that levels data and access can start.
struct DevicesAvailable {
  bool has_cpu_device = false;
};
// `during` is the construct that the runtime was carrying out; null if the program made the call.
struct DriverCalled {
  const DriverEvent& call;
  ConstructRun* during;
};
// Signal handlers have queued accesses. Most other events take those along too.
struct AccessesTrapped {};
// The program is about to make it, or a watchpoint has just seen it.
struct AccessSeen {
  const Access& access;
  rebuilt::Answer& answer;
};
// One that has run on the host and has stored to mapped arrays.
struct ConcurrentLoopEnds {};
// From now on kernels run unseen, so that the two sides of a mapping cannot be told apart.
struct KernelsRunUnseen {};

// The runtime and the process.

struct GlobalRegistered {
  Global global;
};
struct LibraryUnloaded {
  const void* library;
};
struct UnifiedMemoryRequired {};
// The runtime may have mappings of this storage of which mapsan has not heard.
struct MappingsUnseen {
  HostRange storage{HostAddress(), PTRDIFF_MAX};
};
// The declare-target variables cannot be listed.
struct GlobalsUnseen {};
// The last library is about to be unregistered, and device memory with it.
struct RuntimeStopping {};
// The runtime has dropped its tables. It may be started again.
struct RuntimeStopped {};
// In the child.
struct Forked {};
// In a copy of the process, which ends afterwards. `is_in_kernel` is false if the thread does not show that.
struct ProgramDies {
  const Crash& crash;
  // Set if the system has not told the address, as it does not for one that cannot exist.
  const mcontext_t* registers = nullptr;
  bool is_in_kernel = false;
};
// libgomp ends the program in the middle of a construct that it cannot carry out.
struct ProgramEnds {
  bool inside_construct = false;
};

}  // namespace event

using Event = std::variant<
    event::ConstructBegins, event::KernelStarts, event::KernelEnds, event::ConstructEnds,
    event::RoutineBegins, event::RoutineEnds, event::RoutineAnswersForHost, event::StorageReleased,
    event::ProgramDies, event::NowaitCreated, event::NowaitSubmitted, event::TaskWaited,
    event::WaitPointsReached, event::TaskEnds, event::OrderUnseen, event::ThreadHabitsKnown,
    event::ExitBegins, event::WaitsAreOver, event::ThreadExits, event::ReleasesUnseen,
    event::BufferPassed, event::OthersMayHaveStored, event::DevicesAvailable, event::DriverCalled,
    event::AccessesTrapped, event::AccessSeen, event::ConcurrentLoopEnds, event::KernelsRunUnseen,
    event::GlobalRegistered, event::LibraryUnloaded, event::UnifiedMemoryRequired,
    event::MappingsUnseen, event::GlobalsUnseen, event::RuntimeStopping, event::RuntimeStopped,
    event::Forked, event::ProgramEnds>;

}  // namespace mapsan
