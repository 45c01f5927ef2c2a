#pragma once

#include "observe/traps.h"

namespace mapsan::pages {

// Called once, before any page is closed. From then on an instruction that meets a closed page is judged, and
// carried out where the bytes are.
void catch_faults(Translator& translator, ClaimSignal claim);

// A library has been unloaded. May be called at any time.
void forget_code();

// These two are for the handler of a watchpoint's signal, which comes after an instruction.
void leave_copy_after_instruction(ucontext_t& context);
// The instruction at `load` has taken some bytes that a later one stores, and their states are to go along.
void follow_copy(std::uintptr_t load, AnyRange source, ucontext_t& context);

}  // namespace mapsan::pages
