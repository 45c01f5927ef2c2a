#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reporters/symbols/symbols.h"

namespace mapsan {

// One loaded ELF file, opened with elfutils.
class Module {
 public:
  Module(std::string path, std::uintptr_t bias);

  [[nodiscard]] std::vector<Location> locate(std::uintptr_t pc) const;
  std::optional<Symbols::Object> object_at(HostAddress address);
  // The compilation unit with the code at `pc`, and `pc` as that unit counts addresses.
  struct Unit {
    Dwarf_Die die;
    Dwarf_Addr address;
  };
  [[nodiscard]] std::optional<Unit> unit_at(std::uintptr_t pc) const;

 private:
  struct Variable {
    HostRange range;
    const char* symbol;
    std::string name;
  };

  void read_variables();

  // By address, none overlapping another.
  std::vector<Variable> variables_;
  bool variables_read_ = false;
  std::string path_;
  std::uintptr_t bias_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  Dwfl_Module* module_ = nullptr;
};

}  // namespace mapsan
