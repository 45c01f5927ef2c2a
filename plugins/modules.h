#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mapsan {

// An ELF file that the dynamic loader has loaded.
struct LoadedModule {
  std::string path;
  std::uintptr_t bias = 0;
  // From the first loaded byte to the last.
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  const ElfW(Dyn) * dynamic = nullptr;

  [[nodiscard]] bool contains(std::uintptr_t address) const {
    return begin <= address && address < end;
  }
  [[nodiscard]] std::string_view file_name() const {
    return std::string_view(path).substr(path.rfind('/') + 1);
  }
  [[nodiscard]] std::string_view soname() const;
  // The value of an entry of the dynamic section, or 0.
  [[nodiscard]] std::uintptr_t dynamic_value(int tag) const;
  [[nodiscard]] std::uintptr_t dynamic_address(int tag) const;
};

std::vector<LoadedModule> loaded_modules();
// Changes whenever a module is loaded or unloaded.
std::uint64_t modules_version();

}  // namespace mapsan
