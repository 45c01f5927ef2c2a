#include "process/modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <span>

namespace mapsan {
namespace {

constinit Lock* list_lock = &locks.all.back();
constinit auto* search_for_module = &search_modules;

}  // namespace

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

std::vector<HostRange> LoadedModule::parts() const {
  std::vector<HostRange> loaded;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD)
      loaded.push_back({HostAddress(bias + segment.p_vaddr), segment.p_memsz});
  }
  return loaded;
}

// mapsan may have been loaded through a link or a descriptor, whose name says nothing.
Library LoadedModule::library() const {
  const Library named = library_named(path);
  const bool is_own = named == Library::program && *path != '\0' && soname() == "libmapsan.so";
  return is_own ? Library::mapsan : named;
}

namespace {

LoadedModule with_segments(const char* path, std::uintptr_t bias,
                           std::span<const ElfW(Phdr)> segments) {
  LoadedModule module{.path = path, .bias = bias, .begin = UINTPTR_MAX, .segments = segments};
  for (const auto& segment : segments) {
    const std::uintptr_t address = bias + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC) module.dynamic = reinterpret_cast<ElfW(Dyn)*>(address);
    if (segment.p_type == PT_GNU_RELRO)
      module.data_begin = std::max(module.data_begin, address + segment.p_memsz);
    if (segment.p_type == PT_GNU_STACK) module.runs_code_on_stack = (segment.p_flags & PF_X) != 0;
    if (segment.p_type != PT_LOAD) continue;
    if ((segment.p_flags & PF_W) != 0) module.data_begin = std::max(module.data_begin, address);
    module.begin = std::min(module.begin, address);
    module.end = std::max(module.end, address + segment.p_memsz);
  }
  return module;
}

// The loader may report each segment of an executable with gaps as a module, and only the first has the header.
std::span<const ElfW(Phdr)> segments_of(const char* path, std::uintptr_t begin) {
  if (*path == '\0')
    return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(begin);
  return {reinterpret_cast<const ElfW(Phdr)*>(begin + header->e_phoff), header->e_phnum};
}

// The loader fills the gaps of what it loads itself. Its own are open, and so are the executable's, which it leaves out from glibc 2.35 on.
bool is_in_gap(const link_map& module, std::uintptr_t address) {
  const bool is_executable = *module.l_name == '\0';
  if (is_executable ? !finds_unfinished_modules() : module.l_addr != _r_debug.r_ldbase)
    return false;
  const std::uintptr_t page = getauxval(AT_PAGESZ);
  return std::ranges::none_of(segments_of(module.l_name, module.l_addr), [&](const auto& segment) {
    const std::uintptr_t begin = module.l_addr + segment.p_vaddr;
    return segment.p_type == PT_LOAD && (begin & -page) <= address &&
           (address & -page) < begin + segment.p_memsz;
  });
}

}  // namespace

std::filesystem::path executable_path() {
  std::error_code missing;
  if (getauxval(AT_BASE) != 0) return std::filesystem::read_symlink("/proc/self/exe", missing);
  // The system has then run the loader, and knows the program only as a mapped file.
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    std::size_t dash = 0;
    if (std::stoull(line, &dash, 16) <= getauxval(AT_PHDR) &&
        getauxval(AT_PHDR) < std::stoull(line.substr(dash + 1), nullptr, 16))
      return line.substr(std::min(line.find('/'), line.size()));
  }
  return {};
}

std::vector<LoadedModule> loaded_modules() {
  std::vector<LoadedModule> modules;
  const std::scoped_lock held(*list_lock);
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        static_cast<std::vector<LoadedModule>*>(found)->push_back(
            with_segments(info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}));
        return 0;
      },
      &modules);
  return modules;
}

std::uint64_t modules_ever_loaded() {
  std::uint64_t count = 0;
  const std::scoped_lock held(*list_lock);
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* result) {
        *static_cast<std::uint64_t*>(result) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

std::optional<LoadedModule> find_library(Library library) {
  for (const LoadedModule& module : loaded_modules()) {
    if (library_named(module.soname()) == library) return module;
  }
  return {};
}

void* open_library(const LoadedModule& module) {
  return dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
}

std::optional<LoadedModule> module_holding(const void* address) {
  const FoundModule found = search_for_module(address);
  if (!found.map || is_in_gap(*found.map, reinterpret_cast<std::uintptr_t>(address))) return {};
  return LoadedModule{.path = found.map->l_name,
                      .bias = found.map->l_addr,
                      .begin = found.begin,
                      .end = found.end,
                      .dynamic = found.map->l_ld};
}

// dladdr waits until no other thread is in dlopen.
bool is_fully_loaded(const LoadedModule& module) {
  Dl_info ignored;
  return finds_unfinished_modules() ? dladdr(module.dynamic, &ignored) != 0
                                    : module_holding(module.dynamic).has_value();
}

bool is_constant(HostAddress byte) {
  const std::optional<LoadedModule> module = module_holding(byte.value());
  return module && byte.value() < with_segments(module->path, module->bias,
                                                segments_of(module->path, module->begin))
                                      .data_begin;
}

void* look_up(void* handle, const char* name) {
  void* found = dlsym(handle, name);
  if (!found) dlerror();
  return found;
}

}  // namespace mapsan

extern "C" [[gnu::visibility("default")]] void mapsan_share_module_list(
    mapsan::Lock& lock, decltype(&mapsan::search_modules) search) {
  mapsan::search_for_module = search;
  mapsan::list_lock = &lock;
}
