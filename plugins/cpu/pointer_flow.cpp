#include "plugins/cpu/pointer_flow.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "observe/instructions/instruction.h"
#include "process/imports.h"
#include "shadow/caps.h"

namespace mapsan::cpu {
namespace {

constexpr std::array kArgumentRegisters = {ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
                                           ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX,
                                           ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9};
constexpr std::array kSurviveCalls = {ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
                                      ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14,
                                      ZYDIS_REGISTER_R15};
constexpr std::int64_t kSlot = 8;
// Stands for a piece of the stack whose size is not known.
constexpr std::int64_t kGap = std::int64_t{1} << 32;

// What a register or a slot of the stack holds. Places on the stack count from the kernel's entry.
struct Value {
  enum class Kind : std::uint8_t {
    other,
    // The address of code, which may become the body of a parallel region.
    code,
    // The address of the slot at `number`.
    slot,
    // An address in the same frame, at `number` or above.
    in_frame,
    // The parameter, or something that was computed from it.
    parameter,
  };

  Kind kind = Kind::other;
  std::int64_t number = 0;

  [[nodiscard]] bool is_on_stack() const { return kind == Kind::slot || kind == Kind::in_frame; }
  auto operator<=>(const Value&) const = default;
};
using Kind = Value::Kind;
constexpr Value kParameter{Kind::parameter};

// For what is computed from two values.
Value combined(Value one, Value other) {
  if (one == kParameter || other == kParameter) return kParameter;
  if (one.is_on_stack() && other.is_on_stack())
    return {Kind::in_frame, std::min(one.number, other.number)};
  if (other.is_on_stack()) one = other;
  return one.is_on_stack() ? Value{Kind::in_frame, one.number} : Value();
}

template <typename Key>
Value value_in(const std::map<Key, Value>& values, Key key) {
  const auto found = values.find(key);
  return found == values.end() ? Value() : found->second;
}

template <typename Key>
void set_in(std::map<Key, Value>& values, Key key, Value value) {
  value.kind == Kind::other ? void(values.erase(key)) : void(values[key] = value);
}

// One way through the kernel's code.
struct Path {
  struct Call {
    std::uintptr_t returns_to = 0;
    // The caller's stack pointer, and the end of the frame that has been called.
    std::int64_t stack_pointer = 0;
    std::int64_t frame_end = 0;
    auto operator<=>(const Call&) const = default;
  };

  std::uintptr_t pc = 0;
  std::map<ZydisRegister, Value> registers{{ZYDIS_REGISTER_RSP, {Kind::slot}}};
  std::map<std::int64_t, Value> slots;
  std::vector<Call> calls;

  std::int64_t& stack_pointer() { return registers[ZYDIS_REGISTER_RSP].number; }

  [[nodiscard]] bool has_parameter() const {
    const auto is_it = [](const auto& each) { return each.second == kParameter; };
    return std::ranges::any_of(registers, is_it) || std::ranges::any_of(slots, is_it);
  }

  // The slots from this one to the end of its frame.
  [[nodiscard]] auto rest_of_frame(std::int64_t slot) const {
    std::int64_t end = slot < 0 ? 0 : INT64_MAX;
    for (const Call& call : calls) end = slot < call.frame_end ? call.frame_end : end;
    return std::ranges::subrange(slots.lower_bound(slot), slots.lower_bound(end));
  }

  // Whether code that has the value could come by the parameter. The size of a variable is not known.
  [[nodiscard]] bool leads_to_parameter(Value value) const {
    std::set<Value> seen{value};
    for (std::vector open{value}; !open.empty();) {
      const Value next = open.back();
      open.pop_back();
      if (next == kParameter) return true;
      if (!next.is_on_stack()) continue;
      for (const auto& [slot, held] : rest_of_frame(next.number)) {
        if (seen.insert(held).second) open.push_back(held);
      }
    }
    return false;
  }

  auto operator<=>(const Path&) const = default;
};

// How many of a library routine's first arguments may be followed. Nothing if the routine is not known.
std::optional<std::size_t> followed_arguments(std::string_view routine) {
  constexpr std::array<std::string_view, 21> kOfRuntime = {"__kmpc_for_",
                                                           "__kmpc_dispatch_",
                                                           "__kmpc_push_",
                                                           "__kmpc_global_",
                                                           "__kmpc_barrier",
                                                           "__kmpc_critical",
                                                           "__kmpc_single",
                                                           "__kmpc_master",
                                                           "__kmpc_reduce",
                                                           "__kmpc_serialized",
                                                           "__kmpc_end_",
                                                           "omp_get_",
                                                           "omp_is_",
                                                           "GOMP_teams",
                                                           "GOMP_barrier",
                                                           "GOMP_atomic_",
                                                           "GOMP_critical_",
                                                           "GOMP_reduction_",
                                                           "GOMP_has_masked_",
                                                           "GOMP_loop_static_worksharing",
                                                           "GOMP_distribute_static_"};
  constexpr std::array<std::string_view, 15> kOfNumbers = {"sqrt",  "cbrt",  "exp",  "log",  "pow",
                                                           "sin",   "cos",   "tan",  "tanh", "atan",
                                                           "atan2", "floor", "ceil", "fmod", "erf"};
  if (std::ranges::any_of(kOfRuntime, [&](auto each) { return routine.starts_with(each); }) ||
      std::ranges::any_of(kOfNumbers, [&](std::string_view each) {
        return routine.starts_with(each) && (routine == each || routine.substr(each.size()) == "f");
      }))
    return 0;
  if (routine == "memset") return 1;
  return routine == "memcpy" || routine == "memmove" ? std::optional<std::size_t>(2) : std::nullopt;
}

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
    if (std::ranges::any_of(instruction_.operands(), [&](const ZydisDecodedOperand& each) {
          return is_memory(each) && address_of(each) == kParameter;
        }))
      return Outcome::may_follow;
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
        if (instruction_.decoded.mnemonic == ZYDIS_MNEMONIC_UD2) return Outcome::ends;
        return move_data() ? Outcome::goes_on : Outcome::may_follow;
    }
  }

 private:
  static bool is_memory(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN;
  }
  static bool is_stack_pointer(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == ZYDIS_REGISTER_RSP;
  }

  [[nodiscard]] Value held_by(ZydisRegister name) const {
    return value_in(path_.registers, widest(name));
  }

  [[nodiscard]] Value address_of(const ZydisDecodedOperand& operand) const {
    const std::int64_t displacement = operand.mem.disp.value;
    if (operand.mem.base == ZYDIS_REGISTER_RIP)
      return {Kind::code, static_cast<std::int64_t>(path_.pc) + displacement};
    Value base = held_by(operand.mem.base);
    if (base.kind == Kind::slot) base.number += displacement;
    return base.kind == Kind::slot && operand.mem.index == ZYDIS_REGISTER_NONE
               ? base
               : combined(base, held_by(operand.mem.index));
  }

  [[nodiscard]] Value value_of(const ZydisDecodedOperand& operand) const {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return held_by(operand.reg.value);
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return {};
    const Value address = address_of(operand);
    if (!is_memory(operand)) return address;
    if (address.kind != Kind::slot) return path_.leads_to_parameter(address) ? kParameter : Value();
    if (operand.size / 8 == kSlot) return value_in(path_.slots, address.number);
    Value all;
    for (std::int64_t offset = 0; offset + kSlot <= operand.size / 8; offset += kSlot)
      all = combined(all, value_in(path_.slots, address.number + offset));
    return all;
  }

  // Returns false if the value may get to where it cannot be traced.
  bool assign(const ZydisDecodedOperand& operand, Value value) {
    // No pointer survives in fewer than 64 bits.
    if (operand.size < 64) value = {};
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      const Value address = address_of(operand);
      // A kernel may store the parameter itself in device memory, for the host.
      if (address.kind != Kind::slot)
        return (value == kParameter && !address.is_on_stack()) || !path_.leads_to_parameter(value);
      for (std::int64_t offset = 0; offset + kSlot <= operand.size / 8; offset += kSlot)
        set_in(path_.slots, address.number + offset, value);
    } else if (is_stack_pointer(operand)) {
      // The code makes room for an array of variable length, or aligns the stack.
      move_stack_pointer(value.kind == Kind::slot ? value.number : path_.stack_pointer() - kGap);
    } else if (const ZydisRegister name = widest(operand.reg.value);
               name != ZYDIS_REGISTER_NONE && operand.size >= 32) {
      const bool replaces = (operand.actions & ZYDIS_OPERAND_ACTION_WRITE) != 0;
      set_in(path_.registers, name, replaces ? value : combined(value, held_by(name)));
    }
    return true;
  }

  void move_stack_pointer(std::int64_t place) {
    path_.slots.erase(path_.slots.begin(), path_.slots.lower_bound(place));
    path_.stack_pointer() = place;
  }

  Value pop() {
    const Value top = value_in(path_.slots, path_.stack_pointer());
    move_stack_pointer(path_.stack_pointer() + kSlot);
    return top;
  }

  bool move_data() {
    const auto operands = instruction_.operands();
    const ZydisMnemonic mnemonic = instruction_.decoded.mnemonic;
    switch (mnemonic) {
      case ZYDIS_MNEMONIC_PUSH: {
        const Value pushed = value_of(operands[0]);
        return set_in(path_.slots, path_.stack_pointer() -= kSlot, pushed), true;
      }
      case ZYDIS_MNEMONIC_POP:
        return assign(operands[0], pop());
      case ZYDIS_MNEMONIC_LEAVE:
        if (held_by(ZYDIS_REGISTER_RBP).kind != Kind::slot) return false;
        move_stack_pointer(held_by(ZYDIS_REGISTER_RBP).number);
        return set_in(path_.registers, ZYDIS_REGISTER_RBP, pop()), true;
      case ZYDIS_MNEMONIC_MOV:
      case ZYDIS_MNEMONIC_LEA:
        return assign(operands[0], value_of(operands[1]));
      case ZYDIS_MNEMONIC_ADD:
      case ZYDIS_MNEMONIC_SUB:
        if (is_stack_pointer(operands[0]) && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
          const std::int64_t sign = mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1;
          return move_stack_pointer(path_.stack_pointer() + (sign * operands[1].imm.value.s)), true;
        }
        // What lies below the stack pointer is a new array.
        if (mnemonic == ZYDIS_MNEMONIC_SUB && value_of(operands[0]) == held_by(ZYDIS_REGISTER_RSP))
          return assign(operands[0], {});
        break;
      case ZYDIS_MNEMONIC_XOR:
        if (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[0].reg.value == operands[1].reg.value)
          return assign(operands[0], {});
        break;
      default:
        break;
    }
    Value result;
    for (const ZydisDecodedOperand& operand : operands) {
      if (reads(operand)) result = combined(result, value_of(operand));
    }
    return std::ranges::all_of(operands, [&](const ZydisDecodedOperand& operand) {
      return !writes(operand) || assign(operand, result);
    });
  }

  Outcome branch(std::uintptr_t here, ZydisInstructionCategory category,
                 std::vector<Path>& branches) {
    const ZydisDecodedOperand& target = instruction_.operands()[0];
    const std::uintptr_t next = path_.pc;
    if (category == ZYDIS_CATEGORY_COND_BR) branches.push_back(path_);
    if (category == ZYDIS_CATEGORY_CALL) {
      if (path_.calls.size() == caps::kCallsOfKernel) return Outcome::may_follow;
      path_.calls.push_back({next, path_.stack_pointer(), path_.stack_pointer()});
      path_.stack_pointer() -= kSlot;
    }
    if (target.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      ZyanU64 destination = 0;
      ZydisCalcAbsoluteAddress(&instruction_.decoded, &target, here, &destination);
      path_.pc = destination;
      return Outcome::goes_on;
    }
    // Through the import table it is another library; through a register it may be a jump table.
    if (is_memory(target) && target.mem.base == ZYDIS_REGISTER_RIP)
      return enter_library(
          import_at(image_, next + static_cast<std::uintptr_t>(target.mem.disp.value)));
    return category == ZYDIS_CATEGORY_CALL ? enter_library("") : Outcome::may_follow;
  }

  Outcome enter_library(std::string_view routine) {
    if (routine == "__kmpc_fork_call" || routine == "__kmpc_fork_teams") return fork();
    if (routine == "GOMP_parallel") return call_with_argument();
    const std::optional<std::size_t> count = followed_arguments(routine);
    const auto passes = [&](ZydisRegister each) { return path_.leads_to_parameter(held_by(each)); };
    if (std::ranges::any_of(
            std::span(kArgumentRegisters).first(count.value_or(kArgumentRegisters.size())),
            passes) ||
        (!count && path_.leads_to_parameter({Kind::slot, path_.stack_pointer() + kSlot})))
      return Outcome::may_follow;
    std::erase_if(path_.registers, [](const auto& each) {
      return std::ranges::count(kSurviveCalls, each.first) == 0;
    });
    return leave_function();
  }

  // The runtime calls the body with two arguments of its own in place of the call's first three.
  Outcome fork() {
    const Value body = held_by(ZYDIS_REGISTER_RDX);
    if (body.kind != Kind::code) return Outcome::may_follow;
    const std::int64_t first_on_stack = path_.stack_pointer() + kSlot;
    for (std::size_t index = 0; index < kArgumentRegisters.size(); ++index) {
      set_in(path_.registers, kArgumentRegisters.at(index),
             index < 2                               ? Value()
             : index + 1 < kArgumentRegisters.size() ? held_by(kArgumentRegisters.at(index + 1))
                                                     : value_in(path_.slots, first_on_stack));
    }
    // The copy of the arguments, whose number is not known, lies below all that is in use.
    const std::int64_t entry = path_.stack_pointer() + path_.stack_pointer() - kGap;
    const auto passed = path_.rest_of_frame(first_on_stack);
    for (const auto& [slot, value] : std::vector(passed.begin(), passed.end())) {
      if (slot > first_on_stack) path_.slots[entry + slot - first_on_stack] = value;
    }
    if (path_.calls.empty()) path_.calls.emplace_back();
    path_.calls.back().frame_end = path_.stack_pointer() = entry;
    path_.pc = static_cast<std::uintptr_t>(body.number);
    return Outcome::goes_on;
  }

  // The runtime calls its first argument with its second.
  Outcome call_with_argument() {
    const Value body = held_by(ZYDIS_REGISTER_RDI);
    if (body.kind != Kind::code) return Outcome::may_follow;
    set_in(path_.registers, ZYDIS_REGISTER_RDI, held_by(ZYDIS_REGISTER_RSI));
    path_.pc = static_cast<std::uintptr_t>(body.number);
    return Outcome::goes_on;
  }

  Outcome leave_function() {
    if (path_.calls.empty() || path_.calls.back().returns_to == 0) return Outcome::ends;
    path_.pc = path_.calls.back().returns_to;
    move_stack_pointer(path_.calls.back().stack_pointer);
    path_.calls.pop_back();
    return Outcome::goes_on;
  }

  const LoadedModule& image_;
  Path& path_;
  const Instruction& instruction_;
};

}  // namespace

bool may_follow(const LoadedModule& image, const void* kernel, KernelParameter parameter) {
  Path entry{.pc = reinterpret_cast<std::uintptr_t>(kernel)};
  const auto index = static_cast<std::int64_t>(parameter.index);
  if (parameter.passing != Passing::one_by_one) {
    const bool has_value = parameter.passing == Passing::array_of_values;
    entry.registers[kArgumentRegisters.front()] = {Kind::slot, kGap};
    entry.slots[kGap + (index * kSlot)] = has_value ? kParameter : Value{Kind::slot, 2 * kGap};
    if (!has_value) entry.slots[2 * kGap] = kParameter;
  } else if (parameter.index < kArgumentRegisters.size()) {
    entry.registers[kArgumentRegisters.at(parameter.index)] = kParameter;
  } else {
    entry.slots[(index - std::ssize(kArgumentRegisters) + 1) * kSlot] = kParameter;
  }
  std::vector<Path> open = {entry};
  std::set<Path> seen;
  for (int steps = 0; !open.empty();) {
    Path path = std::move(open.back());
    open.pop_back();
    while (path.has_parameter() && seen.insert(path).second) {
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
