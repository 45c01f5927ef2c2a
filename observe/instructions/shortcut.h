#pragma once

#include "observe/instructions/assembler.h"
#include "observe/instructions/trapped.h"

namespace mapsan {

// The ends of the branches that a shortcut takes, to the instruction itself and to the call of the gate.
struct ShortcutExits {
  std::array<std::uint8_t*, 2> to_access{};
  std::array<std::uint8_t*, 6> to_gate{};
};

// Adds the tests that let a harmless access to device memory do without the gate, for the instruction at `pc`. They
// leave the address of its bytes in `spare`, which `operand` must not use. `shortcut` lies near the code. Nothing
// is added for an instruction that cannot have them.
ShortcutExits add_shortcut(Assembler& out, const Shortcut& shortcut, const Trapped& trapped,
                           const Assembler::Operand& operand, ZydisRegister spare,
                           std::uintptr_t pc);

}  // namespace mapsan
