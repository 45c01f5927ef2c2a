#include "observe/instructions/code_copier.h"

#include <new>

#include "observe/instructions/shortcut.h"

namespace mapsan {
namespace {

using A = Assembler;

constexpr std::size_t kRedZone = sizeof GateFrame::red_zone;
constexpr std::size_t kSlot = sizeof(std::uintptr_t);

const ZydisDecodedOperand* relative_operand(const Instruction& instruction) {
  const auto operands = instruction.operands();
  const auto found = std::ranges::find_if(operands, [](const ZydisDecodedOperand& each) {
    return each.type == ZYDIS_OPERAND_TYPE_MEMORY && each.mem.base == ZYDIS_REGISTER_RIP;
  });
  return found == operands.end() ? nullptr : &*found;
}

std::uintptr_t absolute(const Instruction& instruction, const ZydisDecodedOperand& operand,
                        std::uintptr_t pc) {
  ZyanU64 address = 0;
  ZydisCalcAbsoluteAddress(&instruction.decoded, &operand, pc, &address);
  return address;
}

bool uses(const Instruction& instruction, ZydisRegister name) {
  return std::ranges::any_of(instruction.operands(), [&](const ZydisDecodedOperand& each) {
    return each.type == ZYDIS_OPERAND_TYPE_REGISTER && widest(each.reg.value) == name;
  });
}

bool has_in_address(const Instruction& instruction, ZydisRegister name) {
  return std::ranges::any_of(instruction.operands(), [&](const ZydisDecodedOperand& each) {
    return each.type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (each.mem.base == name || each.mem.index == name);
  });
}

// The unwinder needs none of these, and each goes with any other register.
ZydisRegister spare_register(const Instruction& instruction) {
  for (const ZydisRegister name : {ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RDX,
                                   ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RAX}) {
    if (!uses(instruction, name) && !has_in_address(instruction, name)) return name;
  }
  return ZYDIS_REGISTER_NONE;
}

// The same memory, once the stack pointer is lower by so many bytes.
A::Operand lowered(const ZydisDecodedOperand& operand, std::size_t below) {
  A::Operand same = A::at(operand.mem.base, operand.mem.disp.value);
  same.mem.index = operand.mem.index;
  same.mem.scale = operand.mem.scale;
  if (operand.mem.base == ZYDIS_REGISTER_RSP) same.mem.displacement += static_cast<long>(below);
  return same;
}

// These depend on where they are, or the system must see them at their own place.
bool must_stay(const Instruction& instruction) {
  const ZydisInstructionCategory kind = instruction.decoded.meta.category;
  return kind == ZYDIS_CATEGORY_SYSCALL || kind == ZYDIS_CATEGORY_INTERRUPT ||
         kind == ZYDIS_CATEGORY_XSAVE || instruction.decoded.address_width != 64 ||
         named(instruction, {"ud0", "ud1", "ud2", "hlt", "xbegin", "iret", "popf", "ssp"});
}

}  // namespace

CodeCopier::CodeCopier(std::span<std::uint8_t> room, std::span<Place> places,
                       const Routines& routines, FindTrapped find)
    : room_(room),
      places_(places),
      find_(find),
      shortcut_(*new (room.data()) Shortcut),
      out_(&room[sizeof(Shortcut)]) {
  for (const auto& [near, routine] : {std::pair(&gate_, routines.gate),
                                      {&dispatch_, routines.dispatch},
                                      {&dispatch_call_, routines.dispatch_call}}) {
    *near = out_.next();
    out_.jump_far(reinterpret_cast<std::uintptr_t>(routine));
  }
}

const CodeCopier::Place* CodeCopier::place_at(std::uintptr_t pc) const {
  const std::uintptr_t offset = pc - reinterpret_cast<std::uintptr_t>(room_.data());
  if (offset >= room_.size()) return nullptr;
  const std::span<const Place> all = places_.first(finished_places_);
  const auto found = std::ranges::lower_bound(all, offset, {}, &Place::offset);
  return found != all.end() && found->offset == offset ? &*found : nullptr;
}

const CodeCopier::Place* CodeCopier::place_before(std::uintptr_t pc) const {
  for (std::size_t length = 1; length <= ZYDIS_MAX_INSTRUCTION_LENGTH; ++length) {
    if (const Place* place = place_at(pc - length)) {
      const std::optional<Instruction> instruction = decode(pc - length);
      return instruction && instruction->decoded.length == length ? place : nullptr;
    }
  }
  return nullptr;
}

void CodeCopier::note_place(std::uintptr_t pc, std::size_t below, ZydisRegister saved,
                            bool calls_gate) {
  places_[place_count_++] = {pc,
                             static_cast<std::uint32_t>(out_.next() - room_.data()),
                             offset_of_copy_,
                             static_cast<std::uint16_t>(below),
                             saved,
                             calls_gate};
}

std::uint8_t* CodeCopier::copied(std::uintptr_t pc) const {
  const std::span<const Link> all(instructions_.data(), instruction_count_);
  const auto found = std::ranges::find(all, pc, &Link::original);
  return found == all.end() ? nullptr : found->copied;
}

void CodeCopier::add_dispatch_to(std::uintptr_t target) {
  out_.move_stack(-static_cast<long>(kRedZone + kSlot));
  out_.set_on_stack(0, target);
  A::aim(out_.jump(), dispatch_);
}

// `trapped` is null for an operand that only has to be reached from the copy's place.
void CodeCopier::add_with_other_address(const Instruction& instruction, std::uintptr_t pc,
                                        Trapped* trapped) {
  constexpr std::size_t kSavedAt = offsetof(GateFrame, saved_register);
  const ZydisRegister spare = spare_register(instruction);
  const ZydisDecodedOperand& operand = *std::ranges::find(
      instruction.operands(), ZYDIS_OPERAND_TYPE_MEMORY, &ZydisDecodedOperand::type);
  ZydisEncoderRequest changed{};
  ZydisEncoderDecodedInstructionToEncoderRequest(
      &instruction.decoded, instruction.all_operands.data(),
      instruction.decoded.operand_count_visible, &changed);
  for (A::Operand& each : changed.operands) {
    if (each.type == ZYDIS_OPERAND_TYPE_MEMORY) each = A::at(spare, 0, each.mem.size);
  }
  const auto take_address = [&] {
    out_.add(ZYDIS_MNEMONIC_MOV, {A::in(spare), A::on_stack(offsetof(GateFrame, address))});
  };
  const auto carry_out = [&] {
    note_place(pc, sizeof(GateFrame), spare, trapped != nullptr);
    out_.add(changed);
  };
  const auto aim_here = [&](std::span<std::uint8_t* const> branches) {
    for (std::uint8_t* each : branches) {
      if (each) A::aim(each, out_.next());
    }
  };
  ShortcutExits exits;
  const auto restore = [&] {
    out_.add(ZYDIS_MNEMONIC_MOV, {A::in(spare), A::on_stack(kSavedAt)});
    out_.move_stack(sizeof(GateFrame));
  };
  out_.move_stack(-static_cast<long>(sizeof(GateFrame)));
  out_.add(ZYDIS_MNEMONIC_MOV, {A::on_stack(kSavedAt), A::in(spare)});
  if (operand.mem.base == ZYDIS_REGISTER_RIP) {
    out_.set(spare, absolute(instruction, operand, pc));
  } else {
    const A::Operand same = lowered(operand, sizeof(GateFrame));
    if (trapped) exits = add_shortcut(out_, shortcut_, *trapped, same, spare, pc);
    aim_here(exits.to_gate);
    out_.add(ZYDIS_MNEMONIC_LEA, {A::in(spare), same});
  }
  if (trapped) {
    out_.add(ZYDIS_MNEMONIC_MOV, {A::on_stack(offsetof(GateFrame, address)), A::in(spare)});
    out_.set(spare, reinterpret_cast<std::uintptr_t>(trapped));
    out_.add(ZYDIS_MNEMONIC_MOV, {A::on_stack(offsetof(GateFrame, trapped)), A::in(spare)});
    A::aim(out_.call(), gate_);
    // The three outcomes. The first is a jump of two bytes over the other two.
    out_.add_bytes({0xeb, 0});
    std::uint8_t* const after_first = out_.next();
    std::uint8_t* const leaves = out_.jump();
    take_address();
    carry_out();
    A::aim(out_.call(), gate_);
    std::uint8_t* const has_stored = out_.jump();
    A::aim(leaves, out_.next());
    restore();
    out_.jump_far(pc);
    after_first[-1] = static_cast<std::uint8_t>(out_.next() - after_first);
    take_address();
    aim_here(exits.to_access);
    carry_out();
    A::aim(has_stored, out_.next());
  } else {
    carry_out();
  }
  restore();
}

void CodeCopier::add_indirect_branch(const Instruction& instruction, std::uintptr_t pc) {
  const ZydisDecodedOperand& target = instruction.operands()[0];
  const bool is_call = instruction.decoded.meta.category == ZYDIS_CATEGORY_CALL;
  const std::size_t below = kRedZone + (is_call ? kSlot : 0);
  if (target.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    out_.move_stack(-static_cast<long>(below + kSlot));
    out_.set_on_stack(0, absolute(instruction, target, pc));
  } else if (relative_operand(instruction)) {
    out_.move_stack(-static_cast<long>(sizeof(GateFrame)));
    const A::Operand saved = A::on_stack(offsetof(GateFrame, saved_register));
    const A::Operand spare = A::in(ZYDIS_REGISTER_RAX);
    out_.add(ZYDIS_MNEMONIC_MOV, {saved, spare});
    out_.set(ZYDIS_REGISTER_RAX, absolute(instruction, target, pc));
    note_place(pc, sizeof(GateFrame), ZYDIS_REGISTER_RAX);
    out_.add(ZYDIS_MNEMONIC_MOV, {spare, A::at(ZYDIS_REGISTER_RAX, 0)});
    out_.add(ZYDIS_MNEMONIC_MOV, {A::on_stack(sizeof(GateFrame) - below - kSlot), spare});
    out_.add(ZYDIS_MNEMONIC_MOV, {spare, saved});
    out_.move_stack(static_cast<long>(sizeof(GateFrame) - below - kSlot));
  } else {
    out_.move_stack(-static_cast<long>(below));
    note_place(pc, below);
    out_.add(ZYDIS_MNEMONIC_PUSH,
             {target.type == ZYDIS_OPERAND_TYPE_REGISTER ? A::in(target.reg.value)
                                                         : lowered(target, below)});
  }
  if (is_call) out_.set_on_stack(kRedZone + kSlot, pc + instruction.decoded.length);
  // A jump through a variable goes to another function.
  A::aim(out_.jump(), is_call || relative_operand(instruction) ? dispatch_call_ : dispatch_);
}

bool CodeCopier::add_branch(const Instruction& instruction, std::uintptr_t pc) {
  const ZydisDecodedInstruction& decoded = instruction.decoded;
  const ZydisDecodedOperand& target = instruction.operands()[0];
  const bool is_conditional = decoded.meta.category == ZYDIS_CATEGORY_COND_BR;
  const bool has_segment =
      (decoded.attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS)) != 0;
  if (decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || has_segment ||
      named(instruction, {"loop", "cxz"}) ||
      (decoded.meta.category == ZYDIS_CATEGORY_RET && decoded.operand_count_visible > 0)) {
    has_refused_ = true;
  } else if (decoded.meta.category == ZYDIS_CATEGORY_RET) {
    out_.move_stack(-static_cast<long>(kRedZone - kSlot));
    out_.add(ZYDIS_MNEMONIC_PUSH, {A::on_stack(kRedZone - kSlot)});
    A::aim(out_.jump(), dispatch_call_);
  } else if (decoded.meta.category == ZYDIS_CATEGORY_CALL ||
             target.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    add_indirect_branch(instruction, pc);
  } else {
    // The condition is in the low bits of the opcode, in the short form and in the long one.
    const auto condition = static_cast<std::uint8_t>(0x80 | (decoded.opcode & 0xf));
    branches_[branch_count_++] = {absolute(instruction, target, pc),
                                  is_conditional ? out_.branch({0x0f, condition}) : out_.jump()};
  }
  return is_conditional;
}

bool CodeCopier::add_instruction(const Instruction& instruction, std::uintptr_t pc) {
  const ZydisDecodedInstruction& decoded = instruction.decoded;
  const ZydisDecodedOperand* relative = relative_operand(instruction);
  Trapped* trapped = find_(pc);
  if (trapped && trapped->kind != Trapped::Kind::plain) trapped = nullptr;
  if (must_stay(instruction)) return has_refused_ = true;
  if (decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) return add_branch(instruction, pc);
  if (!trapped && !relative) {
    note_place(pc);
    out_.add_bytes(reinterpret_cast<const void*>(pc), decoded.length);
  } else if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA && decoded.operand_width == 64) {
    out_.set(instruction.operands()[0].reg.value, absolute(instruction, *relative, pc));
  } else if (uses(instruction, ZYDIS_REGISTER_RSP)) {
    has_refused_ = true;
  } else {
    add_with_other_address(instruction, pc, trapped);
  }
  return true;
}

void CodeCopier::add_straight_code(std::uintptr_t pc) {
  while (true) {
    if (instruction_count_ == kMostInstructions) return add_dispatch_to(pc);
    if (const std::uint8_t* known = copied(pc)) return A::aim(out_.jump(), known);
    std::uint8_t* const start = out_.next();
    const std::size_t places_before = place_count_;
    instructions_[instruction_count_++] = {pc, start};
    const std::optional<Instruction> instruction = decode(pc);
    has_refused_ = !instruction;
    const bool goes_on = instruction && add_instruction(*instruction, pc);
    has_refused_ |= !out_.is_fine();
    if (has_refused_) {
      out_.go_back(start);
      place_count_ = places_before;
      return out_.jump_far(pc);
    }
    if (!goes_on) return;
    pc += instruction->decoded.length;
  }
}

CodeCopier::Copy* CodeCopier::copy_from(std::uintptr_t pc) {
  constexpr std::size_t kLongestCopy = 512 * kMostInstructions;
  constexpr std::size_t kAlignment = 64;
  const auto used = static_cast<std::size_t>(out_.next() - room_.data());
  if (room_.size() - used < kLongestCopy || places_.size() - place_count_ < 2 * kMostInstructions)
    return nullptr;
  offset_of_copy_ = static_cast<std::uint32_t>(((used / kAlignment) + 1) * kAlignment);
  auto* made = new (&room_[offset_of_copy_]) Copy{pc};
  out_.go_back(reinterpret_cast<std::uint8_t*>(made->code()));
  instruction_count_ = branch_count_ = 0;
  add_straight_code(pc);
  if (has_refused_ && instruction_count_ == 1) return out_.go_back(&room_[used]), nullptr;
  for (std::size_t index = 0; index < branch_count_; ++index) {
    const auto [target, branch] = branches_[index];
    const std::uint8_t* known = copied(target);
    A::aim(branch, known ? known : out_.next());
    if (!known) add_straight_code(target);
  }
  finished_places_ = place_count_;
  return made;
}

}  // namespace mapsan
