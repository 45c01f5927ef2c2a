#include "compiler/gcc/item_names.h"

#include "compiler/gcc/accesses.h"

namespace mapsan::rebuilt {
namespace {

// By the numbers of their declarations.
std::map<unsigned, std::string> selected_names;

// gfortran calls the data of an assumed-shape argument "a.0".
std::string written_name(tree declaration) {
  if (selected_names.contains(DECL_UID(declaration)))
    return selected_names.at(DECL_UID(declaration));
  const std::string_view name = name_of(declaration);
  const std::string_view stem = name.substr(0, name.find('.'));
  const bool is_users =
      !DECL_ARTIFICIAL(declaration) ||
      (lang_GNU_Fortran() && name.ends_with(".0") && stem != "parm" && stem != "atmp");
  return std::string(is_users ? stem : "");
}

std::string member_path(tree member) {
  tree holder = TREE_OPERAND(member, 0);
  if (is_passed_field(member)) {
    tree variable = DECL_ABSTRACT_ORIGIN(TREE_OPERAND(member, 1));
    return written_name(variable ? variable : TREE_OPERAND(member, 1));
  }
  std::string outer = path_of(holder);
  const std::string_view field = name_of(TREE_OPERAND(member, 1));
  if (outer.empty() || field.empty()) return outer;
  if (!lang_GNU_Fortran())
    return outer + (TREE_CODE(holder) == MEM_REF ? "->" : ".") + std::string(field);
  // These are the parts of a descriptor and of a polymorphic variable.
  const bool is_descriptors = is_descriptor(TREE_TYPE(holder)) && field == "data";
  return is_descriptors || field.starts_with('_') ? outer : outer + '%' + std::string(field);
}

}  // namespace

void note_selected_name(gimple* statement) {
  tree variable =
      is_gimple_assign(statement) ? get_base_address(gimple_assign_lhs(statement)) : nullptr;
  if (variable && VAR_P(variable) && name_of(variable).starts_with("__tmp_"))
    selected_names.try_emplace(DECL_UID(variable), path_of(gimple_assign_rhs1(statement)));
}

bool is_passed_field(tree reference) {
  return TREE_CODE(reference) == COMPONENT_REF &&
         name_of(TYPE_NAME(DECL_CONTEXT(TREE_OPERAND(reference, 1)))).starts_with(".omp_data");
}

std::string path_of(tree expression) {
  if (DECL_P(expression)) return written_name(expression);
  if (TREE_CODE(expression) == COMPONENT_REF) return member_path(expression);
  if (TREE_CODE(expression) == ADDR_EXPR || REFERENCE_CLASS_P(expression))
    return path_of(TREE_OPERAND(expression, 0));
  if (TREE_CODE(expression) != SSA_NAME) return "";
  std::string name = SSA_NAME_VAR(expression) ? written_name(SSA_NAME_VAR(expression)) : "";
  gimple* source = SSA_NAME_DEF_STMT(expression);
  const bool is_derived = source && is_gimple_assign(source) &&
                          (gimple_assign_single_p(source) || gimple_assign_cast_p(source) ||
                           gimple_assign_rhs_code(source) == POINTER_PLUS_EXPR);
  return name.empty() && is_derived ? path_of(gimple_assign_rhs1(source)) : name;
}

// The runtime gets the items' addresses in a struct, which has a field for each.
std::string item_names(function* body, gcall* construct) {
  tree addresses = nullptr;
  for (unsigned index = 0; index < gimple_call_num_args(construct); ++index) {
    tree argument = gimple_call_arg(construct, index);
    if (TREE_CODE(argument) == ADDR_EXPR && VAR_P(TREE_OPERAND(argument, 0)) &&
        name_of(TREE_OPERAND(argument, 0)).starts_with(".omp_data_arr"))
      addresses = TREE_OPERAND(argument, 0);
  }
  if (!addresses || TREE_CODE(TREE_TYPE(addresses)) != RECORD_TYPE) return "";
  std::map<tree, std::string> by_field;
  for_each_statement(body, [&](gimple* statement) {
    tree field = gimple_assign_single_p(statement) ? gimple_assign_lhs(statement) : nullptr;
    if (field && TREE_CODE(field) == COMPONENT_REF && TREE_OPERAND(field, 0) == addresses)
      by_field[TREE_OPERAND(field, 1)] = path_of(gimple_assign_rhs1(statement));
  });
  std::string names;
  for (tree field = TYPE_FIELDS(TREE_TYPE(addresses)); field; field = DECL_CHAIN(field))
    names += by_field[field] + '\n';
  return names;
}

}  // namespace mapsan::rebuilt
