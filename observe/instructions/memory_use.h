#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "observe/instructions/instruction.h"

// What an x86-64 instruction does with memory. All of it is safe in a signal handler but the last.
namespace mapsan {

// In the processor's flags, and in the error code of a fault.
constexpr greg_t kTrapFlag = 0x100;
constexpr greg_t kWriteFault = 2;

struct MemoryUse {
  std::uintptr_t address = 0;
  std::size_t size = 0;
  bool reads = false;
  bool writes = false;
};

// Of a 64-bit general register, or 0 for none.
std::optional<std::uintptr_t> value_of(ZydisRegister name, const ucontext_t& context);

// Nothing unless it has one memory operand, all of which it accesses.
std::optional<MemoryUse> memory_use(const Instruction& instruction, const ucontext_t& context);

enum class Fate : std::uint8_t {
  computed_with,
  // Combined by masks or selection, as in a store to a bit-field.
  masked,
  // A vector is taken apart, so some of its lanes, of 8 or of 4 bytes, may be of no use.
  shuffled,
  shuffled_words,
  copied,
};

// 0 unless the vector is taken apart.
constexpr std::size_t lane_size(Fate fate) {
  if (fate == Fate::shuffled) return sizeof(double);
  return fate == Fate::shuffled_words ? sizeof(float) : 0;
}

// What becomes of the value that the instruction at `pc` reads, within the next few instructions.
Fate fate_of_read(std::uintptr_t pc);

// Whether the instruction that ends at `pc` has read the value that was in memory. `changed` says
// that the value is another now, which for a plain load means that it was already.
bool previous_reads(std::uintptr_t pc, bool changed);

}  // namespace mapsan
