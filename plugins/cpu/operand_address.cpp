#include "plugins/cpu/operand_address.h"

#include "observe/instructions/instruction.h"

namespace mapsan::cpu {

std::optional<std::uintptr_t> operand_address(const mcontext_t& registers) {
  // In the order of Zydis.
  constexpr std::array kPlaces = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                  REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                  REG_R12, REG_R13, REG_R14, REG_R15};
  ZydisRegisterContext values{};
  for (std::size_t index = 0; index < kPlaces.size(); ++index)
    values.values[ZYDIS_REGISTER_RAX + index] = registers.gregs[kPlaces.at(index)];
  const auto pc = static_cast<std::uintptr_t>(registers.gregs[REG_RIP]);
  const std::optional<Instruction> instruction = decode(pc);
  if (!instruction) return {};
  for (const ZydisDecodedOperand& operand : instruction->operands()) {
    ZyanU64 address = 0;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_MEM &&
        operand.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT &&
        ZYAN_SUCCESS(
            ZydisCalcAbsoluteAddressEx(&instruction->decoded, &operand, pc, &values, &address)))
      return address;
  }
  return {};
}

}  // namespace mapsan::cpu
