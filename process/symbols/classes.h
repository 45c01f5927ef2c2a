#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "process/symbols/module.h"

namespace mapsan {

// The structs and classes of one module's C and C++ code, and their functions.
class Classes {
 public:
  explicit Classes(Module& module) : module_(module) {}

  // As those of Symbols.
  std::vector<Symbols::Function> functions_at(Module::Unit unit);
  std::optional<StructMember> member_at(Module::Unit unit, std::string_view expression,
                                        bool names_member, HostAddress base, HostAddress byte);

 private:
  struct Field {
    std::string_view name;
    Dwarf_Die type;
    std::size_t offset;
  };
  struct Class {
    // With those of its base classes.
    std::vector<Field> fields;
    bool is_container = false;
  };

  const Class& class_of(Dwarf_Die type);
  // clang describes a class only in the units that have one of its constructors.
  Dwarf_Die definition_of(Dwarf_Die type);
  void add_definitions(Dwarf_Die scope);
  Symbols::Function describe(Dwarf_Die function);
  std::optional<Dwarf_Die> type_of_variable(Module::Unit unit, std::string_view name);
  std::optional<Dwarf_Die> type_of_field(Dwarf_Die type, std::string_view name);
  // Goes on into `member`, which has this type, until it is a number or a pointer.
  std::optional<StructMember> innermost(StructMember member, Dwarf_Die type, HostAddress byte);

  Module& module_;
  // By the place of their entries.
  std::map<const void*, Class> classes_;
  std::map<std::string_view, Dwarf_Die> definitions_;
};

}  // namespace mapsan
