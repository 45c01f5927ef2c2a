#include "process/imports.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace mapsan {
namespace {

std::span<const ElfW(Rela)> relocations(const LoadedModule& module, int table, int size) {
  return {reinterpret_cast<const ElfW(Rela)*>(module.dynamic_address(table)),
          module.dynamic_value(size) / sizeof(ElfW(Rela))};
}

template <typename Visit>
void for_each_relocation(const LoadedModule& module, const Visit& visit) {
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(module.dynamic_address(DT_SYMTAB));
  const auto* strings = reinterpret_cast<const char*>(module.dynamic_address(DT_STRTAB));
  for (const auto table :
       {relocations(module, DT_JMPREL, DT_PLTRELSZ), relocations(module, DT_RELA, DT_RELASZ)}) {
    for (const auto& relocation : table) {
      const auto& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      visit(std::string_view(strings + symbol.st_name), symbol, relocation);
    }
  }
}

template <typename Visit>
void for_each_import(const LoadedModule& module, const Visit& visit, bool with_own = false) {
  for_each_relocation(
      module, [&](std::string_view name, const ElfW(Sym) & symbol, const ElfW(Rela) & relocation) {
        if (with_own || symbol.st_shndx == SHN_UNDEF)
          visit(name, module.bias + relocation.r_offset);
      });
}

bool overwrite(std::uintptr_t slot, void* value) {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  // The table may have been made read-only. It is left writable, as it may share its page.
  if (mprotect(reinterpret_cast<void*>(slot / page * page), page, PROT_READ | PROT_WRITE) != 0)
    return false;
  *reinterpret_cast<void**>(slot) = value;
  return true;
}

}  // namespace

bool imports_any(const LoadedModule& module, std::initializer_list<std::string_view> names) {
  const auto is_named = [&](std::string_view name) {
    return std::ranges::find(names, name) != names.end();
  };
  return !first_import(module, is_named).empty();
}

std::string_view first_import(const LoadedModule& module,
                              const std::function<bool(std::string_view name)>& test) {
  std::string_view found;
  for_each_import(module, [&](std::string_view name, std::uintptr_t /*slot*/) {
    if (found.empty() && !name.empty() && test(name)) found = name;
  });
  return found;
}

void* const* slot_for(const LoadedModule& module, std::string_view name) {
  void* const* found = nullptr;
  const auto take_first = [&](std::string_view own_name, std::uintptr_t slot) {
    if (!found && own_name == name) found = reinterpret_cast<void* const*>(slot);
  };
  for_each_import(module, take_first, true);
  return found;
}

std::string_view version_of_import(const LoadedModule& module, std::string_view name) {
  const auto* numbers = reinterpret_cast<const ElfW(Versym)*>(module.dynamic_address(DT_VERSYM));
  const auto* strings = reinterpret_cast<const char*>(module.dynamic_address(DT_STRTAB));
  ElfW(Versym) number = 0;
  for_each_relocation(
      module, [&](std::string_view own_name, const ElfW(Sym) &, const ElfW(Rela) & relocation) {
        if (numbers && own_name == name) number = numbers[ELF64_R_SYM(relocation.r_info)];
      });
  std::uintptr_t file = module.dynamic_address(DT_VERNEED);
  for (std::uintptr_t files = module.dynamic_value(DT_VERNEEDNUM); files > 0; --files) {
    const auto& needed = *reinterpret_cast<const ElfW(Verneed)*>(file);
    std::uintptr_t place = file + needed.vn_aux;
    for (int left = needed.vn_cnt; left > 0; --left) {
      const auto& version = *reinterpret_cast<const ElfW(Vernaux)*>(place);
      if (version.vna_other == number) return strings + version.vna_name;
      place += version.vna_next;
    }
    file += needed.vn_next;
  }
  return "";
}

std::string_view import_at(const LoadedModule& module, std::uintptr_t slot) {
  std::string_view found;
  for_each_import(module, [&](std::string_view name, std::uintptr_t own_slot) {
    if (own_slot == slot) found = name;
  });
  return found;
}

bool redirect_import(const LoadedModule& module, std::string_view name, void* replacement) {
  bool found = false;
  for_each_import(module, [&](std::string_view own_name, std::uintptr_t slot) {
    if (own_name == name) found |= overwrite(slot, replacement);
  });
  return found;
}

void redirect_imports(const LoadedModule& module,
                      const std::function<void*(const char* name, void* bound)>& choose) {
  for_each_import(module, [&](std::string_view name, std::uintptr_t slot) {
    if (name.empty()) return;
    void* bound = *reinterpret_cast<void**>(slot);
    // A weak reference that nothing defines stays null.
    if (!bound) return;
    if (module.contains(HostAddress(bound).value())) bound = nullptr;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is a whole C string.
    if (void* replacement = choose(name.data(), bound)) overwrite(slot, replacement);
  });
}

}  // namespace mapsan
