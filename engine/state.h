#pragma once

#include "checks/map/checks.h"
#include "engine/audit.h"
#include "engine/contents.h"
#include "engine/copies.h"
#include "engine/devices.h"
#include "engine/drivers.h"
#include "engine/engine.h"
#include "engine/exact/exact_check.h"
#include "engine/kernels.h"
#include "engine/lifetimes.h"
#include "engine/mapped_pages.h"
#include "engine/races.h"
#include "engine/tallies.h"
#include "engine/tasks.h"
#include "process/facts.h"
#include "process/owners.h"

namespace mapsan {

// What the engine keeps from one event to the next. It is guarded by the lock of the model, which a Dispatch
// holds, except where a member's own header says that no lock is needed.
struct EngineState : EngineParts {
  explicit EngineState(const EngineParts& parts)
      : EngineParts(parts),
        model(runtime.environment()),
        process(symbols),
        owners(symbols),
        kernels(symbols, sink),
        lifetimes(model, process.stacks),
        tallies(parts) {}

  // All handlers share these.
  Model model;
  ProcessFacts process;
  Owners owners;
  RunningKernels kernels;
  Devices devices;
  MappedPages mapped_pages;

  // Each family of handlers has one of these, and other families use only its named operations.
  AuditState audit;
  ContentsState contents;
  CopiesState copies;
  DriverState drivers;
  ExactCheck exact;
  // What a forked child has from its parent. Only process_life.cpp changes it.
  Inherited inherited;
  // The plugin that reads kernels' code. It is loaded before the first kernel's arguments are checked.
  Plugin* code_reader = nullptr;
  // Whether a kernel has atomic operations or critical sections. Nothing if its code cannot be read.
  boost::unordered_flat_map<const Site*, std::optional<bool>> kernel_has_atomics;
  boost::unordered_flat_map<const Site*, bool> kernel_checks_all_reads;
  Lifetimes lifetimes;
  RaceState races;
  Tallies tallies;
  TaskState tasks;
};

}  // namespace mapsan
