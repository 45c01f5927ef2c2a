#pragma once

#include <link.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "process/libraries.h"
#include "process/locks.h"
#include "process/module_search.h"
#include "shadow/address.h"

namespace mapsan {

// An ELF file that the dynamic loader has loaded. The pointers are valid while it stays loaded.
struct LoadedModule {
  // Empty for the executable.
  const char* path = "";
  std::uintptr_t bias = 0;
  // From the first loaded byte to the last.
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  const ElfW(Dyn) * dynamic = nullptr;
  // Its variables, which stay writable. Only `loaded_modules` sets this.
  std::uintptr_t data_begin = 0;
  // Likewise.
  std::span<const ElfW(Phdr)> segments;
  // Likewise. GCC puts code on the stack for a nested function whose address is taken.
  bool runs_code_on_stack = false;

  [[nodiscard]] bool contains(std::uintptr_t address) const {
    return begin <= address && address < end;
  }
  [[nodiscard]] HostRange range() const { return {HostAddress(begin), end - begin}; }
  [[nodiscard]] std::string_view file_name() const {
    return std::string_view(path).substr(std::string_view(path).rfind('/') + 1);
  }
  [[nodiscard]] std::span<void*> variables() const {
    const std::uintptr_t first = (data_begin + sizeof(void*) - 1) / sizeof(void*) * sizeof(void*);
    return {reinterpret_cast<void**>(first),
            data_begin == 0 || first > end ? 0 : (end - first) / sizeof(void*)};
  }
  // Its segments. The system may put other memory into the gaps of the executable and of the loader.
  [[nodiscard]] std::vector<HostRange> parts() const;
  [[nodiscard]] Library library() const;
  [[nodiscard]] std::string_view soname() const;
  // The value of an entry of the dynamic section, or 0.
  [[nodiscard]] std::uintptr_t dynamic_value(int tag) const;
  [[nodiscard]] std::uintptr_t dynamic_address(int tag) const;
};

// The file of this process's program, also if the dynamic loader was the command that ran it.
std::filesystem::path executable_path();

std::vector<LoadedModule> loaded_modules();
std::uint64_t modules_ever_loaded();
// False while another thread loads it. Like dlsym, this may need the loader's lock.
bool is_fully_loaded(const LoadedModule& module);
// The first one whose soname says so.
std::optional<LoadedModule> find_library(Library library);
// The handle is never closed: that keeps the library, and so the addresses of its functions.
void* open_library(const LoadedModule& module);

// These take no lock and allocate nothing, so they are safe in a signal handler and after a fork.
std::optional<LoadedModule> module_holding(const void* address);
inline std::optional<LoadedModule> module_holding(std::uintptr_t address) {
  return module_holding(reinterpret_cast<const void*>(address));
}
// Whether it is static storage that cannot be written.
bool is_constant(HostAddress byte);
// Empty outside any module.
inline HostRange module_range(const void* address) {
  return module_holding(address).value_or(LoadedModule()).range();
}
// Code outside any module counts as the program's.
inline Library library_holding(std::uintptr_t address) {
  return module_holding(address).value_or(LoadedModule()).library();
}

// As dlsym, but a failure does not show in the program's next dlerror().
void* look_up(void* handle, const char* name);

template <typename Function>
bool bind(Function*& function, void* handle, const char* name) {
  function = reinterpret_cast<Function*>(look_up(handle, name));
  return function != nullptr;
}

}  // namespace mapsan

// Each of mapsan's own modules has a copy of these functions, which must use the library's lock and search.
extern "C" void mapsan_share_module_list(mapsan::Lock& lock,
                                         decltype(&mapsan::search_modules) search);
