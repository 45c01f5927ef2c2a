#pragma once

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace mapsan {

struct Instruction {
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;

  [[nodiscard]] std::span<const ZydisDecodedOperand> operands() const {
    return std::span(all_operands).first(decoded.operand_count);
  }
};

// The x86-64 instruction at `pc` in this process. Safe in a signal handler.
inline std::optional<Instruction> decode(std::uintptr_t pc) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  Instruction instruction;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, reinterpret_cast<const void*>(pc),
                                           ZYDIS_MAX_INSTRUCTION_LENGTH, &instruction.decoded,
                                           instruction.all_operands.data()))) {
    return {};
  }
  return instruction;
}

inline bool reads(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
}
inline bool writes(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

// Whether its mnemonic has any of these in it.
inline bool named(const Instruction& instruction, std::initializer_list<std::string_view> parts) {
  const std::string_view name = ZydisMnemonicGetString(instruction.decoded.mnemonic);
  return std::ranges::any_of(parts,
                             [&](auto part) { return name.find(part) != std::string_view::npos; });
}

inline bool gathers(const Instruction& instruction) { return named(instruction, {"gather"}); }

// RAX for AL and ZMM0 for XMM0; none for flags and other special registers.
inline ZydisRegister widest(ZydisRegister name) {
  const ZydisRegisterClass kind = ZydisRegisterGetClass(name);
  const bool general = kind >= ZYDIS_REGCLASS_GPR8 && kind <= ZYDIS_REGCLASS_GPR64;
  const bool vector = kind >= ZYDIS_REGCLASS_XMM && kind <= ZYDIS_REGCLASS_ZMM;
  return general || vector ? ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name)
                           : ZYDIS_REGISTER_NONE;
}

}  // namespace mapsan
