#include "compiler/gcc/fortran_objects.h"

#include "compiler/gcc/accesses.h"
#include "compiler/gcc/item_names.h"

namespace mapsan::rebuilt {
namespace {

bool is_map(tree clause, std::initializer_list<gomp_map_kind> kinds) {
  return clause && OMP_CLAUSE_CODE(clause) == OMP_CLAUSE_MAP &&
         std::ranges::count(kinds, OMP_CLAUSE_MAP_KIND(clause)) > 0;
}

bool is_derived_type(tree type) {
  return TREE_CODE(type) == RECORD_TYPE && !is_descriptor(type) && TYPE_SIZE_UNIT(type) &&
         !name_of(TYPE_NAME(type)).starts_with("__class");
}

// For the name that select type gives, unless that is an array.
bool is_selected(tree variable) {
  if (!VAR_P(variable) || !name_of(variable).starts_with("__tmp_") || !is_pointer(variable))
    return false;
  tree type = TREE_TYPE(TREE_TYPE(variable));
  return !is_descriptor(type) && TREE_CODE(type) != ARRAY_TYPE && int_size_in_bytes(type) > 0;
}

// The directives within a kernel share it whether or not their code uses it.
bool code_uses(const Statement& kernel, tree variable) {
  const auto is_it = [](tree* part, int* goes_deeper, void* walk) -> tree {
    if (TREE_CODE(*part) == OMP_CLAUSE) *goes_deeper = 0;
    return *part == static_cast<walk_stmt_info*>(walk)->info ? *part : nullptr;
  };
  walk_stmt_info walk{};
  walk.info = variable;
  walk_gimple_seq(gimple_omp_body(kernel.code), nullptr, is_it, &walk);
  return walk.callback_result != nullptr;
}

void remove_clause(tree* place, tree clause) {
  while (*place != clause) place = &OMP_CLAUSE_CHAIN(*place);
  *place = OMP_CLAUSE_CHAIN(clause);
}

// GCC 12 passes the descriptor of a component as its first word, with the size of all of it.
bool is_array_component(tree member) {
  tree item = OMP_CLAUSE_DECL(member);
  return is_descriptor(TREE_TYPE(item)) ||
         (TREE_CODE(item) == COMPONENT_REF && is_descriptor(TREE_TYPE(TREE_OPERAND(item, 0))));
}

bool is_pointers_clause(tree clause) {
  return is_map(clause, {GOMP_MAP_FIRSTPRIVATE_POINTER, GOMP_MAP_FIRSTPRIVATE_REFERENCE});
}

bool has_only_array_components(tree head) {
  tree member = head;
  for (std::size_t left = tree_to_uhwi(OMP_CLAUSE_SIZE(head)); left > 0;) {
    member = OMP_CLAUSE_CHAIN(member);
    if (!member || OMP_CLAUSE_CODE(member) != OMP_CLAUSE_MAP) return false;
    if (is_pointers_clause(member)) continue;
    if (!is_array_component(member)) return false;
    --left;
  }
  return true;
}

// The variable through which an item such as *s is reached, or null.
tree pointer_of(tree item) {
  const bool is_behind = TREE_CODE(item) == INDIRECT_REF ||
                         (TREE_CODE(item) == MEM_REF && integer_zerop(TREE_OPERAND(item, 1)));
  return is_behind && DECL_P(TREE_OPERAND(item, 0)) ? TREE_OPERAND(item, 0) : nullptr;
}

void map_as_implicit(const Statement& kernel, tree clause, tree object) {
  OMP_CLAUSE_DECL(clause) = object;
  OMP_CLAUSE_SIZE(clause) = TYPE_SIZE_UNIT(TREE_TYPE(object));
  OMP_CLAUSE_SET_MAP_KIND(clause, GOMP_MAP_TOFROM);
  OMP_CLAUSE_MAP_MAYBE_ZERO_LENGTH_ARRAY_SECTION(clause) = 0;
#if BUILDING_GCC_MAJOR >= 12
  OMP_CLAUSE_MAP_RUNTIME_IMPLICIT_P(clause) = is_gimple_omp_oacc(kernel.code) ? 0 : 1;
#endif
  tree pointer = pointer_of(object);
  if (!pointer || kernel.clause_with(pointer, {OMP_CLAUSE_MAP})) return;
  tree added = build_omp_clause(OMP_CLAUSE_LOCATION(clause), OMP_CLAUSE_MAP);
  OMP_CLAUSE_DECL(added) = pointer;
  OMP_CLAUSE_SIZE(added) = size_zero_node;
  OMP_CLAUSE_SET_MAP_KIND(added, GOMP_MAP_FIRSTPRIVATE_POINTER);
  if (TREE_CODE(TREE_TYPE(pointer)) == REFERENCE_TYPE)
    OMP_CLAUSE_SET_MAP_KIND(added, GOMP_MAP_FIRSTPRIVATE_REFERENCE);
  OMP_CLAUSE_CHAIN(added) = std::exchange(OMP_CLAUSE_CHAIN(clause), added);
}

}  // namespace

std::string map_whole_objects(const Statement& kernel) {
  std::string notes;
  const bool is_openacc = is_gimple_omp_oacc(kernel.code);
  for (tree* place = gimple_omp_target_clauses_ptr(kernel.code); *place;
       place = &OMP_CLAUSE_CHAIN(*place)) {
    tree clause = *place;
    const omp_clause_code code = OMP_CLAUSE_CODE(clause);
    if (code != OMP_CLAUSE_MAP && code != OMP_CLAUSE_FIRSTPRIVATE) continue;
    tree item = OMP_CLAUSE_DECL(clause);
    tree pointer = pointer_of(item);
    tree object = nullptr;
    if (is_selected(item) &&
        (code == OMP_CLAUSE_FIRSTPRIVATE || is_map(clause, {GOMP_MAP_TO, GOMP_MAP_TOFROM}))) {
      // The kernel would get the host's address.
      *place = build_omp_clause(OMP_CLAUSE_LOCATION(clause), OMP_CLAUSE_MAP);
      OMP_CLAUSE_CHAIN(*place) = OMP_CLAUSE_CHAIN(clause);
      object = build_simple_mem_ref(item);
    } else if (is_openacc && pointer && is_selected(pointer) && is_map(clause, {GOMP_MAP_ALLOC}) &&
               integer_zerop(OMP_CLAUSE_SIZE(clause))) {
      object = build_simple_mem_ref(pointer);
    } else if (is_openacc && is_map(clause, {GOMP_MAP_STRUCT}) &&
               is_derived_type(TREE_TYPE(item)) && has_only_array_components(clause)) {
      object = item;
    }
    if (!object) continue;
    map_as_implicit(kernel, *place, object);
    if (is_openacc) notes += directive_note(kImplicitNote, path_of(object));
  }
  return notes;
}

void drop_unused_frame(const Statement& kernel) {
  tree clause = kernel.clauses();
  while (clause && (!is_map(clause, {GOMP_MAP_TOFROM}) ||
                    !name_of(OMP_CLAUSE_DECL(clause)).starts_with("FRAME.")))
    clause = OMP_CLAUSE_CHAIN(clause);
  if (!clause || code_uses(kernel, OMP_CLAUSE_DECL(clause))) return;
  remove_clause(gimple_omp_target_clauses_ptr(kernel.code), clause);
  for (const Statement& each : kernel.inner) {
    if (tree shared = each.clause_with(OMP_CLAUSE_DECL(clause), {OMP_CLAUSE_SHARED}))
      remove_clause(gimple_omp_taskreg_clauses_ptr(each.code), shared);
  }
}

void copy_scalar_arguments(const Statement& kernel) {
  if (!is_gimple_omp_oacc(kernel.code) || kernel.is_in_parallel_code()) return;
  for (tree each = kernel.clauses(); each; each = OMP_CLAUSE_CHAIN(each)) {
    tree argument =
        OMP_CLAUSE_CODE(each) == OMP_CLAUSE_FIRSTPRIVATE ? OMP_CLAUSE_DECL(each) : nullptr;
    if (!argument || TREE_CODE(argument) != PARM_DECL || DECL_HAS_VALUE_EXPR_P(argument) ||
        DECL_CONTEXT(argument) != current_function_decl ||
        TREE_CODE(TREE_TYPE(argument)) != REFERENCE_TYPE || !scalar_in(argument))
      continue;
    Addition before(kernel, Addition::kBefore);
    tree type = TYPE_MAIN_VARIANT(TREE_TYPE(TREE_TYPE(argument)));
    tree given = before.variable(TREE_TYPE(argument));
    tree value = before.variable(type);
    tree copy = before.variable(type);
    TREE_ADDRESSABLE(copy) = 1;
    TREE_READONLY(argument) = 0;
    before.add(gimple_build_assign(given, argument));
    before.add(gimple_build_assign(value, build_simple_mem_ref(given)));
    before.add(gimple_build_assign(copy, value));
    before.add(gimple_build_assign(argument, build_fold_addr_expr(copy)));
    Addition(kernel, Addition::kAfter).add(gimple_build_assign(argument, given));
  }
}

}  // namespace mapsan::rebuilt
