#include "plugins/cpu/kernel_reader.h"

#include <dlfcn.h>
#include <unwind.h>

#include <map>
#include <set>
#include <string>
#include <utility>

#include "observe/instructions/instruction.h"
#include "process/imports.h"
#include "process/own_memory.h"
#include "shadow/caps.h"

namespace mapsan::cpu {
namespace {

// Such a library names none of the program's variables, and calls only functions that it is given.
bool is_foreign(const LoadedModule& module) {
  const auto is_named = [&](std::string_view name) { return module.file_name().starts_with(name); };
  return (module.library() != Library::program && module.library() != Library::device_image) ||
         std::ranges::any_of(
             std::array{"libm.so", "libmvec.so", "libgcc_s.so", "libquadmath.so", "libatomic.so"},
             is_named);
}

bool is_function(std::uintptr_t address) {
  // The unwinder takes its argument for a return address.
  return _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(address + 1)) ==
         reinterpret_cast<void*>(address);
}

std::uintptr_t address_in(std::uintptr_t place) {
  std::uintptr_t value = 0;
  read_own_memory(place, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

bool reads_no_arrays(const LoadedModule& library, std::string_view routine) {
  constexpr std::array kRoutines = {"__kmpc_", "GOMP_",  "GOACC_",        "omp_",
                                    "acc_",    "__tls_", "memset",        "malloc",
                                    "free",    "abort",  "__assert_fail", "__stack_chk"};
  return library.file_name().starts_with("libm") ||
         std::ranges::any_of(kRoutines,
                             [&](const char* each) { return routine.starts_with(each); });
}

// The entry of the import table that the code jumps through at once, or 0.
std::uintptr_t slot_of_stub(std::uintptr_t pc) {
  const std::optional<Instruction> first = decode(pc);
  if (!first) return 0;
  pc += first->decoded.length;
  if (first->decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64) return slot_of_stub(pc);
  if (first->decoded.mnemonic != ZYDIS_MNEMONIC_JMP) return 0;
  const ZydisDecodedOperand& target = first->operands().front();
  return target.type == ZYDIS_OPERAND_TYPE_MEMORY && target.mem.base == ZYDIS_REGISTER_RIP
             ? pc + target.mem.disp.value
             : 0;
}

bool is_general(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
         ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_GPR64;
}

class KernelReader {
 public:
  explicit KernelReader(const SupportAt& support_at) : support_at_(support_at) {}

  std::optional<KernelCode> read(std::uintptr_t kernel) {
    enter(kernel);
    while (is_complete_ && !paths_.empty()) {
      const Path path = paths_.back();
      paths_.pop_back();
      follow(path);
    }
    if (!is_complete_) return {};
    code_.has_unchecked_reads |= !std::ranges::includes(with_checks_, with_reads_);
    code_.may_store_addresses |= puts_integers_in_vectors_ && stores_vectors_;
    return std::move(code_);
  }

 private:
  struct Path {
    std::uintptr_t pc;
    std::uintptr_t function = pc;
    // RBP points to the function's frame.
    bool has_frame = false;
  };

  void enter(std::uintptr_t function, std::uintptr_t caller = 0) {
    const auto [known, is_new] = functions_.try_emplace(function);
    if (is_new) known->second = support_at_(function);
    const Support support = known->second;
    if (support != Support::is_none) with_checks_.insert(caller);
    if (!is_new) return;
    code_.may_store_addresses |= support == Support::may_copy;
    if (support == Support::is_none) paths_.push_back({function});
  }

  void follow(Path path) {
    const std::optional<LoadedModule> module = module_holding(path.pc);
    is_complete_ &= module.has_value();
    if (!module || is_foreign(*module)) return;
    while (is_complete_ && seen_.insert(path.pc).second) {
      const std::optional<Instruction> instruction = decode(path.pc);
      is_complete_ = instruction && seen_.size() <= caps::kKernelInstructionsRead;
      if (!instruction) return;
      path.pc += instruction->decoded.length;
      const ZydisInstructionCategory kind = instruction->decoded.meta.category;
      if (kind == ZYDIS_CATEGORY_RET || named(*instruction, {"ud2", "hlt", "int3"})) return;
      if (kind == ZYDIS_CATEGORY_CALL || kind == ZYDIS_CATEGORY_COND_BR ||
          kind == ZYDIS_CATEGORY_UNCOND_BR) {
        branch(*module, *instruction, path);
        // A call may be the last instruction of its function, and never return.
        if (kind == ZYDIS_CATEGORY_UNCOND_BR || is_function(path.pc)) return;
      } else if (kind != ZYDIS_CATEGORY_NOP && kind != ZYDIS_CATEGORY_WIDENOP) {
        note_addresses(*module, *instruction, path.pc);
        note_stores(*instruction, path);
        note_reads(*instruction, path);
        code_.has_atomics |= (instruction->decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0;
      }
    }
  }

  // `path` has the address of the next instruction.
  void branch(const LoadedModule& module, const Instruction& instruction, Path path) {
    const ZydisDecodedOperand& target = instruction.operands().front();
    if (target.type == ZYDIS_OPERAND_TYPE_MEMORY && target.mem.base == ZYDIS_REGISTER_RIP)
      return enter_import(module, path.pc + target.mem.disp.value, path.function);
    if (target.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      is_complete_ = false;
      return;
    }
    path.pc += target.imm.value.s;
    if (instruction.decoded.meta.category != ZYDIS_CATEGORY_CALL) {
      if (is_function(path.pc)) path.function = path.pc;
      paths_.push_back(path);
    } else if (const std::uintptr_t slot = slot_of_stub(path.pc)) {
      enter_import(module, slot, path.function);
    } else {
      enter(path.pc, path.function);
    }
  }

  void enter_import(const LoadedModule& module, std::uintptr_t slot, std::uintptr_t caller) {
    const std::string name(import_at(module, slot));
    std::uintptr_t function = address_in(slot);
    // The loader binds a function at its first call.
    if (module.contains(function))
      function = HostAddress(look_up(RTLD_DEFAULT, name.c_str())).value();
    is_complete_ &= !name.empty() && function != 0 && !module.contains(function);
    for (const std::string_view copies : {"memcpy", "mempcpy", "memmove", "__atomic_"})
      code_.may_store_addresses |= name.find(copies) != std::string::npos;
    for (const std::string_view guards :
         {"atomic", "_critical", "omp_set_lock", "omp_set_nest_lock"})
      code_.has_atomics |= name.find(guards) != std::string::npos;
    if (!is_complete_) return;
    // Rebuilt code checks the operands of these before it calls them.
    if (name == "memcpy" || name == "memmove") {
      with_reads_.insert(caller);
    } else if (const std::optional<LoadedModule> holder = module_holding(function)) {
      code_.has_unchecked_reads |= is_foreign(*holder) && !reads_no_arrays(*holder, name);
    }
    enter(function, caller);
  }

  void take_address(const LoadedModule& module, std::uintptr_t address) {
    // Code for very large data finds its variables by their distances from this table.
    is_complete_ &= address != module.dynamic_address(DT_PLTGOT);
    if (is_function(address)) return enter(address);
    code_.bases.emplace_back(address);
  }

  // The place may be a constant, or an entry of the loader's table, that holds an address.
  void use(const LoadedModule& module, std::uintptr_t place, const ZydisDecodedOperand& operand,
           bool may_be_shifted) {
    code_.used.emplace_back(place);
    for (std::size_t done = 0; reads(operand) && done + 8 <= operand.size / 8U; done += 8) {
      const std::uintptr_t value = address_in(place + done);
      const std::optional<LoadedModule> holder = module_holding(value);
      if (!holder || is_foreign(*holder)) continue;
      if (may_be_shifted || is_function(value)) {
        take_address(module, value);
      } else {
        code_.used.emplace_back(value);
      }
    }
  }

  void note_addresses(const LoadedModule& module, const Instruction& instruction,
                      std::uintptr_t next) {
    // In an executable at a fixed address, a number may be an address.
    const auto note_number = [&](std::int64_t number, bool may_be_shifted) {
      const bool is_large = std::cmp_greater(std::abs(number / 2), caps::kShiftOfAddress / 2);
      if (module.bias == 0 && (module.contains(number) || (may_be_shifted && is_large)))
        take_address(module, number);
    };
    for (const ZydisDecodedOperand& operand : instruction.operands()) {
      if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        note_number(operand.imm.value.s, instruction.decoded.operand_width == 64 &&
                                             instruction.decoded.raw.imm[0].size <= 32 &&
                                             named(instruction, {"mov", "add", "sub"}));
      }
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.segment == ZYDIS_REGISTER_FS ||
          operand.mem.base == ZYDIS_REGISTER_RSP)
        continue;
      if (operand.mem.base != ZYDIS_REGISTER_RIP) {
        note_number(operand.mem.disp.value, true);
      } else if (operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
        take_address(module, next + operand.mem.disp.value);
      } else {
        // Only the constants for vector registers hold shifted addresses.
        use(module, next + operand.mem.disp.value, operand,
            std::ranges::none_of(instruction.operands(), is_general));
      }
    }
  }

  void note_reads(const Instruction& instruction, const Path& path) {
    for (const ZydisDecodedOperand& operand : instruction.operands()) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || !reads(operand) ||
          operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        continue;
      const ZydisRegister base = operand.mem.base;
      if (base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_RIP &&
          operand.mem.segment != ZYDIS_REGISTER_FS &&
          (base != ZYDIS_REGISTER_RBP || !path.has_frame))
        with_reads_.insert(path.function);
    }
  }

  void note_stores(const Instruction& instruction, Path& path) {
    const std::span operands =
        instruction.operands().first(instruction.decoded.operand_count_visible);
    const auto is_register = [&](std::size_t index, ZydisRegister name) {
      return index < operands.size() && is_general(operands[index]) &&
             operands[index].reg.value == name;
    };
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_MOV && is_register(0, ZYDIS_REGISTER_RBP))
      path.has_frame = is_register(1, ZYDIS_REGISTER_RSP);
    const bool has_integer = std::ranges::any_of(operands, [](const ZydisDecodedOperand& each) {
      return reads(each) && (is_general(each) || each.type == ZYDIS_OPERAND_TYPE_IMMEDIATE);
    });
    const bool is_string = instruction.decoded.meta.category == ZYDIS_CATEGORY_STRINGOP;
    code_.may_store_addresses |= is_string && named(instruction, {"movs"});
    if (!operands.empty() && operands.front().type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands.size() > 1 && (has_integer || operands.back().type == ZYDIS_OPERAND_TYPE_MEMORY)) {
      puts_integers_in_vectors_ |=
          !is_general(operands.front()) &&
          named(instruction, {"movq", "pinsrq", "movdq", "movhps", "broadcastq"});
    }
    for (const ZydisDecodedOperand& operand : operands) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || !writes(operand) || operand.size < 64 ||
          operand.mem.base == ZYDIS_REGISTER_RSP ||
          (operand.mem.base == ZYDIS_REGISTER_RBP && path.has_frame))
        continue;
      (has_integer ? code_.may_store_addresses : stores_vectors_) = true;
    }
  }

  const SupportAt& support_at_;
  std::vector<Path> paths_;
  std::map<std::uintptr_t, Support> functions_;
  // The functions that read through a pointer, and those that call one of mapsan's checks.
  std::set<std::uintptr_t> with_reads_;
  std::set<std::uintptr_t> with_checks_;
  std::set<std::uintptr_t> seen_;
  KernelCode code_;
  bool is_complete_ = true;
  bool puts_integers_in_vectors_ = false;
  bool stores_vectors_ = false;
};

}  // namespace

std::optional<KernelCode> read_kernel(const void* kernel, const SupportAt& support_at) {
  return KernelReader(support_at).read(HostAddress(kernel).value());
}

}  // namespace mapsan::cpu
