#include "plugins/modules.h"

#include <dlfcn.h>

#include <algorithm>
#include <span>

namespace mapsan {

std::uintptr_t LoadedModule::dynamic_value(int tag) const {
  for (const auto* entry = dynamic; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The loader relocates these entries in place, except where the section is read-only.
std::uintptr_t LoadedModule::dynamic_address(int tag) const {
  const std::uintptr_t value = dynamic_value(tag);
  return value == 0 || contains(value) ? value : value + bias;
}

std::string_view LoadedModule::soname() const {
  const std::uintptr_t offset = dynamic_value(DT_SONAME);
  return offset == 0 ? "" : reinterpret_cast<const char*>(dynamic_address(DT_STRTAB) + offset);
}

std::uint64_t modules_version() {
  std::uint64_t version = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        *static_cast<std::uint64_t*>(found) = info->dlpi_adds + info->dlpi_subs;
        return 1;
      },
      &version);
  return version;
}

std::vector<LoadedModule> loaded_modules() {
  std::vector<LoadedModule> modules;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        LoadedModule module{.path = info->dlpi_name, .bias = info->dlpi_addr, .begin = UINTPTR_MAX};
        for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          const std::uintptr_t address = info->dlpi_addr + segment.p_vaddr;
          if (segment.p_type == PT_DYNAMIC) module.dynamic = reinterpret_cast<ElfW(Dyn)*>(address);
          if (segment.p_type == PT_GNU_RELRO)
            module.data_begin = std::max(module.data_begin, address + segment.p_memsz);
          if (segment.p_type != PT_LOAD) continue;
          if ((segment.p_flags & PF_W) != 0)
            module.data_begin = std::max(module.data_begin, address);
          module.begin = std::min(module.begin, address);
          module.end = std::max(module.end, address + segment.p_memsz);
        }
        static_cast<std::vector<LoadedModule>*>(found)->push_back(module);
        return 0;
      },
      &modules);
  return modules;
}

std::optional<LoadedModule> module_holding(const void* address) {
  for (const LoadedModule& module : loaded_modules()) {
    if (module.contains(reinterpret_cast<std::uintptr_t>(address))) return module;
  }
  return {};
}

void* look_up(void* handle, const char* name) {
  void* found = dlsym(handle, name);
  if (!found) dlerror();
  return found;
}

}  // namespace mapsan
