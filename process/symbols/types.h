#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "shadow/source.h"

namespace mapsan {

// Without typedefs and qualifiers.
std::optional<Dwarf_Die> type_of(Dwarf_Die* die);

// 0 if unknown.
std::size_t size_of(Dwarf_Die type);
bool is_record(Dwarf_Die type);

// Whether the scope itself has an array or a struct of this name, and not just a pointer to one.
bool declares(Dwarf_Die scope, std::string_view variable);

// The variables and members of one compilation unit.
class Declarations {
 public:
  explicit Declarations(Dwarf_Die unit) { add(unit); }

  // The type of the variable or member declared on `line`.
  [[nodiscard]] std::optional<Dwarf_Die> type(std::string_view name, int line) const;

 private:
  void add(Dwarf_Die parent);

  std::map<std::pair<int, std::string_view>, Dwarf_Die> types_;
};

// Nothing for what has neither one value nor one index that counts from 0.
std::optional<Shape> shape_of_type(Dwarf_Die type);

// The type that a path of members leads to, such as ".mesh->nodes".
std::optional<Dwarf_Die> type_along(Dwarf_Die type, std::string_view path);

}  // namespace mapsan
