#pragma once

#include "engine/dispatch.h"
#include "engine/event.h"

// One handler for each kind of event. They are called with no lock held.
namespace mapsan {

// constructs.cpp
// Asks the runtime where the mappings are on the device.
void ask_runtime(Dispatch& dispatch, int device, Probes& probes);
void handle(EngineState& state, const event::ConstructBegins& event);
void handle(EngineState& state, const event::KernelStarts& event);
void handle(EngineState& state, const event::KernelEnds& event);
void handle(EngineState& state, const event::ConstructEnds& event);

// kernels.cpp
void handle(EngineState& state, const event::ProgramDies& event);

// routines.cpp
void handle(EngineState& state, const event::RoutineBegins& event);
void handle(EngineState& state, const event::RoutineEnds& event);
void handle(EngineState& state, const event::RoutineAnswersForHost& event);

// lifetimes.cpp
void handle(EngineState& state, const event::StorageReleased& event);
void handle(EngineState& state, const event::ThreadExits& event);
void handle(EngineState& state, const event::ReleasesUnseen& event);

// tasks.cpp
void handle(EngineState& state, const event::NowaitCreated& event);
void handle(EngineState& state, const event::NowaitSubmitted& event);
void handle(EngineState& state, const event::TaskWaited& event);
void handle(EngineState& state, const event::WaitPointsReached& event);
void handle(EngineState& state, const event::TaskEnds& event);
void handle(EngineState& state, const event::OrderUnseen& event);
void handle(EngineState& state, const event::ThreadHabitsKnown& event);
void handle(EngineState& state, const event::ExitBegins& event);
void handle(EngineState& state, const event::WaitsAreOver& event);

// buffers.cpp
void handle(EngineState& state, const event::BufferPassed& event);

// windows.cpp
void handle(EngineState& state, const event::OthersMayHaveStored& event);

// drivers.cpp
void handle(EngineState& state, const event::DevicesAvailable& event);
void handle(EngineState& state, const event::DriverCalled& event);
void handle(EngineState& state, const event::AccessesTrapped& event);
void handle(EngineState& state, const event::AccessSeen& event);
void handle(EngineState& state, const event::ConcurrentLoopEnds& event);
void handle(EngineState& state, const event::KernelsRunUnseen& event);

// process_life.cpp
void handle(EngineState& state, const event::GlobalRegistered& event);
void handle(EngineState& state, const event::LibraryUnloaded& event);
void handle(EngineState& state, const event::UnifiedMemoryRequired& event);
void handle(EngineState& state, const event::MappingsUnseen& event);
void handle(EngineState& state, const event::GlobalsUnseen& event);
void handle(EngineState& state, const event::RuntimeStopping& event);
void handle(EngineState& state, const event::RuntimeStopped& event);
void handle(EngineState& state, const event::Forked& event);
void handle(EngineState& state, const event::ProgramEnds& event);

}  // namespace mapsan
