#include "plugins/cpu/pointer_flow.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "observe/instructions/instruction.h"
#include "process/imports.h"
#include "shadow/caps.h"

namespace mapsan::cpu {
namespace {

constexpr std::array kArgumentRegisters = {ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
                                           ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX,
                                           ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9};
constexpr std::int64_t kSlot = 8;

// Stack offsets count from the stack pointer at the kernel's entry.
struct Path {
  std::uintptr_t pc = 0;
  std::int64_t stack_pointer = 0;
  std::optional<std::int64_t> frame_pointer;
  // Where the parameter's value is.
  std::set<ZydisRegister> registers;
  std::set<std::int64_t> slots;
  // The lowest stack address that has been in a register: any load or callee may reach what is above.
  std::int64_t exposed_from = INT64_MAX;
  // Addresses of code, one of which may become the body of a parallel region.
  std::map<ZydisRegister, std::uintptr_t> functions;
  std::vector<std::pair<std::uintptr_t, std::optional<std::int64_t>>> callers;

  [[nodiscard]] bool exposed() const { return slots.lower_bound(exposed_from) != slots.end(); }

  bool operator<(const Path& other) const {
    return std::tie(pc, stack_pointer, frame_pointer, registers, slots, exposed_from, callers) <
           std::tie(other.pc, other.stack_pointer, other.frame_pointer, other.registers,
                    other.slots, other.exposed_from, other.callers);
  }
};

enum class Outcome : std::uint8_t { goes_on, ends, may_follow };

class Walker {
 public:
  Walker(const LoadedModule& image, Path& path, const Instruction& instruction)
      : image_(image), path_(path), instruction_(instruction) {}

  Outcome step(std::vector<Path>& branches) {
    const std::uintptr_t here = path_.pc;
    path_.pc += instruction_.decoded.length;
    const ZydisInstructionCategory category = instruction_.decoded.meta.category;
    if (category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP)
      return Outcome::goes_on;
    if (std::ranges::any_of(instruction_.operands(),
                            [&](const auto& each) { return follows(each); })) {
      return Outcome::may_follow;
    }
    switch (category) {
      case ZYDIS_CATEGORY_COND_BR:
      case ZYDIS_CATEGORY_UNCOND_BR:
      case ZYDIS_CATEGORY_CALL:
        return branch(here, category, branches);
      case ZYDIS_CATEGORY_RET:
        return leave_function();
      case ZYDIS_CATEGORY_INTERRUPT:
        return Outcome::ends;
      default:
        return instruction_.decoded.mnemonic == ZYDIS_MNEMONIC_UD2 ? Outcome::ends : move_data();
    }
  }

 private:
  [[nodiscard]] bool holds(ZydisRegister name) const {
    return path_.registers.contains(widest(name));
  }

  [[nodiscard]] bool follows(const ZydisDecodedOperand& operand) const {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
           (holds(operand.mem.base) || holds(operand.mem.index));
  }

  [[nodiscard]] std::optional<std::int64_t> stack_offset(ZydisRegister base) const {
    if (base == ZYDIS_REGISTER_RSP) return path_.stack_pointer;
    return base == ZYDIS_REGISTER_RBP ? path_.frame_pointer : std::nullopt;
  }

  [[nodiscard]] std::optional<std::int64_t> slot_of(const ZydisDecodedOperand& operand) const {
    const std::optional<std::int64_t> base = stack_offset(operand.mem.base);
    if (!base || operand.mem.index != ZYDIS_REGISTER_NONE) return {};
    return *base + operand.mem.disp.value;
  }

  void expose(ZydisRegister base, std::int64_t displacement) {
    if (const std::optional<std::int64_t> offset = stack_offset(base)) {
      path_.exposed_from = std::min(path_.exposed_from, *offset + displacement);
    }
  }

  // The address of code that the instruction puts in its first operand, or 0.
  [[nodiscard]] std::uintptr_t function_moved() const {
    const auto operands = instruction_.operands();
    if (instruction_.decoded.mnemonic == ZYDIS_MNEMONIC_LEA &&
        operands[1].mem.base == ZYDIS_REGISTER_RIP) {
      return path_.pc + static_cast<std::uintptr_t>(operands[1].mem.disp.value);
    }
    if (instruction_.decoded.mnemonic != ZYDIS_MNEMONIC_MOV ||
        operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER)
      return 0;
    const auto known = path_.functions.find(operands[1].reg.value);
    return known == path_.functions.end() ? 0 : known->second;
  }

  bool carries(const ZydisDecodedOperand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      if (reads(operand) && operand.visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        expose(operand.reg.value, 0);
      return reads(operand) && holds(operand.reg.value);
    }
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return false;
    if (operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
      expose(operand.mem.base, operand.mem.disp.value);
      return holds(operand.mem.base) || holds(operand.mem.index);
    }
    if (!reads(operand)) return false;
    const std::optional<std::int64_t> slot = slot_of(operand);
    if (!slot) return path_.exposed();
    const auto first = path_.slots.upper_bound(*slot - kSlot);
    return first != path_.slots.end() && *first < *slot + (operand.size / 8);
  }

  void store(std::int64_t slot, std::int64_t size, bool carried) {
    for (std::int64_t offset = 0; offset + kSlot <= size; offset += kSlot) {
      if (carried) {
        path_.slots.insert(slot + offset);
      } else {
        path_.slots.erase(slot + offset);
      }
    }
  }

  // Returns whether the instruction does nothing but move the stack or frame pointer.
  bool moves_stack() {
    const auto operands = instruction_.operands();
    const ZydisMnemonic mnemonic = instruction_.decoded.mnemonic;
    const auto is = [&](std::size_t index, ZydisRegister name) {
      return index < operands.size() && operands[index].type == ZYDIS_OPERAND_TYPE_REGISTER &&
             operands[index].reg.value == name;
    };
    if (mnemonic == ZYDIS_MNEMONIC_MOV && is(0, ZYDIS_REGISTER_RBP) && is(1, ZYDIS_REGISTER_RSP)) {
      path_.frame_pointer = path_.stack_pointer;
      path_.registers.erase(ZYDIS_REGISTER_RBP);
      return true;
    }
    if ((mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB) ||
        !is(0, ZYDIS_REGISTER_RSP) || operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      return false;
    }
    path_.stack_pointer += (mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1) * operands[1].imm.value.s;
    if (mnemonic == ZYDIS_MNEMONIC_ADD)
      path_.slots.erase(path_.slots.begin(), path_.slots.lower_bound(path_.stack_pointer));
    return true;
  }

  Outcome move_data() {
    if (moves_stack()) return Outcome::goes_on;
    const auto operands = instruction_.operands();
    const ZydisMnemonic mnemonic = instruction_.decoded.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
      const bool saves_frame = operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                               operands[0].reg.value == ZYDIS_REGISTER_RBP;
      const bool carried = saves_frame ? holds(ZYDIS_REGISTER_RBP) : carries(operands[0]);
      store(path_.stack_pointer -= kSlot, kSlot, carried);
      return Outcome::goes_on;
    }
    bool carried = false;
    for (const ZydisDecodedOperand& operand : operands) carried |= carries(operand);
    if (mnemonic == ZYDIS_MNEMONIC_XOR && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[0].reg.value == operands[1].reg.value) {
      carried = false;
    }
    if (mnemonic == ZYDIS_MNEMONIC_POP) path_.stack_pointer += kSlot;
    for (const ZydisDecodedOperand& operand :
         mnemonic == ZYDIS_MNEMONIC_POP ? operands.first(1) : operands) {
      if (writes(operand) && !assign(operand, carried)) return Outcome::may_follow;
    }
    return Outcome::goes_on;
  }

  // Returns false if the stack pointer is lost.
  bool assign(const ZydisDecodedOperand& operand, bool carried) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      if (const auto slot = slot_of(operand)) store(*slot, operand.size / 8, carried);
      return !carried || slot_of(operand) || !stack_offset(operand.mem.base);
    }
    const ZydisRegister name = widest(operand.reg.value);
    if (name == ZYDIS_REGISTER_NONE) return true;
    if (name == ZYDIS_REGISTER_RBP) path_.frame_pointer.reset();
    path_.functions[name] = function_moved();
    const bool replaces = (operand.actions & ZYDIS_OPERAND_ACTION_WRITE) != 0 && operand.size >= 32;
    // No pointer survives in fewer than 64 bits.
    if (carried && operand.size >= 64) {
      path_.registers.insert(name);
    } else if (replaces) {
      path_.registers.erase(name);
    }
    return name != ZYDIS_REGISTER_RSP;
  }

  Outcome branch(std::uintptr_t here, ZydisInstructionCategory category,
                 std::vector<Path>& branches) {
    const ZydisDecodedOperand& target = instruction_.operands()[0];
    const bool calls = category == ZYDIS_CATEGORY_CALL;
    if (target.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      // Through a register it may be a jump table; through the import table it is another library.
      const bool imported =
          target.type == ZYDIS_OPERAND_TYPE_MEMORY && target.mem.base == ZYDIS_REGISTER_RIP;
      const std::string_view name =
          imported
              ? import_at(image_, path_.pc + static_cast<std::uintptr_t>(target.mem.disp.value))
              : "";
      if (name.starts_with("__kmpc_fork_")) {
        if (name.ends_with("_if") || !fork(calls, branches)) return Outcome::may_follow;
        return calls ? Outcome::goes_on : leave_function();
      }
      if (name.starts_with("__kmpc_for_") || name.starts_with("__kmpc_push_") ||
          name.starts_with("__kmpc_global_") || name.starts_with("__kmpc_barrier") ||
          name.starts_with("omp_get_") || name.starts_with("omp_is_")) {
        return calls ? Outcome::goes_on : leave_function();
      }
      const bool passes =
          std::ranges::any_of(kArgumentRegisters, [&](auto each) { return holds(each); });
      if ((!imported && !calls) || passes || !path_.slots.empty()) return Outcome::may_follow;
      return calls ? Outcome::goes_on : leave_function();
    }
    ZyanU64 destination = 0;
    ZydisCalcAbsoluteAddress(&instruction_.decoded, &target, here, &destination);
    if (category == ZYDIS_CATEGORY_COND_BR) branches.push_back(path_);
    if (calls) {
      if (path_.callers.size() == caps::kCallsOfKernel) return Outcome::may_follow;
      path_.callers.emplace_back(path_.pc, path_.frame_pointer);
      path_.stack_pointer -= kSlot;
    }
    path_.pc = destination;
    return Outcome::goes_on;
  }

  // The runtime calls the body with two arguments of its own in place of the call's first three.
  bool fork(bool calls, std::vector<Path>& branches) const {
    Path body{.pc = path_.functions[ZYDIS_REGISTER_RDX]};
    if (body.pc == 0 || path_.exposed()) return false;
    for (std::size_t index = 3; index < kArgumentRegisters.size(); ++index) {
      if (holds(kArgumentRegisters.at(index)))
        body.registers.insert(kArgumentRegisters.at(index - 1));
    }
    const std::int64_t first_on_stack = path_.stack_pointer + (calls ? 0 : kSlot);
    for (const std::int64_t slot : path_.slots) {
      if (slot == first_on_stack) body.registers.insert(kArgumentRegisters.back());
      if (slot > first_on_stack) body.slots.insert(slot - first_on_stack);
    }
    branches.push_back(body);
    return true;
  }

  Outcome leave_function() {
    if (path_.callers.empty()) return Outcome::ends;
    std::tie(path_.pc, path_.frame_pointer) = path_.callers.back();
    path_.callers.pop_back();
    path_.stack_pointer += kSlot;
    path_.slots.erase(path_.slots.begin(), path_.slots.lower_bound(path_.stack_pointer));
    return Outcome::goes_on;
  }

  const LoadedModule& image_;
  Path& path_;
  const Instruction& instruction_;
};

}  // namespace

bool may_follow(const LoadedModule& image, const void* kernel, std::size_t parameter) {
  Path entry{.pc = reinterpret_cast<std::uintptr_t>(kernel)};
  if (parameter < kArgumentRegisters.size()) {
    entry.registers.insert(kArgumentRegisters.at(parameter));
  } else {
    entry.slots.insert(static_cast<std::int64_t>(parameter - kArgumentRegisters.size() + 1) *
                       kSlot);
  }
  std::vector<Path> open = {entry};
  std::set<Path> seen;
  for (int steps = 0; !open.empty();) {
    Path path = std::move(open.back());
    open.pop_back();
    while ((!path.registers.empty() || !path.slots.empty()) && seen.insert(path).second) {
      const std::optional<Instruction> instruction =
          image.contains(path.pc) ? decode(path.pc) : std::nullopt;
      if (!instruction || ++steps > caps::kInstructionsOfKernel) return true;
      const Outcome outcome = Walker(image, path, *instruction).step(open);
      if (outcome == Outcome::may_follow) return true;
      if (outcome == Outcome::ends) break;
    }
  }
  return false;
}

}  // namespace mapsan::cpu
