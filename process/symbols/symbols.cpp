#include "process/symbols/symbols.h"

#define UNW_LOCAL_ONLY
#include <dwarf.h>
#include <libunwind.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "process/modules.h"
#include "process/symbols/classes.h"
#include "process/symbols/module.h"
#include "process/symbols/scopes.h"
#include "process/symbols/types.h"

namespace mapsan {
namespace {

// A loaded file's path and load bias.
using ModuleKey = std::pair<std::string, std::uintptr_t>;

// libunwind numbers these as DWARF does.
#ifdef __x86_64__
constexpr std::array kSurviveCalls = {UNW_X86_64_RBX, UNW_X86_64_RBP, UNW_X86_64_RSP,
                                      UNW_X86_64_R12, UNW_X86_64_R13, UNW_X86_64_R14,
                                      UNW_X86_64_R15};
#else
constexpr std::array kSurviveCalls = {UNW_AARCH64_X19, UNW_AARCH64_X20, UNW_AARCH64_X21,
                                      UNW_AARCH64_X22, UNW_AARCH64_X23, UNW_AARCH64_X24,
                                      UNW_AARCH64_X25, UNW_AARCH64_X26, UNW_AARCH64_X27,
                                      UNW_AARCH64_X28, UNW_AARCH64_X29, UNW_AARCH64_SP};
#endif

// The frame that a cursor has just left, which began at `low`. Nothing for that of a signal, or of the function that
// a signal has interrupted if it has not stored its return address.
std::optional<Frame> frame_left(unw_cursor_t& cursor, HostAddress low, std::uintptr_t pc) {
  unw_word_t top = 0;
  unw_word_t return_address = 0;
  unw_get_reg(&cursor, UNW_REG_SP, &top);
  unw_get_reg(&cursor, UNW_REG_IP, &return_address);
#ifdef __x86_64__
  const HostAddress slot(top - sizeof return_address);
  const HostAddress end = slot;
#else
  unw_save_loc_t saved{};
  unw_get_save_loc(&cursor, UNW_AARCH64_X30, &saved);
  const HostAddress slot(saved.type == UNW_SLT_MEMORY ? saved.u.addr : 0);
  const HostAddress end(top);
#endif
  if (slot < low || slot >= HostAddress(top)) return {};
  const auto in_slot = *static_cast<const std::uintptr_t*>(slot.pointer());
  // A signature is in the bits that no address uses.
  if ((in_slot ^ return_address) << 16 != 0) return {};
  return Frame{HostRange::between(low, end), return_address, pc, slot, in_slot};
}

// The innermost frame of this thread that is calling from `pc`.
std::optional<Activation> activation_of(std::uintptr_t pc) {
  unw_context_t context;
  unw_cursor_t cursor;
  unw_word_t value = 0;
  if (unw_getcontext(&context) != 0 || unw_init_local(&cursor, &context) != 0) return {};
  while (unw_step(&cursor) > 0) {
    if (unw_get_reg(&cursor, UNW_REG_IP, &value) != 0 || value != pc) continue;
    Activation activation;
    for (const int number : kSurviveCalls) {
      if (unw_get_reg(&cursor, number, &value) == 0) activation.registers.at(number) = value;
    }
    if (unw_step(&cursor) <= 0 || unw_get_reg(&cursor, UNW_REG_SP, &value) != 0) break;
    activation.canonical_frame_address = value;
    return activation;
  }
  return {};
}

class ElfSymbols final : public Symbols {
 public:
  explicit ElfSymbols(Lock& lock) : lock_(lock) {}

  std::size_t backtrace(std::span<std::uintptr_t> calls) override {
    const auto count = static_cast<std::size_t>(
        unw_backtrace(reinterpret_cast<void**>(calls.data()), static_cast<int>(calls.size())));
#ifdef __aarch64__
    // Some versions of libunwind give the byte before a return address. Each instruction has four.
    for (std::uintptr_t& call : calls.first(count)) call = (call + 3) & ~std::uintptr_t{3};
#endif
    return count;
  }

  std::size_t frames(HostAddress from, std::span<Frame> found) override {
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t pc = 0;
    unw_word_t low = 0;
    if (unw_getcontext(&context) != 0 || unw_init_local(&cursor, &context) != 0) return 0;
    std::size_t count = 0;
    while (count < found.size() && unw_get_reg(&cursor, UNW_REG_IP, &pc) == 0 &&
           unw_get_reg(&cursor, UNW_REG_SP, &low) == 0 && unw_step(&cursor) > 0) {
      unw_word_t top = 0;
      unw_get_reg(&cursor, UNW_REG_SP, &top);
      if (HostAddress(top) <= from) continue;
      const std::optional<Frame> frame = frame_left(cursor, HostAddress(low), pc);
      if (!frame) break;
      found[count++] = *frame;
    }
    return count;
  }

  std::optional<Object> object_at(HostAddress address) override {
    const std::scoped_lock held(lock_);
    Module* module = module_at(address.value());
    return module ? module->object_at(address) : std::nullopt;
  }

  std::vector<Location> locate(std::uintptr_t pc) override {
    const std::scoped_lock held(lock_);
    Module* module = module_at(pc - 1);
    return module ? module->locate(pc) : std::vector<Location>(1);
  }

  std::optional<bool> is_in_fortran(std::uintptr_t pc) override {
    const std::scoped_lock held(lock_);
    Module* module = module_at(pc - 1);
    const std::optional<Module::Unit> unit = module ? module->unit_at(pc - 1) : std::nullopt;
    return unit ? std::optional(is_fortran(unit->die)) : std::nullopt;
  }

  std::optional<bool> member_is_pointer(std::uintptr_t pc, std::string_view member,
                                        int line) override {
    const std::scoped_lock held(lock_);
    const auto [known, is_new] = pointer_members_.try_emplace({pc, std::string(member), line});
    if (!is_new) return known->second;
    if (std::optional<Dwarf_Die> type = type_at(pc, member, line)) {
      const int tag = dwarf_tag(&*type);
      // A struct as wide as a pointer may be a smart pointer, which is as good as one.
      known->second =
          tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type && tag != DW_TAG_array_type;
    }
    return known->second;
  }

  std::optional<Shape> shape_of(std::uintptr_t pc, std::string_view variable, int line) override {
    const std::scoped_lock held(lock_);
    const auto [known, is_new] = shapes_.try_emplace({pc, std::string(variable), line});
    if (!is_new) return known->second;
    const std::string_view root = variable.substr(0, variable.find_first_of(".-"));
    std::optional<Dwarf_Die> type = type_at(pc, root, line);
    if (type) type = type_along(*type, variable.substr(root.size()));
    if (type) known->second = shape_of_type(*type);
    return known->second;
  }

  bool has_left_scope(std::uintptr_t pc, std::string_view variable,
                      std::span<const std::uintptr_t> calls) override {
    const std::scoped_lock held(lock_);
    const std::vector<Dwarf_Die> around = scopes_at(pc);
    const auto own = std::ranges::find_if(
        around.rbegin(), around.rend(), [&](Dwarf_Die scope) { return declares(scope, variable); });
    if (own == around.rend()) return false;
    bool is_in_function = false;
    for (const std::uintptr_t call : calls) {
      const std::vector<Dwarf_Die> later = scopes_at(call);
      if (std::ranges::count(later, own->addr, &Dwarf_Die::addr) > 0) return false;
      is_in_function |= !later.empty() && later.front().addr == around.front().addr;
    }
    return is_in_function;
  }

  std::vector<std::optional<Name>> variables(std::uintptr_t pc, std::span<const Wanted> wanted,
                                             std::string_view directive) override {
    const std::scoped_lock held(lock_);
    Module* module = module_at(pc - 1);
    const std::optional<Module::Unit> unit = module ? module->unit_at(pc - 1) : std::nullopt;
    std::optional<Activation> activation = unit ? activation_of(pc) : std::nullopt;
    if (!unit || !activation) return std::vector<std::optional<Name>>(wanted.size());
    activation->pc = unit->address;
    activation->bias = pc - 1 - unit->address;
    Scopes& scopes = scopes_.try_emplace(module, *module).first->second;
    return scopes.names_of(*unit, *activation, wanted, directive);
  }

  std::optional<StructMember> member_at(std::uintptr_t pc, std::string_view expression,
                                        bool names_member, HostAddress base,
                                        HostAddress byte) override {
    const std::scoped_lock held(lock_);
    Module* module = module_at(pc - 1);
    const std::optional<Module::Unit> unit = module ? module->unit_at(pc - 1) : std::nullopt;
    if (!unit || is_fortran(unit->die)) return {};
    return classes_.try_emplace(module, *module)
        .first->second.member_at(*unit, expression, names_member, base, byte);
  }

  std::vector<Function> functions_at(std::uintptr_t pc) override {
    const std::scoped_lock held(lock_);
    Module* module = module_at(pc - 1);
    const std::optional<Module::Unit> unit = module ? module->unit_at(pc - 1) : std::nullopt;
    if (!unit || is_fortran(unit->die)) return {};
    return classes_.try_emplace(module, *module).first->second.functions_at(*unit);
  }

  std::optional<Layout> static_holding(HostAddress byte) override {
    const std::scoped_lock held(lock_);
    Module* module = module_at(byte.value());
    return module ? scopes_.try_emplace(module, *module).first->second.static_holding(byte)
                  : std::nullopt;
  }

  std::optional<HostRange> section(std::uintptr_t address, std::string_view name) override {
    const std::scoped_lock held(lock_);
    const Module* module = module_at(address);
    return module ? module->section(name) : std::nullopt;
  }

 private:
  std::vector<Dwarf_Die> scopes_at(std::uintptr_t pc) {
    Module* module = module_at(pc - 1);
    const std::optional<Module::Unit> unit = module ? module->unit_at(pc - 1) : std::nullopt;
    return unit ? module->scopes_at(*unit) : std::vector<Dwarf_Die>();
  }

  std::optional<Dwarf_Die> type_at(std::uintptr_t pc, std::string_view name, int line) {
    Module* module = module_at(pc - 1);
    const std::optional<Module::Unit> unit = module ? module->unit_at(pc - 1) : std::nullopt;
    if (!unit) return {};
    return declarations_.try_emplace(unit->die.addr, unit->die).first->second.type(name, line);
  }

  Module* module_at(std::uintptr_t address) {
    const std::optional<LoadedModule> loaded = module_holding(address);
    if (!loaded) return nullptr;
    const ModuleKey key(loaded->path, loaded->bias);
    auto known = modules_.find(key);
    if (known == modules_.end()) {
      std::error_code error;
      std::string path = key.first;
      if (path.empty()) path = executable_path();
      // A frame is told to be mapsan's own by the name of its file.
      if (loaded->library() == Library::mapsan) path = std::filesystem::canonical(path, error);
      known = modules_.try_emplace(key, path, key.second).first;
    }
    return &known->second;
  }

  Lock& lock_;
  std::map<std::tuple<std::uintptr_t, std::string, int>, std::optional<Shape>> shapes_;
  std::map<ModuleKey, Module> modules_;
  std::map<const Module*, Scopes> scopes_;
  std::map<const Module*, Classes> classes_;
  // By the place of their unit's entry.
  std::map<const void*, Declarations> declarations_;
  std::map<std::tuple<std::uintptr_t, std::string, int>, std::optional<bool>> pointer_members_;
};

}  // namespace
}  // namespace mapsan

extern "C" [[gnu::visibility("default")]] mapsan::Symbols* mapsan_create_symbols(
    mapsan::Lock& lock) {
  return new mapsan::ElfSymbols(lock);
}
