#include "compiler/gcc/outline.h"

namespace mapsan::rebuilt {
namespace {

std::vector<gimple_seq*> sequences_in(gimple* code) {
  if (auto* scope = dyn_cast<gbind*>(code)) return {gimple_bind_body_ptr(scope)};
  if (is_a<gtry*>(code)) return {gimple_try_eval_ptr(code), gimple_try_cleanup_ptr(code)};
  if (auto* handler = dyn_cast<gcatch*>(code)) return {gimple_catch_handler_ptr(handler)};
  if (is_a<geh_filter*>(code)) return {gimple_eh_filter_failure_ptr(code)};
  if (auto* either = dyn_cast<geh_else*>(code))
    return {gimple_eh_else_n_body_ptr(either), gimple_eh_else_e_body_ptr(either)};
  if (is_gimple_omp(code) && gimple_has_substatements(code)) return {gimple_omp_body_ptr(code)};
  return {};
}

std::size_t count_statements(gimple_seq sequence) {
  std::size_t count = 0;
  for (gimple* code = sequence; code; code = code->next) {
    count += 1 + (is_a<gomp_for*>(code) ? count_statements(gimple_omp_for_pre_body(code)) : 0);
    for (const gimple_seq* inner : sequences_in(code)) count += count_statements(*inner);
  }
  return count;
}

// More statements than the compiler makes of one in the source.
constexpr std::size_t kNearby = 200;
constexpr std::string_view kResult = "__result_";

// gfortran's variable for the result of a function. Its temporary copies have a number after the name.
bool is_result(tree variable) {
  return name_of(variable).starts_with(kResult) &&
         name_of(variable).find('.') == std::string_view::npos;
}

bool is_variable(tree node) {
  return VAR_P(node) || TREE_CODE(node) == PARM_DECL || TREE_CODE(node) == SSA_NAME;
}

tree note_use(tree* place, int* goes_deeper, void* given) {
  auto& uses = *static_cast<ScalarUses*>(given);
  tree node = *place;
  const bool is_address = TREE_CODE(node) == ADDR_EXPR;
  if (tree scalar = scalar_in(is_address ? TREE_OPERAND(node, 0) : node)) {
    (is_address || (node == scalar && is_reference(scalar)) ? uses.addressed : uses.read)
        .insert(scalar);
    *goes_deeper = 0;
  } else if (is_variable(node)) {
    uses.read.insert(node);
  }
  return nullptr;
}

}  // namespace

tree Statement::clauses() const {
  switch (gimple_code(code)) {
    case GIMPLE_OMP_FOR:
      return gimple_omp_for_clauses(code);
    case GIMPLE_OMP_TARGET:
      return gimple_omp_target_clauses(code);
    case GIMPLE_OMP_TEAMS:
      return gimple_omp_teams_clauses(code);
    case GIMPLE_OMP_PARALLEL:
    case GIMPLE_OMP_TASK:
      return gimple_omp_taskreg_clauses(code);
    case GIMPLE_OMP_SECTIONS:
      return gimple_omp_sections_clauses(code);
    case GIMPLE_OMP_SINGLE:
      return gimple_omp_single_clauses(code);
#if BUILDING_GCC_MAJOR >= 12
    case GIMPLE_OMP_SCOPE:
      return gimple_omp_scope_clauses(code);
#endif
    default:
      return nullptr;
  }
}

tree Statement::clause_with(tree variable, std::initializer_list<omp_clause_code> kinds) const {
  for (tree each = clauses(); each; each = OMP_CLAUSE_CHAIN(each)) {
    if (std::ranges::count(kinds, OMP_CLAUSE_CODE(each)) > 0 &&
        (OMP_CLAUSE_DECL(each) == variable || scalar_in(OMP_CLAUSE_DECL(each)) == variable))
      return each;
  }
  return nullptr;
}

bool Statement::privatises(tree variable) const {
  if (auto* declares = dyn_cast<gbind*>(code)) {
    tree each = gimple_bind_vars(declares);
    while (each && each != variable) each = DECL_CHAIN(each);
    return each != nullptr && !TREE_STATIC(variable);
  }
  return clause_with(variable, {OMP_CLAUSE_PRIVATE, OMP_CLAUSE_FIRSTPRIVATE, OMP_CLAUSE_LASTPRIVATE,
                                OMP_CLAUSE_LINEAR, OMP_CLAUSE_REDUCTION}) != nullptr;
}

bool Statement::is_kernel() const {
  return is_a<gomp_target*>(code) && is_gimple_omp_offloaded(code);
}

bool Statement::is_in_parallel_code() const {
  return directive && (!is_a<gomp_target*>(directive->code) || directive->is_kernel() ||
                       directive->is_in_parallel_code());
}

const Statement* Statement::kernel() const {
  const Statement* outer = directive;
  while (outer && !outer->is_kernel()) outer = outer->directive;
  return outer;
}

Outline::Outline(function* body) {
  all_.reserve(count_statements(body->gimple_body));
  add(&body->gimple_body, nullptr, nullptr);
}

void Outline::add(gimple_seq* sequence, gbind* scope, const Statement* directive) {
  for (gimple* code = *sequence; code; code = code->next) {
    // It computes the loop's bounds.
    if (is_a<gomp_for*>(code)) add(gimple_omp_for_pre_body_ptr(code), scope, directive);
    const std::size_t place = places_[code] = all_.size();
    Statement& added = all_.emplace_back(Statement{code, sequence, scope, directive, {}});
    if (auto* label = dyn_cast<glabel*>(code)) labels_[gimple_label_label(label)] = &added;
    for (gimple_seq* inner : sequences_in(code)) {
      add(inner, is_a<gbind*>(code) ? as_a<gbind*>(code) : scope,
          is_gimple_omp(code) ? &added : directive);
    }
    added.inner = all().subspan(place + 1);
  }
}

// Only the temporaries that the compiler has made for one statement of the source are followed.
gimple* Outline::definition(tree value, gimple* user) const {
  if (!is_variable(value) || scalar_in(value)) return nullptr;
  const std::size_t end = places_.at(user);
  for (std::size_t place = end; place > 0 && end - place < kNearby; --place) {
    gimple* code = all_[place - 1].code;
    if ((is_gimple_assign(code) || is_gimple_call(code)) && gimple_get_lhs(code) == value)
      return code;
  }
  return nullptr;
}

std::pair<gcond*, bool> Outline::condition(gimple* statement) const {
  std::size_t place = places_.at(statement);
  while (place > 1 && !is_a<glabel*>(all_[place].code)) --place;
  auto* label = dyn_cast<glabel*>(all_[place].code);
  for (const std::size_t end = place; label && place > 0 && end - place < kNearby; --place) {
    auto* test = dyn_cast<gcond*>(all_[place - 1].code);
    const bool holds = test && gimple_cond_true_label(test) == gimple_label_label(label);
    if (holds || (test && gimple_cond_false_label(test) == gimple_label_label(label)))
      return {test, holds};
  }
  return {};
}

bool is_reference(tree variable) {
  tree type = TREE_TYPE(variable);
  return TREE_CODE(type) == REFERENCE_TYPE ||
         (lang_GNU_Fortran() && POINTER_TYPE_P(type) && TREE_CODE(variable) == PARM_DECL);
}

tree scalar_in(tree operand) {
  const bool is_behind = TREE_CODE(operand) == MEM_REF && integer_zerop(TREE_OPERAND(operand, 1));
  tree variable = is_behind ? TREE_OPERAND(operand, 0) : operand;
  if ((!VAR_P(variable) && TREE_CODE(variable) != PARM_DECL) || name_of(variable).empty() ||
      (DECL_ARTIFICIAL(variable) && !is_result(variable)) || (is_behind && !is_reference(variable)))
    return nullptr;
  tree type = is_reference(variable) ? TREE_TYPE(TREE_TYPE(variable)) : TREE_TYPE(variable);
  return is_gimple_reg_type(type) ? variable : nullptr;
}

std::string scalar_name(tree variable) {
  const std::string_view name = name_of(variable);
  return std::string(name.substr(name.starts_with(kResult) ? kResult.size() : 0));
}

ScalarUses::ScalarUses(gimple* statement) {
  const auto walk = [&](tree operand) { walk_tree(&operand, note_use, this, nullptr); };
  if (auto* atomic = dyn_cast<gomp_atomic_load*>(statement))
    walk(gimple_omp_atomic_load_rhs(atomic));
  for (std::size_t index = 0;
       is_a<gomp_for*>(statement) && index < gimple_omp_for_collapse(statement); ++index) {
    walk(gimple_omp_for_initial(statement, index));
    walk(gimple_omp_for_final(statement, index));
  }
  if (!gimple_has_ops(statement) || is_gimple_debug(statement)) return;
  tree target = is_gimple_assign(statement) || is_gimple_call(statement) ? gimple_get_lhs(statement)
                                                                         : nullptr;
  if (target) stored = is_variable(target) ? target : scalar_in(target);
  for (unsigned index = stored ? 1 : 0; index < gimple_num_ops(statement); ++index)
    walk(gimple_op(statement, index));
}

Addition::Addition(const Statement& at, Place place)
    : at_(at), place_(place), sequence_(at.sequence), scope_(at.scope) {
  if (place == kBefore || place == kAfter) return;
  // GCC relies on the body of some directives being one scope.
  sequence_ = gimple_omp_body_ptr(at.code);
  if (gimple_seq_singleton_p(*sequence_) && is_a<gbind*>(*sequence_)) {
    scope_ = as_a<gbind*>(*sequence_);
    sequence_ = gimple_bind_body_ptr(scope_);
  }
}

Addition::~Addition() {
  gimple_stmt_iterator at = place_ == kAtEnd ? gsi_last(*sequence_) : gsi_start(*sequence_);
  if (place_ == kBefore || place_ == kAfter) at.ptr = at_.code;
  (place_ == kBefore || place_ == kAtStart
       ? gsi_insert_seq_before_without_update
       : gsi_insert_seq_after_without_update)(&at, made_, GSI_SAME_STMT);
}

void Addition::add(gimple* statement) {
  gimple_set_location(statement, LOCATION_LOCUS(gimple_location(at_.code)));
  gimple_seq_add_stmt_without_update(&made_, statement);
}

tree Addition::variable(tree type) {
  tree made = create_tmp_var_raw(type);
  DECL_CONTEXT(made) = current_function_decl;
  DECL_SEEN_IN_BIND_EXPR_P(made) = 1;
  DECL_CHAIN(made) = gimple_bind_vars(scope_);
  gimple_bind_set_vars(scope_, made);
  return made;
}

tree Addition::word(tree value) {
  if (!value) return number(0);
  if (TREE_CODE(value) == INTEGER_CST) return fold_convert(pointer_sized_int_node, value);
  tree loaded = variable(TYPE_MAIN_VARIANT(TREE_TYPE(value)));
  add(gimple_build_assign(loaded, unshare_expr(value)));
  tree made = variable(pointer_sized_int_node);
  add(gimple_build_assign(made, NOP_EXPR, loaded));
  return made;
}

tree Addition::stack_top() {
  gcall* call = gimple_build_call(built_in(BUILT_IN_DWARF_CFA, "__builtin_dwarf_cfa", false), 0);
  gimple_call_set_lhs(call, variable(ptr_type_node));
  add(call);
  return gimple_call_lhs(call);
}

tree Addition::step(Step step, tree first, tree second) {
  tree first_word = word(first);
  tree second_word = word(second);
  gcall* call = gimple_build_call(step_function(), 3,
                                  build_int_cst(unsigned_type_node, static_cast<int>(step)),
                                  first_word, second_word);
  gimple_call_set_lhs(call, variable(pointer_sized_int_node));
  add(call);
  return gimple_call_lhs(call);
}

}  // namespace mapsan::rebuilt
