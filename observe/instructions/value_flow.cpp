#include "observe/instructions/value_flow.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <optional>
#include <utility>

#include "observe/instructions/memory_use.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// How much has been done to the loaded value on its way into a register. `one_arm` has been through a
// mask that may have cleared it.
enum class Held : std::uint8_t { nothing, one_arm, copy, some_bits, result };

// The general, the vector and the mask registers, and the flags.
constexpr std::size_t kFirstVector = 16;
constexpr std::size_t kFirstMask = kFirstVector + 32;
constexpr std::size_t kFlags = kFirstMask + 8;

std::optional<std::size_t> index_of(ZydisRegister name) {
  if (name >= ZYDIS_REGISTER_K1 && name <= ZYDIS_REGISTER_K7)
    return kFirstMask + (name - ZYDIS_REGISTER_K0);
  const ZydisRegister whole = widest(name);
  if (whole == ZYDIS_REGISTER_NONE) return {};
  return whole <= ZYDIS_REGISTER_R15 ? whole - ZYDIS_REGISTER_RAX
                                     : kFirstVector + (whole - ZYDIS_REGISTER_ZMM0);
}

// One way through the code.
struct Way {
  std::uintptr_t pc = 0;
  std::array<Held, kFlags + 1> held{};
  // The registers that have a vector of constants, or still what they had at the load if no lane of that was zero.
  std::bitset<kFlags + 1> not_zero;
  // The vector registers that may have the outcome of comparisons, with all bits of a lane alike.
  std::bitset<kFlags + 1> conditions;
  bool stored = false;
  bool masked = false;
  // A store to a bit-field leaves the other bits where they are.
  bool shifted = false;
  // Vectors are narrowed by clearing the upper half of each lane, and then packing the lanes.
  bool may_be_narrowed = false;
  // Some of the loaded bits have been cleared, as before a store to a bit-field.
  bool cleared = false;
  // RAX has got a result that nothing has used since, and that no branch has made needless.
  bool has_return_value = false;
  // The registers of the load's address, until one of them changes.
  std::optional<std::pair<ZydisRegister, ZydisRegister>> source;
  // Of the last branches backwards, by which a loop is seen to come round.
  std::array<std::uintptr_t, 4> loops{};

  [[nodiscard]] Held in(ZydisRegister name) const {
    const std::optional<std::size_t> index = index_of(name);
    return index ? held[*index] : Held::nothing;
  }
  [[nodiscard]] Held most() const { return std::ranges::max(held); }
  [[nodiscard]] Flow if_dropped() const { return stored ? Flow::copied : Flow::may_be_unused; }
};

// What an instruction takes in.
struct Sources {
  Held most = Held::nothing;
  int holding = 0;
  // Values that are neither constants nor made from the loaded one.
  int others = 0;
  Held last = Held::nothing;
  // How many of each kind may be conditions.
  int holding_conditions = 0;
  int other_conditions = 0;

  // A comparison of the loaded value selects among numbers.
  [[nodiscard]] bool decide() const {
    return holding_conditions == holding && other_conditions == 0;
  }
};

// These leave the upper lanes of a register as they were, which is no use of them.
bool passes_lanes_through(const Instruction& instruction) {
  return named(instruction, {"cvtsi", "cvtusi", "cvtss2sd", "cvtsd2ss", "sqrts", "rounds", "rcps",
                             "rndscales", "set"});
}

// As xor eax, eax.
bool makes_constant(const Instruction& instruction) {
  const auto operands = instruction.operands().first(instruction.decoded.operand_count_visible);
  if (operands.size() < 2 || !named(instruction, {"xor", "sub", "pcmpeq"})) return false;
  const ZydisDecodedOperand& one = operands[operands.size() - 2];
  const ZydisDecodedOperand& other = operands.back();
  return one.type == ZYDIS_OPERAND_TYPE_REGISTER && other.type == one.type &&
         one.reg.value == other.reg.value;
}

bool loads_constant(const Instruction& instruction) {
  return named(instruction, {"movdq", "movap", "broadcast"}) &&
         std::ranges::any_of(instruction.operands(), [](const ZydisDecodedOperand& operand) {
           return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
                  operand.mem.base == ZYDIS_REGISTER_RIP;
         });
}

Sources sources_of(const Instruction& instruction, const Way& way, bool is_the_load) {
  Sources sources;
  if (makes_constant(instruction)) return sources;
  const bool only_last = passes_lanes_through(instruction);
  for (const ZydisDecodedOperand& operand : instruction.operands()) {
    Held held = Held::nothing;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
      held = std::max(way.in(operand.mem.base), way.in(operand.mem.index));
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && reads(operand)) {
      if (is_the_load) held = Held::copy;
      if (!is_the_load && operand.mem.base == ZYDIS_REGISTER_RIP) continue;
    } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && reads(operand) &&
               index_of(operand.reg.value) && operand.reg.value != ZYDIS_REGISTER_RSP) {
      held = way.in(operand.reg.value);
      // A constant mask that was loaded before the loop.
      if (way.not_zero[index_of(operand.reg.value).value_or(kFlags)] &&
          named(instruction, {"and"}) && !named(instruction, {"andn"}))
        continue;
    } else {
      continue;
    }
    if (only_last) sources = {};
    sources.most = std::max(sources.most, held);
    ++(held == Held::nothing ? sources.others : sources.holding);
    sources.last = held;
    const bool is_condition = operand.type == ZYDIS_OPERAND_TYPE_MEMORY
                                  ? !is_the_load
                                  : way.conditions[index_of(operand.reg.value).value_or(kFlags)];
    if (is_condition)
      ++(held == Held::nothing ? sources.other_conditions : sources.holding_conditions);
  }
  return sources;
}

bool tests_flags(const Instruction& instruction) {
  return instruction.decoded.cpu_flags && instruction.decoded.cpu_flags->tested != 0;
}

// Whether something that is independent of the loaded value chooses between that and another.
bool chooses(const Instruction& instruction, const Way& way, const Sources& sources) {
  const ZydisRegister mask = instruction.decoded.avx.mask.reg;
  // A mask counts among the others. Both arms may come from the loaded value, as in fmax.
  if (index_of(mask))
    return way.in(mask) == Held::nothing && (sources.others > 1 || sources.holding < 2);
  if (named(instruction, {"cmov"})) return way.held[kFlags] == Held::nothing && sources.others > 0;
  if (named(instruction, {"blendv"})) return sources.last == Held::nothing && sources.others > 1;
  return named(instruction, {"maskmov"}) ||
         (named(instruction, {"and", "ternlog"}) && sources.others > 0 && !sources.decide());
}

bool makes_condition(const Instruction& instruction, const Sources& sources) {
  return named(instruction, {"pcmp", "cmpp", "cmps", "psra"}) ||
         sources.holding_conditions + sources.other_conditions == sources.holding + sources.others;
}

Held outcome_of(const Instruction& instruction, const Way& way, const Sources& sources) {
  if (sources.most == Held::one_arm && sources.holding > 1 && named(instruction, {"or"}))
    return Held::result;
  if (sources.most <= Held::one_arm) return sources.most;
  if (named(instruction, {"cmov", "blendv", "movmsk", "test"})) return Held::result;
  if (named(instruction, {"insert", "pinsr", "movl", "movh", "movss", "movsd", "blend"}) &&
      sources.last == Held::nothing && sources.others > 0)
    return Held::nothing;
  if (named(instruction, {"mov", "push", "xchg", "broadcast", "insert", "pinsr", "shuf", "unpck",
                          "perm", "extract", "pextr", "blend", "align", "cdqe", "cwde"}))
    return sources.most;
  if (way.may_be_narrowed && named(instruction, {"packus"})) return sources.most;
  const bool keeps_bits = named(instruction, {"xor"})
                              ? sources.others == 0
                              : named(instruction, {"and", "or", "shl", "shr", "sar", "bextr"});
  return keeps_bits ? std::max(sources.most, Held::some_bits) : Held::result;
}

bool forms_address(const Instruction& instruction, const Way& way) {
  return !named(instruction, {"nop", "prefetch"}) &&
         std::ranges::any_of(instruction.operands(), [&](const ZydisDecodedOperand& operand) {
           return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
                  operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
                  std::max(way.in(operand.mem.base), way.in(operand.mem.index)) > Held::one_arm;
         });
}

// For an instruction that does not branch. Returns the flow if that is decided there.
std::optional<Flow> carry_out(const Instruction& instruction, Way& way, bool is_the_load) {
  const Sources sources = sources_of(instruction, way, is_the_load);
  if (forms_address(instruction, way))
    return gathers(instruction) ? Flow::may_be_unused : Flow::computed_with;
  Held outcome = outcome_of(instruction, way, sources);
  if (tests_flags(instruction) && way.held[kFlags] > Held::one_arm) outcome = Held::result;
  if (outcome != Held::nothing && chooses(instruction, way, sources)) outcome = Held::one_arm;
  way.masked |= outcome > Held::one_arm && sources.most < Held::result && sources.others == 0 &&
                named(instruction, {"and", "test", "bextr", "shr", "sar", "shl"});
  way.cleared |= outcome == Held::some_bits && named(instruction, {"and"});
  way.may_be_narrowed |= outcome != Held::nothing && named(instruction, {"and", "blend"});
  way.shifted |= outcome == Held::some_bits && named(instruction, {"shl", "shr", "sar"});
  for (const ZydisDecodedOperand& operand : instruction.operands()) {
    if (is_the_load && operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
      way.source = {operand.mem.base, operand.mem.index};
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        widest(operand.reg.value) == ZYDIS_REGISTER_RAX)
      way.has_return_value = writes(operand) && outcome == Held::result;
  }
  for (const ZydisDecodedOperand& operand : instruction.operands()) {
    if (!writes(operand)) continue;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      // The new bits of a bit-field may be added to the old ones.
      const bool puts_back =
          way.cleared && way.source == std::pair(operand.mem.base, operand.mem.index);
      if (outcome == Held::result && !puts_back) return Flow::computed_with;
      way.stored |= outcome == Held::copy || (outcome == Held::some_bits && way.shifted);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
               operand.reg.value != ZYDIS_REGISTER_RSP) {
      if (const std::optional<std::size_t> index = index_of(operand.reg.value)) {
        way.held[*index] = outcome;
        way.conditions[*index] = (outcome == Held::nothing && *index < kFirstVector) ||
                                 makes_condition(instruction, sources);
        way.not_zero[*index] = !is_the_load && loads_constant(instruction);
        if (way.source &&
            (index == index_of(way.source->first) || index == index_of(way.source->second)))
          way.source.reset();
      }
    }
  }
  if (instruction.decoded.cpu_flags && instruction.decoded.cpu_flags->modified != 0)
    way.held[kFlags] = outcome;
  return way.most() == Held::nothing ? std::optional(way.if_dropped()) : std::nullopt;
}

// A value that has been stored may merely be left over in the register.
bool hands_over(const Way& way, std::initializer_list<ZydisRegister> names) {
  return std::ranges::any_of(names, [&](ZydisRegister name) {
    return way.in(name) == Held::result || (way.in(name) == Held::copy && !way.stored);
  });
}

std::optional<Flow> call(Way& way) {
  if (hands_over(way, {ZYDIS_REGISTER_XMM0, ZYDIS_REGISTER_XMM1, ZYDIS_REGISTER_XMM2,
                       ZYDIS_REGISTER_XMM3, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
                       ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8}))
    return Flow::computed_with;
  const Way before = way;
  way.held = {};
  way.not_zero.reset();
  way.conditions.set();
  for (const ZydisRegister kept : {ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_R12,
                                   ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15})
    way.held[kept - ZYDIS_REGISTER_RAX] = before.in(kept);
  return way.most() == Held::nothing ? std::optional(way.if_dropped()) : std::nullopt;
}

bool is_like_condition(std::uint32_t lanes) { return lanes == (lanes & 0x0101'0101) * 0xff; }

class Search {
 public:
  Flow run(const ucontext_t& context) {
    load_ = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
    Way& start = ways_[waiting_++] = {.pc = load_};
    start.conditions.set();
    for (std::size_t index = 0; index < kFirstVector; ++index) {
      const auto name = static_cast<ZydisRegister>(ZYDIS_REGISTER_RAX + index);
      start.not_zero[index] =
          static_cast<std::uint8_t>(context.uc_mcontext.gregs[index_in_context(name)]) != 0;
      start.not_zero[kFirstVector + index] =
          std::ranges::count(context.uc_mcontext.fpregs->_xmm[index].element, 0U) == 0;
      start.conditions[kFirstVector + index] =
          std::ranges::all_of(context.uc_mcontext.fpregs->_xmm[index].element, is_like_condition);
    }
    for (bool first = true; waiting_ > 0 && flow_ != Flow::may_be_unused; first = false) {
      Way way = ways_[--waiting_];
      const std::optional<Flow> flow = follow(way, first);
      if (flow) flow_ = std::max({flow_, *flow, way.masked ? Flow::bits_computed_with : *flow});
    }
    return flow_;
  }

 private:
  // Nothing for a way that only goes round a loop again.
  std::optional<Flow> follow(Way& way, bool at_load) {
    for (; steps_left_ > 0; --steps_left_, at_load = false) {
      const std::optional<Instruction> instruction = decode(way.pc);
      if (!instruction) return Flow::may_be_unused;
      const std::uintptr_t here = std::exchange(way.pc, way.pc + instruction->decoded.length);
      std::optional<Flow> flow;
      switch (instruction->decoded.meta.category) {
        case ZYDIS_CATEGORY_CALL:
          flow = call(way);
          break;
        case ZYDIS_CATEGORY_RET:
          if (way.in(ZYDIS_REGISTER_XMM0) == Held::result ||
              (way.has_return_value && way.in(ZYDIS_REGISTER_RAX) == Held::result))
            return Flow::computed_with;
          return hands_over(way, {ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_XMM0}) ? Flow::copied
                                                                            : way.if_dropped();
        case ZYDIS_CATEGORY_COND_BR:
          if (way.held[kFlags] > Held::one_arm) return Flow::computed_with;
          if (is_accumulated(*instruction, here, way)) return Flow::computed_with;
          branch(*instruction, here, way);
          break;
        case ZYDIS_CATEGORY_UNCOND_BR:
          if (instruction->operands()[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return call(way).value_or(Flow::may_be_unused);
          if (!jump(*instruction, here, way)) return {};
          break;
        default:
          flow = carry_out(*instruction, way, at_load);
      }
      if (flow) return flow;
    }
    // A result that is kept for so long is not one that was computed just in case.
    if (way.most() == Held::result) return Flow::computed_with;
    return way.most() == Held::copy ? Flow::copied : way.if_dropped();
  }

  // Whether the branch closes the load's loop, and a result outlasts another round of it, as a sum does.
  [[nodiscard]] bool is_accumulated(const Instruction& branch, std::uintptr_t here, Way way) const {
    way.pc += static_cast<std::uintptr_t>(branch.operands()[0].imm.value.s);
    if (load_ < way.pc || here < load_ || way.most() != Held::result) return false;
    for (int step = 0; way.pc < here && step < caps::kInstructionsAfterUnsetLoad; ++step) {
      const std::optional<Instruction> instruction = decode(way.pc);
      if (!instruction) return false;
      way.pc += instruction->decoded.length;
      const std::optional<Flow> flow = instruction->decoded.meta.category == ZYDIS_CATEGORY_CALL
                                           ? call(way)
                                           : carry_out(*instruction, way, false);
      if (flow) return false;
    }
    return way.pc == here && way.most() == Held::result;
  }

  // The way goes on below the branch, and the other way waits.
  void branch(const Instruction& instruction, std::uintptr_t here, Way& way) {
    way.has_return_value = false;
    Way taken = way;
    if (jump(instruction, here, taken) && waiting_ < ways_.size()) ways_[waiting_++] = taken;
  }

  // Returns false if the way has been round this loop.
  static bool jump(const Instruction& instruction, std::uintptr_t here, Way& way) {
    way.pc += static_cast<std::uintptr_t>(instruction.operands()[0].imm.value.s);
    if (way.pc > here) return true;
    if (std::ranges::count(way.loops, here) > 0) return false;
    std::ranges::rotate(way.loops, way.loops.end() - 1);
    way.loops.front() = here;
    return true;
  }

  std::uintptr_t load_ = 0;
  std::array<Way, caps::kBranchesAfterUnsetLoad> ways_{};
  std::size_t waiting_ = 0;
  int steps_left_ = caps::kInstructionsAfterUnsetLoad;
  Flow flow_ = Flow::computed_with;
};

}  // namespace

Flow flow_of_load(const ucontext_t& context) { return Search().run(context); }

}  // namespace mapsan
