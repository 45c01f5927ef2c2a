#include "observe/instructions/shortcut.h"

#include <bit>

#include "process/own_memory.h"

namespace mapsan {
namespace {

using A = Assembler;

constexpr std::uint8_t kIfNotBelow = 0x83;
constexpr std::uint8_t kIfNotZero = 0x85;
constexpr std::uint8_t kIfAbove = 0x87;
constexpr std::uint8_t kIfNotNegative = 0x89;

// Whether the code from `pc` on sets the flags anew before it looks at them.
bool flags_are_unused(std::uintptr_t pc) {
  constexpr int kLongestSearch = 128;
  for (int step = 0; step < kLongestSearch; ++step) {
    const std::optional<Instruction> instruction = decode(pc);
    if (!instruction) return false;
    const ZydisDecodedInstruction& decoded = instruction->decoded;
    if (decoded.cpu_flags && decoded.cpu_flags->tested != 0) return false;
    constexpr std::array kSetAll = {
        ZYDIS_MNEMONIC_ADD,      ZYDIS_MNEMONIC_SUB,     ZYDIS_MNEMONIC_CMP,
        ZYDIS_MNEMONIC_TEST,     ZYDIS_MNEMONIC_AND,     ZYDIS_MNEMONIC_OR,
        ZYDIS_MNEMONIC_XOR,      ZYDIS_MNEMONIC_IMUL,    ZYDIS_MNEMONIC_COMISD,
        ZYDIS_MNEMONIC_COMISS,   ZYDIS_MNEMONIC_UCOMISD, ZYDIS_MNEMONIC_UCOMISS,
        ZYDIS_MNEMONIC_VCOMISD,  ZYDIS_MNEMONIC_VCOMISS, ZYDIS_MNEMONIC_VUCOMISD,
        ZYDIS_MNEMONIC_VUCOMISS, ZYDIS_MNEMONIC_CALL,    ZYDIS_MNEMONIC_RET};
    if (std::ranges::count(kSetAll, decoded.mnemonic) > 0) return true;
    pc += decoded.length;
    if (decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE) continue;
    const ZydisDecodedOperand& target = instruction->operands()[0];
    if (decoded.mnemonic != ZYDIS_MNEMONIC_JMP || target.type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
      return false;
    pc += static_cast<std::uintptr_t>(target.imm.value.s);
  }
  return false;
}

}  // namespace

ShortcutExits add_shortcut(Assembler& out, const Shortcut& shortcut, const Trapped& trapped,
                           const Assembler::Operand& operand, ZydisRegister spare,
                           std::uintptr_t pc) {
  constexpr std::size_t kWord = 4;
  constexpr int kPageShift = std::countr_zero(kPageSize);
  const std::size_t size = trapped.size;
  const auto words = static_cast<long>((size + kWord - 1) / kWord);
  if (trapped.code == Trapped::Code::c_library || !std::has_single_bit(size) || words > 8 ||
      !flags_are_unused(pc))
    return {};
  ShortcutExits exits;
  auto* next_exit = exits.to_gate.begin();
  const auto to_gate = [&](std::uint8_t condition) {
    *next_exit++ = out.branch({0x0f, condition});
  };
  const auto with = [&](ZydisMnemonic mnemonic, const A::Operand& other) {
    out.add(mnemonic, {A::in(spare), other});
  };
  const auto with_value_of = [&](ZydisMnemonic mnemonic, const std::uint64_t& member) {
    mnemonic == ZYDIS_MNEMONIC_TEST
        ? out.add(mnemonic, {A::at(ZYDIS_REGISTER_RIP, 0), A::in(spare)})
        : with(mnemonic, A::at(ZYDIS_REGISTER_RIP, 0));
    A::aim(out.next(), reinterpret_cast<const std::uint8_t*>(&member));
  };

  if (trapped.stores_a_load) {
    out.add_for_thread(ZYDIS_MNEMONIC_CMP, shortcut.copy_count, 0);
    to_gate(kIfNotZero);
  }
  // The operand must begin with a word or lie in one, and must lie in one page.
  with(ZYDIS_MNEMONIC_LEA, operand);
  with(ZYDIS_MNEMONIC_TEST,
       A::constant(static_cast<long>(size > sizeof(double) ? kWord : size) - 1));
  to_gate(kIfNotZero);
  if (size > sizeof(double)) {
    with(ZYDIS_MNEMONIC_AND, A::constant(kPageSize - 1));
    with(ZYDIS_MNEMONIC_CMP, A::constant(static_cast<long>(kPageSize - size)));
    to_gate(kIfAbove);
    with(ZYDIS_MNEMONIC_LEA, operand);
  }
  with_value_of(ZYDIS_MNEMONIC_SUB, shortcut.device_memory);
  with(ZYDIS_MNEMONIC_SHR, A::constant(2));
  with_value_of(ZYDIS_MNEMONIC_CMP, shortcut.device_words);
  to_gate(kIfNotBelow);

  with_value_of(ZYDIS_MNEMONIC_ADD, shortcut.states);
  with(ZYDIS_MNEMONIC_MOV, A::at(spare, 0));
  with_value_of(ZYDIS_MNEMONIC_XOR, shortcut.harmless);
  with(ZYDIS_MNEMONIC_SHL, A::constant(64 - (8 * words)));
  with_value_of(ZYDIS_MNEMONIC_TEST,
                trapped.writes ? shortcut.tested_for_store : shortcut.tested_for_load);
  to_gate(kIfNotZero);

  with(ZYDIS_MNEMONIC_LEA, operand);
  with(ZYDIS_MNEMONIC_SHR, A::constant(kPageShift));
  with(ZYDIS_MNEMONIC_SHL, A::constant(2));
  with_value_of(ZYDIS_MNEMONIC_ADD, shortcut.page_entries);
  out.add(ZYDIS_MNEMONIC_TEST,
          {A::at(spare, 0, 1), A::constant(shortcut.is_open | shortcut.needs_gate)});
  std::uint8_t* const has_flag = out.branch({0x0f, kIfNotZero});
  with(ZYDIS_MNEMONIC_LEA, operand);
  with_value_of(ZYDIS_MNEMONIC_ADD, shortcut.distance_aside);
  out.add_for_thread(ZYDIS_MNEMONIC_MOV, shortcut.fuel, shortcut.full_fuel);
  exits.to_access[0] = out.jump();
  A::aim(has_flag, out.next());
  out.add(ZYDIS_MNEMONIC_TEST, {A::at(spare, 0, 1), A::constant(shortcut.needs_gate)});
  to_gate(kIfNotZero);
  with(ZYDIS_MNEMONIC_LEA, operand);
  out.add_for_thread(ZYDIS_MNEMONIC_SUB, shortcut.fuel, 1);
  exits.to_access[1] = out.branch({0x0f, kIfNotNegative});
  return exits;
}

}  // namespace mapsan
