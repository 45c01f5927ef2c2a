#include "observe/instructions/memory_use.h"

#include <unwind.h>

#include <algorithm>
#include <array>

#include "process/own_memory.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

constexpr std::array kSavedAs = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};

bool in_memory(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN;
}

Fate effect(const Instruction& instruction) {
  const bool masks = instruction.decoded.meta.category == ZYDIS_CATEGORY_LOGICAL ||
                     instruction.decoded.meta.category == ZYDIS_CATEGORY_LOGICAL_FP;
  if (named(instruction, {"test"})) return Fate::computed_with;
  if (masks || named(instruction, {"and", "cmov", "blend", "shr", "shl", "sar", "bextr"}))
    return Fate::masked;
  if (named(instruction, {"shufps", "shufd", "unpcklps", "unpckhps", "permps", "permd", "permt2ps",
                          "permi2ps", "permt2d", "permi2d"}))
    return Fate::shuffled_words;
  if (named(instruction, {"shuf", "unpck", "perm", "extr", "pack", "movlhps", "movhlps"}))
    return Fate::shuffled;
  return named(instruction, {"mov", "push", "xchg", "broadcast", "insert", "pinsr"})
             ? Fate::copied
             : Fate::computed_with;
}

}  // namespace

std::optional<std::uintptr_t> value_of(ZydisRegister name, const ucontext_t& context) {
  if (name == ZYDIS_REGISTER_NONE) return 0;
  if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15) return {};
  return context.uc_mcontext.gregs[kSavedAs[name - ZYDIS_REGISTER_RAX]];
}

std::optional<MemoryUse> memory_use(const Instruction& instruction, const ucontext_t& context) {
  const auto operands = instruction.operands();
  const ZydisRegister mask = instruction.decoded.avx.mask.reg;
  if (std::ranges::count_if(operands, in_memory) != 1 ||
      (mask > ZYDIS_REGISTER_K0 && mask <= ZYDIS_REGISTER_K7) || named(instruction, {"maskmov"}) ||
      instruction.decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
      (instruction.decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT) != 0) {
    return {};
  }
  const ZydisDecodedOperand& operand = *std::ranges::find_if(operands, in_memory);
  const std::optional<std::uintptr_t> base =
      operand.mem.base == ZYDIS_REGISTER_RIP
          ? context.uc_mcontext.gregs[REG_RIP] + instruction.decoded.length
          : value_of(operand.mem.base, context);
  const std::optional<std::uintptr_t> index = value_of(operand.mem.index, context);
  if (!base || !index || operand.visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT) return {};
  return MemoryUse{
      *base + (*index * operand.mem.scale) + static_cast<std::uintptr_t>(operand.mem.disp.value),
      operand.size / 8U, reads(operand), writes(operand)};
}

Fate fate_of_read(std::uintptr_t pc) {
  std::optional<Instruction> instruction = decode(pc);
  if (!instruction) return Fate::copied;
  if (const Fate own = effect(*instruction); own != Fate::copied) return own;
  const ZydisDecodedOperand& target = instruction->operands()[0];
  ZydisRegister holder =
      target.type == ZYDIS_OPERAND_TYPE_REGISTER ? widest(target.reg.value) : ZYDIS_REGISTER_NONE;
  for (int step = 0; step < caps::kInstructionsAfterRead && holder != ZYDIS_REGISTER_NONE; ++step) {
    pc += instruction->decoded.length;
    instruction = decode(pc);
    if (!instruction || instruction->decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) break;
    bool read = false;
    bool replaced = false;
    for (const ZydisDecodedOperand& operand : instruction->operands()) {
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
          (widest(operand.mem.base) == holder || widest(operand.mem.index) == holder)) {
        return Fate::computed_with;
      }
      if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || widest(operand.reg.value) != holder)
        continue;
      read |= reads(operand);
      replaced |= writes(operand);
    }
    if (read && effect(*instruction) != Fate::copied) return effect(*instruction);
    if (replaced) holder = ZYDIS_REGISTER_NONE;
  }
  return Fate::copied;
}

// Instructions cannot be decoded backwards, so this decodes the function from its start.
bool previous_reads(std::uintptr_t pc, bool changed) {
  // A repeated string instruction is interrupted midway, so the access is its own.
  const std::optional<Instruction> current = decode(pc);
  if (current && (current->decoded.attributes & ZYDIS_ATTRIB_HAS_REP) != 0) return false;
  auto at =
      reinterpret_cast<std::uintptr_t>(_Unwind_FindEnclosingFunction(reinterpret_cast<void*>(pc)));
  // A device image has no unwind tables. From any byte, decoding falls into step within a few instructions.
  constexpr std::uintptr_t kLookBack = 256;
  if (std::byte first{}; at == 0)
    at = read_own_memory(pc - kLookBack, {&first, 1}) ? pc - kLookBack : pc / kPageSize * kPageSize;
  while (at < pc) {
    const std::optional<Instruction> instruction = decode(at);
    if (!instruction) {
      ++at;
      continue;
    }
    at += instruction->decoded.length;
    if (at != pc) continue;
    const auto operands = instruction->operands();
    const auto used = std::ranges::find_if(operands, in_memory);
    if (used == operands.end() || named(*instruction, {"xrstor", "xsave"}) || !reads(*used) ||
        used->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
      break;
    // A store to a bit-field reads its neighbours, but does nothing with them.
    if (writes(*used)) return effect(*instruction) == Fate::computed_with;
    return !changed &&
           (used->size <= 64 || lane_size(fate_of_read(pc - instruction->decoded.length)) == 0);
  }
  return false;
}

}  // namespace mapsan
