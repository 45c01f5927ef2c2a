#include "plugins/cpu/imports.h"

#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace mapsan::cpu {
namespace {

std::span<const ElfW(Rela)> relocations(const LoadedModule& module, int table, int size) {
  return {reinterpret_cast<const ElfW(Rela)*>(module.dynamic_address(table)),
          module.dynamic_value(size) / sizeof(ElfW(Rela))};
}

}  // namespace

bool is_cpu_runtime(const LoadedModule& module) {
  const std::string_view name = module.file_name();
  return name.starts_with("libomptarget") && name.find("cuda") == std::string_view::npos &&
         name.find("amdgpu") == std::string_view::npos;
}

bool redirect_import(const LoadedModule& module, std::string_view name, void* replacement) {
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(module.dynamic_address(DT_SYMTAB));
  const auto* strings = reinterpret_cast<const char*>(module.dynamic_address(DT_STRTAB));
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  bool found = false;
  for (const auto table :
       {relocations(module, DT_JMPREL, DT_PLTRELSZ), relocations(module, DT_RELA, DT_RELASZ)}) {
    for (const auto& relocation : table) {
      const auto& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx != SHN_UNDEF || strings + symbol.st_name != name) continue;
      const std::uintptr_t slot = module.bias + relocation.r_offset;
      // The table may have been made read-only. It is left writable, as it may share its page.
      if (mprotect(reinterpret_cast<void*>(slot / page * page), page, PROT_READ | PROT_WRITE) != 0)
        continue;
      *reinterpret_cast<void**>(slot) = replacement;
      found = true;
    }
  }
  return found;
}

}  // namespace mapsan::cpu
