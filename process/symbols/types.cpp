#include "process/symbols/types.h"

#include <dwarf.h>

namespace mapsan {

std::optional<Dwarf_Die> type_of(Dwarf_Die* die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &type) ||
      dwarf_peel_type(&type, &type) != 0) {
    return {};
  }
  return type;
}

std::size_t size_of(Dwarf_Die type) {
  Dwarf_Word size = 0;
  return dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

bool is_record(Dwarf_Die type) {
  const int tag = dwarf_tag(&type);
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool declares(Dwarf_Die scope, std::string_view variable) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const char* name = dwarf_tag(&child) == DW_TAG_variable ? dwarf_diename(&child) : nullptr;
    std::optional<Dwarf_Die> type = name && name == variable ? type_of(&child) : std::nullopt;
    const int tag = type ? dwarf_tag(&*type) : 0;
    if (tag == DW_TAG_array_type || tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
      return true;
  }
  return false;
}

std::optional<Shape> shape_of_type(Dwarf_Die type) {
  const int tag = dwarf_tag(&type);
  if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) return Shape{};
  Dwarf_Die unit;
  const int language = dwarf_diecu(&type, &unit, nullptr, nullptr) ? dwarf_srclang(&unit) : -1;
  Dwarf_Sword lower_bound = 0;
  if (dwarf_default_lower_bound(language, &lower_bound) == 0 && lower_bound != 0) return {};
  Dwarf_Die dimension;
  const bool one_dimension = tag == DW_TAG_array_type && dwarf_child(&type, &dimension) == 0 &&
                             dwarf_siblingof(&dimension, &dimension) != 0;
  std::optional<Dwarf_Die> element =
      one_dimension || tag == DW_TAG_pointer_type ? type_of(&type) : std::nullopt;
  Dwarf_Word size = 0;
  if (!element || dwarf_aggregate_size(&*element, &size) != 0 || size == 0) return {};
  Dwarf_Attribute attribute;
  Dwarf_Word encoding = 0;
  const bool numbers =
      dwarf_formudata(dwarf_attr(&*element, DW_AT_encoding, &attribute), &encoding) == 0 &&
      (encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
       (size > 1 && size < sizeof(void*)));
  return Shape{true, one_dimension, size, numbers};
}

std::optional<Dwarf_Die> type_along(Dwarf_Die type, std::string_view path) {
  if (path.empty()) return type;
  const bool arrow = path.starts_with("->");
  if (!arrow && !path.starts_with('.')) return {};
  std::optional<Dwarf_Die> whole = arrow ? type_of(&type) : type;
  if (!whole) return {};
  path.remove_prefix(arrow ? 2 : 1);
  const std::string_view name = path.substr(0, path.find_first_of(".-"));
  Dwarf_Die child;
  for (int end = dwarf_child(&*whole, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const char* own_name = dwarf_tag(&child) == DW_TAG_member ? dwarf_diename(&child) : nullptr;
    const std::optional<Dwarf_Die> member =
        own_name && own_name == name ? type_of(&child) : std::nullopt;
    if (member) return type_along(*member, path.substr(name.size()));
  }
  return {};
}

void Declarations::add(Dwarf_Die parent) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    const bool declares =
        tag == DW_TAG_member || tag == DW_TAG_variable || tag == DW_TAG_formal_parameter;
    const char* name = declares ? dwarf_diename(&child) : nullptr;
    if (int line = 0;
        name && dwarf_decl_line(&child, &line) == 0 && !types_.contains({line, name})) {
      // An outlined region declares the variable again, as a reference.
      std::optional<Dwarf_Die> type = type_of(&child);
      if (type && dwarf_tag(&*type) != DW_TAG_reference_type) types_[{line, name}] = *type;
    }
    add(child);
  }
}

std::optional<Dwarf_Die> Declarations::type(std::string_view name, int line) const {
  const auto found = types_.find({line, name});
  return found == types_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace mapsan
