#include "process/symbols/classes.h"

#include <dwarf.h>

#include <algorithm>
#include <ranges>
#include <string>

#include "process/symbols/expression.h"
#include "process/symbols/types.h"

namespace mapsan {
namespace {

std::string_view name_of(Dwarf_Die die) {
  const char* name = dwarf_diename(&die);
  return name ? name : "";
}

std::vector<Dwarf_Die> children_of(Dwarf_Die parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child))
    children.push_back(child);
  return children;
}

// A copy of a function that is inlined or cloned may lack some of its parameters.
Dwarf_Die original_of(Dwarf_Die function) {
  Dwarf_Attribute origin;
  while (dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &origin), &function)) {
  }
  return function;
}

bool is_pointer(Dwarf_Die type) { return dwarf_tag(&type) == DW_TAG_pointer_type; }

std::optional<Dwarf_Die> without_reference(std::optional<Dwarf_Die> type) {
  const int tag = type ? dwarf_tag(&*type) : 0;
  return type && (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
             ? type_of(&*type)
             : type;
}

std::optional<Dwarf_Die> type_of_child(Dwarf_Die scope, std::string_view name) {
  for (Dwarf_Die child : children_of(scope)) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && name_of(child) == name)
      return without_reference(type_of(&child));
  }
  return {};
}

}  // namespace

void Classes::add_definitions(Dwarf_Die scope) {
  for (Dwarf_Die child : children_of(scope)) {
    if (is_record(child) && dwarf_hasattr(&child, DW_AT_declaration) == 0)
      definitions_.emplace(name_of(child), child);
    if (dwarf_tag(&child) == DW_TAG_namespace) add_definitions(child);
  }
}

Dwarf_Die Classes::definition_of(Dwarf_Die type) {
  if (dwarf_hasattr(&type, DW_AT_declaration) == 0) return type;
  if (definitions_.emplace("", type).second) {
    for (const Dwarf_Die& unit : module_.units()) add_definitions(unit);
  }
  const auto found = definitions_.find(name_of(type));
  return found == definitions_.end() ? type : found->second;
}

const Classes::Class& Classes::class_of(Dwarf_Die type) {
  const auto [known, is_new] = classes_.try_emplace(type.addr);
  Class& made = known->second;
  if (!is_new || !is_record(type)) return made;
  for (Dwarf_Die child : children_of(definition_of(type))) {
    const int tag = dwarf_tag(&child);
    const std::string_view name = name_of(child);
    if (tag == DW_TAG_subprogram)
      made.is_container |= name == "data" || name == "operator[]" || name == "operator()";
    if (tag != DW_TAG_member && tag != DW_TAG_inheritance) continue;
    const std::optional<Dwarf_Die> own = type_of(&child);
    const std::optional<std::int64_t> offset = value_of(&child, DW_AT_data_member_location, {}, 0);
    if (!own || !offset || name.starts_with("_vptr")) continue;
    if (!name.empty()) {
      made.fields.push_back({name, *own, static_cast<std::size_t>(*offset)});
      continue;
    }
    const Class base = class_of(*own);
    made.is_container |= base.is_container;
    for (const Field& each : base.fields)
      made.fields.push_back({each.name, each.type, each.offset + *offset});
  }
  return made;
}

Symbols::Function Classes::describe(Dwarf_Die function) {
  const std::optional<Dwarf_Die> result = type_of(&function);
  Symbols::Function made{.returns_pointer = result && is_pointer(*result)};
  for (Dwarf_Die child : children_of(original_of(function))) {
    if (dwarf_tag(&child) != DW_TAG_formal_parameter) continue;
    if (name_of(child) != "this") {
      made.parameters.emplace_back(name_of(child));
      continue;
    }
    std::optional<Dwarf_Die> type = type_of(&child);
    if (type) type = type_of(&*type);
    // The class of a lambda has no name.
    if (!type || name_of(*type).empty()) continue;
    const Class& own = class_of(*type);
    made.is_of_container = own.is_container;
    made.is_constructor = root_variable(name_of(*type)) == root_variable(name_of(function));
    for (const Field& field : own.fields) {
      const auto is_alike = [&](const Field& other) { return other.type.addr == field.type.addr; };
      if (is_pointer(field.type) || is_record(field.type))
        made.members.emplace(field.name, std::ranges::count_if(own.fields, is_alike) > 1);
    }
  }
  return made;
}

std::vector<Symbols::Function> Classes::functions_at(Module::Unit unit) {
  std::vector<Symbols::Function> functions;
  const std::vector<Dwarf_Die> scopes = module_.scopes_at(unit);
  for (Dwarf_Die scope : std::views::reverse(scopes)) {
    if (dwarf_tag(&scope) == DW_TAG_subprogram || dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
      functions.push_back(describe(scope));
  }
  return functions;
}

std::optional<Dwarf_Die> Classes::type_of_field(Dwarf_Die type, std::string_view name) {
  const std::vector<Field>& fields = class_of(type).fields;
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? std::nullopt : without_reference(found->type);
}

std::optional<Dwarf_Die> Classes::type_of_variable(Module::Unit unit, std::string_view name) {
  const std::vector<Dwarf_Die> scopes = module_.scopes_at(unit);
  for (const Dwarf_Die& scope : std::views::reverse(scopes)) {
    if (const std::optional<Dwarf_Die> type = type_of_child(original_of(scope), name)) return type;
    std::optional<Dwarf_Die> object = type_of_child(original_of(scope), "this");
    if (object) object = type_of(&*object);
    if (object) object = type_of_field(*object, name);
    if (object) return object;
  }
  return type_of_child(unit.die, name);
}

std::optional<StructMember> Classes::innermost(StructMember member, Dwarf_Die type,
                                               HostAddress byte) {
  if (dwarf_tag(&type) == DW_TAG_array_type) {
    const std::optional<Dwarf_Die> element = type_of(&type);
    const std::size_t size = element ? size_of(*element) : 0;
    // With several dimensions, the array itself has to do.
    if (!element || size == 0 || children_of(type).size() > 1) return member;
    const std::size_t index = (byte - member.storage.begin) / size;
    return innermost({member.path + '[' + std::to_string(index) + ']',
                      {member.storage.begin + (index * size), size}},
                     *element, byte);
  }
  member.is_pointer = is_pointer(type);
  if (!is_record(type)) return member;
  for (const Field& field : class_of(type).fields) {
    const HostRange own{member.storage.begin + field.offset, size_of(definition_of(field.type))};
    if (!own.contains(byte)) continue;
    // The members of the standard library are not the program's to name.
    if (field.name.starts_with("_M_") || field.name.starts_with("__")) return member;
    const bool needs_dot = !member.path.empty() && !member.path.ends_with("->");
    return innermost({member.path + (needs_dot ? "." : "") + std::string(field.name), own},
                     field.type, byte);
  }
  return {};
}

std::optional<StructMember> Classes::member_at(Module::Unit unit, std::string_view expression,
                                               bool names_member, HostAddress base,
                                               HostAddress byte) {
  std::string_view path = without_trailing_subscripts(expression);
  if (path.starts_with('*')) path.remove_prefix(1);
  if (names_member) {
    const std::size_t arrow = path.rfind("->");
    path = path.substr(0, arrow != std::string_view::npos ? arrow : path.find('.'));
  }
  std::optional<Dwarf_Die> type;
  for (std::size_t at = 0, end = 0; end != std::string_view::npos; at = end + 1) {
    end = path.find_first_of(".>", at);
    const std::string_view step = path.substr(at, end - at);
    const std::string_view name = step.substr(0, step.find_first_of("[-"));
    type = type ? type_of_field(*type, name) : type_of_variable(unit, name);
    if (type && name != step) type = type_of(&*type);
    if (!type) return {};
  }
  if (!type || byte < base) return {};
  const bool has_elements = is_pointer(*type) || dwarf_tag(&*type) == DW_TAG_array_type;
  std::optional<Dwarf_Die> object = has_elements ? type_of(&*type) : type;
  const std::size_t size = object && is_record(*object) ? size_of(definition_of(*object)) : 0;
  if (!object || size == 0) return {};
  const std::size_t index = (byte - base) / size;
  if (index > 0 && !has_elements) return {};
  const std::string name = !has_elements ? std::string(path)
                           : index == 0 && is_pointer(*type)
                               ? std::string(path) + "->"
                               : std::string(path) + '[' + std::to_string(index) + ']';
  std::optional<StructMember> found =
      innermost({name, {base + (index * size), size}}, *object, byte);
  return found && found->path != name ? found : std::nullopt;
}

}  // namespace mapsan
