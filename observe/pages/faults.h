#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>

#include "observe/access_log.h"
#include "observe/c_library.h"
#include "observe/instructions/memory_use.h"
#include "observe/pages/arena.h"

namespace mapsan::cpu {

// Handles the faults in the arena, in the signal handler.
//
// A closed page stays closed while a faulting instruction is carried out: a copy of it runs with a GS
// prefix, and GS points at the block's second mapping. Opening the page and single-stepping would
// take a second signal, and let other threads through unseen.
class Faults {
 public:
  Faults(Arena& arena, AccessLog<TrappedAccess>& log, bool exhaustive);

  bool reserve();
  bool handle(const siginfo_t& info, ucontext_t& context);

  // Does nothing outside an armed block.
  void open_pages(DeviceRange range);

  TrapBudget budget;
  std::atomic<bool> opened_for_library = false;
  // Some page was opened before its kernel ended, for want of traps.
  std::atomic<bool> sampled = false;

 private:
  struct Detour;

  void note(Block& block, TrappedAccess::Kind kind, std::uintptr_t address, bool writes,
            const ucontext_t& context);
  void classify(Block& block, const MemoryUse& use, const ucontext_t& context);
  void classify_poison(Block& block, const MemoryUse& use, const ucontext_t& context);
  void classify_stale(Block& block, const MemoryUse& use, bool in_kernel,
                      const ucontext_t& context);
  bool affords_trap(Block& block, std::size_t page);
  std::uintptr_t detour(std::uintptr_t pc, std::size_t length);

  Arena& arena_;
  AccessLog<TrappedAccess>& log_;
  const CLibrary c_library_;
  Detour* detours_ = nullptr;
};

}  // namespace mapsan::cpu
