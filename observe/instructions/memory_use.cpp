#include "observe/instructions/memory_use.h"

#include <unwind.h>

#include <algorithm>
#include <array>
#include <bitset>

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

enum class Fate : std::uint8_t {
  computed_with,
  // Combined by masks or selection, as in a store to a bit-field.
  masked,
  // A vector is taken apart, so some of its lanes, of 8 or of 4 bytes, may be of no use.
  shuffled,
  shuffled_words,
  // Only the first number in a vector is computed with.
  first_lane,
  copied,
};

// An unpacking of small integers makes wider ones of them, if it pairs them with themselves or a shift follows.
bool widens(const Instruction& instruction, std::uintptr_t pc) {
  if (!named(instruction, {"punpck"}) || named(instruction, {"qdq"})) return false;
  const auto operands = instruction.operands().first(instruction.decoded.operand_count_visible);
  const std::optional<Instruction> next = decode(pc + instruction.decoded.length);
  return (!in_memory(operands.back()) &&
          operands.back().reg.value == operands[operands.size() - 2].reg.value) ||
         (next && named(*next, {"psra"}) && next->operands()[0].reg.value == operands[0].reg.value);
}

bool uses_one_number(const Instruction& instruction) {
  const std::string_view name = ZydisMnemonicGetString(instruction.decoded.mnemonic);
  const bool is_packed_integer = name.starts_with('p') || name.starts_with("vp");
  return name == "movq" || name == "movd" || name == "vmovq" || name == "vmovd" ||
         (!is_packed_integer &&
          (name.ends_with("sd") || name.ends_with("ss") || named(instruction, {"sd2", "ss2"})));
}

Fate effect(const Instruction& instruction) {
  const bool masks = instruction.decoded.meta.category == ZYDIS_CATEGORY_LOGICAL ||
                     instruction.decoded.meta.category == ZYDIS_CATEGORY_LOGICAL_FP;
  if (named(instruction, {"test"})) return Fate::computed_with;
  if (named(instruction, {"blend"})) return Fate::shuffled_words;
  if (masks || named(instruction, {"and", "cmov", "shr", "shl", "sar", "bextr"}))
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

// What becomes of the value that the instruction at `pc` reads, within the next few instructions.
Fate fate_of_read(std::uintptr_t pc) {
  std::optional<Instruction> instruction = decode(pc);
  if (!instruction) return Fate::copied;
  if (const Fate own = effect(*instruction); own != Fate::copied) return own;
  // The registers that have the value.
  std::bitset<ZYDIS_REGISTER_MAX_VALUE + 1> holders;
  const auto note_target = [&](bool gets_value) {
    const ZydisDecodedOperand& target = instruction->all_operands[0];
    if (instruction->operands().empty() || target.type != ZYDIS_OPERAND_TYPE_REGISTER ||
        !writes(target))
      return;
    holders[widest(target.reg.value)] = gets_value;
    holders[ZYDIS_REGISTER_NONE] = false;
  };
  note_target(true);
  Fate fate = Fate::copied;
  for (int step = 0; step < caps::kInstructionsAfterRead && holders.any(); ++step) {
    pc += instruction->decoded.length;
    instruction = decode(pc);
    if (!instruction || instruction->decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) break;
    bool read = false;
    for (const ZydisDecodedOperand& operand : instruction->operands()) {
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
          (holders[widest(operand.mem.base)] || holders[widest(operand.mem.index)]))
        return Fate::computed_with;
      read |= operand.type == ZYDIS_OPERAND_TYPE_REGISTER && reads(operand) &&
              holders[widest(operand.reg.value)];
    }
    if (read && uses_one_number(*instruction)) {
      fate = Fate::first_lane;
      read = false;
    }
    if (read && widens(*instruction, pc)) return Fate::computed_with;
    if (read && effect(*instruction) != Fate::copied) return effect(*instruction);
    note_target(read);
  }
  return fate;
}

Trapped use_by_string_instruction(const Instruction& instruction) {
  const bool repeats = (instruction.decoded.attributes & ZYDIS_ATTRIB_HAS_REP) != 0;
  const bool copies = named(instruction, {"movs"});
  if (!repeats || (!copies && !named(instruction, {"stos"}))) return {};
  return {.kind = copies ? Trapped::Kind::copies_string : Trapped::Kind::fills_string,
          .size = static_cast<std::uint8_t>(instruction.decoded.operand_width / 8)};
}

// Whether it moves one value between memory and a register, and keeps all of the bytes that are in memory.
bool only_moves(const Instruction& instruction) {
  const ZydisRegister mask = instruction.decoded.avx.mask.reg;
  return instruction.decoded.meta.category == ZYDIS_CATEGORY_DATAXFER &&
         instruction.decoded.operand_count_visible == (mask == ZYDIS_REGISTER_K0 ? 3 : 2) &&
         named(instruction, {"mov"}) && !named(instruction, {"pmov", "movh", "dup", "movbe"});
}

}  // namespace

int index_in_context(ZydisRegister name) { return kSavedAs[name - ZYDIS_REGISTER_RAX]; }

Trapped use_of_memory(std::uintptr_t pc) {
  const std::optional<Instruction> instruction = decode(pc);
  if (!instruction || instruction->decoded.address_width != 64 ||
      (instruction->decoded.attributes &
       (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS)) != 0)
    return {};
  if (instruction->decoded.meta.category == ZYDIS_CATEGORY_STRINGOP)
    return use_by_string_instruction(*instruction);
  const auto operands = instruction->operands();
  const auto operand = std::ranges::find_if(operands, in_memory);
  // A bit test may reach far past its operand.
  const bool tests_bit = instruction->decoded.meta.category == ZYDIS_CATEGORY_BITBYTE &&
                         named(*instruction, {"bt"}) &&
                         operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
  if (std::ranges::count_if(operands, in_memory) != 1 || tests_bit ||
      operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT ||
      operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || operand->size > 8 * GateFrame::kWidest ||
      instruction->decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
    return {};
  const ZydisRegister mask = instruction->decoded.avx.mask.reg;
  const ZydisRegister base = operand->mem.base;
  const Fate fate = reads(*operand) ? fate_of_read(pc) : Fate::copied;
  const auto size = static_cast<std::uint8_t>(operand->size / 8);
  const std::size_t lane = fate == Fate::shuffled         ? sizeof(double)
                           : fate == Fate::shuffled_words ? sizeof(float)
                                                          : 0;
  return {.kind = Trapped::Kind::plain,
          .size = size,
          // A store to a bit-field reads its neighbours, but does nothing with them.
          .reads = reads(*operand) && (!writes(*operand) || fate == Fate::computed_with),
          .writes = writes(*operand),
          .is_masked = (mask > ZYDIS_REGISTER_K0 && mask <= ZYDIS_REGISTER_K7) ||
                       named(*instruction, {"maskmov"}),
          .uses_first_lane = size > sizeof(double) && fate == Fate::first_lane,
          .is_vector = size > sizeof(double) ||
                       named(*instruction, {"movq", "movd", "pmov", "cvtps2", "cvtdq2"}),
          .lane = static_cast<std::uint8_t>(size > sizeof(double) ? lane : 0),
          .is_on_scalar = size <= sizeof(double) && operand->mem.index == ZYDIS_REGISTER_NONE &&
                          (base == ZYDIS_REGISTER_RSP || base == ZYDIS_REGISTER_RBP)};
}

std::uintptr_t address_of_operand(std::uintptr_t pc, const ucontext_t& context) {
  const std::optional<Instruction> instruction = decode(pc);
  if (!instruction) return 0;
  const auto& memory = std::ranges::find_if(instruction->operands(), in_memory)->mem;
  const auto value_of = [&](ZydisRegister name) -> std::uintptr_t {
    if (name == ZYDIS_REGISTER_RIP) return pc + instruction->decoded.length;
    return name == ZYDIS_REGISTER_NONE ? 0 : context.uc_mcontext.gregs[index_in_context(name)];
  };
  return value_of(memory.base) + (value_of(memory.index) * memory.scale) + memory.disp.value;
}

std::uintptr_t store_of_load(std::uintptr_t pc) {
  std::optional<Instruction> instruction = decode(pc);
  if (!instruction || !only_moves(*instruction) || in_memory(instruction->operands()[0])) return 0;
  const ZydisRegister holder = widest(instruction->operands()[0].reg.value);
  const std::uint16_t size = std::ranges::find_if(instruction->operands(), in_memory)->size;
  const auto uses_it = [&](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY
               ? widest(operand.mem.base) == holder || widest(operand.mem.index) == holder
               : operand.type == ZYDIS_OPERAND_TYPE_REGISTER && widest(operand.reg.value) == holder;
  };
  for (int step = 0; step < caps::kInstructionsAfterRead && holder != ZYDIS_REGISTER_NONE; ++step) {
    pc += instruction->decoded.length;
    instruction = decode(pc);
    if (!instruction || instruction->decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) break;
    if (std::ranges::none_of(instruction->operands(), uses_it)) continue;
    const ZydisDecodedOperand& target = instruction->operands()[0];
    return only_moves(*instruction) && in_memory(target) && !uses_it(target) && target.size == size
               ? pc
               : 0;
  }
  return 0;
}

// Instructions cannot be decoded backwards, so this decodes the function from its start.
std::uintptr_t instruction_before(std::uintptr_t pc) {
  auto at =
      reinterpret_cast<std::uintptr_t>(_Unwind_FindEnclosingFunction(reinterpret_cast<void*>(pc)));
  // A device image has no unwind tables. From any byte, decoding falls into step within a few instructions.
  constexpr std::uintptr_t kLookBack = 256;
  if (std::byte first{}; at == 0)
    at = read_own_memory(pc - kLookBack, {&first, 1}) ? pc - kLookBack : pc / kPageSize * kPageSize;
  while (at < pc) {
    const std::optional<Instruction> instruction = decode(at);
    const std::uintptr_t next = at + (instruction ? instruction->decoded.length : 1);
    if (instruction && next == pc) return at;
    at = next;
  }
  return 0;
}

}  // namespace mapsan
