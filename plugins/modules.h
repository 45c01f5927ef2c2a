#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shadow/address.h"

namespace mapsan {

// An ELF file that the dynamic loader has loaded.
struct LoadedModule {
  std::string path;
  std::uintptr_t bias = 0;
  // From the first loaded byte to the last.
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  const ElfW(Dyn) * dynamic = nullptr;
  // Its variables, which stay writable.
  std::uintptr_t data_begin = 0;

  [[nodiscard]] bool contains(std::uintptr_t address) const {
    return begin <= address && address < end;
  }
  [[nodiscard]] HostRange range() const { return {HostAddress(begin), end - begin}; }
  [[nodiscard]] std::string_view file_name() const {
    return std::string_view(path).substr(path.rfind('/') + 1);
  }
  [[nodiscard]] std::span<void*> variables() const {
    const std::uintptr_t first = (data_begin + sizeof(void*) - 1) / sizeof(void*) * sizeof(void*);
    return {reinterpret_cast<void**>(first),
            data_begin == 0 || first > end ? 0 : (end - first) / sizeof(void*)};
  }
  [[nodiscard]] std::string_view soname() const;
  // The value of an entry of the dynamic section, or 0.
  [[nodiscard]] std::uintptr_t dynamic_value(int tag) const;
  [[nodiscard]] std::uintptr_t dynamic_address(int tag) const;
};

std::vector<LoadedModule> loaded_modules();
std::optional<LoadedModule> module_holding(const void* address);
// Changes whenever a module is loaded or unloaded.
std::uint64_t modules_version();

// As dlsym, but a failure does not show in the program's next dlerror().
void* look_up(void* handle, const char* name);

template <typename Function>
bool bind(Function*& function, void* handle, const char* name) {
  function = reinterpret_cast<Function*>(look_up(handle, name));
  return function != nullptr;
}

}  // namespace mapsan
