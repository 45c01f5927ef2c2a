#pragma once

#include <ucontext.h>

#include <cstdint>
#include <optional>

#include "observe/instructions/instruction.h"
#include "observe/instructions/trapped.h"

// What an x86-64 instruction does with memory. All of it is safe in a signal handler.
namespace mapsan {

// Where a signal's context has a 64-bit general register.
int index_in_context(ZydisRegister name);

// Of the instruction at `pc`, all that can be said without the values of the registers.
Trapped use_of_memory(std::uintptr_t pc);

// Of a plain instruction at `pc`, with the registers of the context.
std::uintptr_t address_of_operand(std::uintptr_t pc, const ucontext_t& context);

// The store that follows the load at `pc` without a branch, and stores all of its value unchanged. 0 if the first
// use of the value is any other.
std::uintptr_t store_of_load(std::uintptr_t pc);

// The instruction that ends at `pc`, or 0 if it is not found.
std::uintptr_t instruction_before(std::uintptr_t pc);

}  // namespace mapsan
