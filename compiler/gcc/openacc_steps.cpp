#include "compiler/gcc/steps.h"

namespace mapsan::rebuilt {
namespace {

bool is_openacc_loop(const Statement* loop) {
  return loop && is_a<gomp_for*>(loop->code) &&
         gimple_omp_for_kind(loop->code) == GF_OMP_FOR_KIND_OACC_LOOP;
}

bool is_in(const Statement* kernel, int kind) {
  return kernel && gimple_omp_target_kind(kernel->code) == kind;
}

bool names_lanes(const Statement& loop) {
  return loop.clause(OMP_CLAUSE_WORKER) || loop.clause(OMP_CLAUSE_VECTOR);
}

bool names_level(const Statement& loop) {
  return names_lanes(loop) || loop.clause(OMP_CLAUSE_GANG);
}

bool is_parallel_routine() {
  tree attribute = oacc_get_fn_attrib(current_function_decl);
  return attribute && TREE_VALUE(attribute) && oacc_fn_attrib_level(attribute) >= 0 &&
         oacc_fn_attrib_level(attribute) < GOMP_DIM_MAX;
}

// Whether the directives say that its iterations are independent, and leave it gangs, workers or lanes to run on.
bool is_parallel(const Statement& loop) {
  if (!is_openacc_loop(&loop) || loop.clause(OMP_CLAUSE_SEQ) || loop.clause(OMP_CLAUSE_AUTO))
    return false;
  const Statement* kernel = loop.kernel();
  if (is_in(kernel, GF_OMP_TARGET_KIND_OACC_KERNELS))
    return loop.clause(OMP_CLAUSE_INDEPENDENT) != nullptr;
  if (kernel ? !is_in(kernel, GF_OMP_TARGET_KIND_OACC_PARALLEL) : !is_parallel_routine())
    return false;
  if (names_level(loop)) return true;
  for (const Statement* outer = loop.directive; is_openacc_loop(outer); outer = outer->directive) {
    if (outer->clause(OMP_CLAUSE_VECTOR)) return false;
  }
  return std::ranges::none_of(loop.inner, [](const Statement& inner) {
    return is_openacc_loop(&inner) && inner.clause(OMP_CLAUSE_GANG);
  });
}

// Of the loops around the statement, as far out as `end`.
unsigned parallel_loops_around(const Statement& statement, const Statement* end = nullptr) {
  unsigned count = 0;
  for (const Statement* outer = statement.directive; outer != end; outer = outer->directive)
    count += is_parallel(*outer) ? 1 : 0;
  return count;
}

unsigned flags_of(const Statement& loop) {
  const std::size_t collapsed =
      loop.clause(OMP_CLAUSE_TILE) ? 1 : gimple_omp_for_collapse(loop.code);
  const bool is_nested = parallel_loops_around(loop) > 0;
  const unsigned flags = (kCollapsed * collapsed) | (is_nested ? kNested : 0);
  // Each nest of loops in a kernels construct is a kernel of its own.
  if (is_nested || is_in(loop.kernel(), GF_OMP_TARGET_KIND_OACC_KERNELS))
    return flags | kAmongLanes;
  if (names_level(loop))
    return flags | (loop.clause(OMP_CLAUSE_GANG) ? kAmongTeams : 0) |
           (names_lanes(loop) ? kAmongLanes : 0);
  if (!loop.kernel()) return flags | kAmongLanes;
  return flags | kAmongTeams | (std::ranges::any_of(loop.inner, is_parallel) ? 0 : kAmongLanes);
}

// GCC maps a scalar that is in no clause if the construct is kernels, or if an inner loop reduces into it. Other
// compilers give each gang or thread a copy, and programs rely on that.
bool is_mapped_only_by_gcc(const Statement& kernel, tree scalar) {
  tree map = kernel.clause_with(scalar, {OMP_CLAUSE_MAP});
  return map && (OMP_CLAUSE_MAP_KIND(map) == GOMP_MAP_FORCE_TOFROM ||
                 std::ranges::any_of(kernel.inner, [&](const Statement& inner) {
                   return inner.clause_with(scalar, {OMP_CLAUSE_REDUCTION}) != nullptr;
                 }));
}

void add_kernel(const Statement& kernel) {
  tree gangs = kernel.clause(OMP_CLAUSE_NUM_GANGS);
  unsigned flags = 0;
  if (is_in(&kernel, GF_OMP_TARGET_KIND_OACC_PARALLEL) &&
      !(gangs && integer_onep(OMP_CLAUSE_OPERAND(gangs, 0)))) {
    const bool has_gang_loop = std::ranges::any_of(kernel.inner, [](const Statement& inner) {
      return is_parallel(inner) && (flags_of(inner) & kAmongTeams) != 0;
    });
    flags = kSeveralGangs | (gangs || has_gang_loop ? kRedundantGangs : 0);
  }
  std::string scalars;
  for (tree each = kernel.clauses(); each; each = OMP_CLAUSE_CHAIN(each)) {
    tree scalar =
        OMP_CLAUSE_CODE(each) == OMP_CLAUSE_MAP ? scalar_in(OMP_CLAUSE_DECL(each)) : nullptr;
    if (scalar && is_mapped_only_by_gcc(kernel, scalar)) scalars += scalar_name(scalar) + ' ';
  }
  Addition(kernel, Addition::kAtStart).step(Step::kernel, number(flags), text_constant(scalars));
}

// Calls `visit` with the statements of the loop, but not with those within one that has its own copy of the variable.
template <typename Visit>
void for_each_sharing(const Statement& loop, tree variable, const Visit& visit) {
  for (std::size_t index = 0; index < loop.inner.size(); ++index) {
    const Statement& each = loop.inner[index];
    visit(each);
    if (each.privatises(variable)) index += each.inner.size();
  }
}

// One loop that may run on the workers or the lanes of a gang, which share all that is not private to the loop.
class ParallelLoop {
 public:
  ParallelLoop(const Statement& loop, const Outline& outline)
      : loop_(loop), outline_(outline), flags_(flags_of(loop)) {
    for (const Statement& each : loop.inner) {
      const ScalarUses& uses = uses_.try_emplace(each.code, each.code).first->second;
      variables_.insert(uses.read.begin(), uses.read.end());
      variables_.insert(uses.addressed.begin(), uses.addressed.end());
      if (uses.stored) variables_.insert(uses.stored);
    }
  }

  void add_steps() {
    add_iteration(loop_);
    for (tree variable : variables_) {
      if (is_followed_scalar(variable)) follow_scalar(variable);
    }
    {
      Addition start(loop_, Addition::kAtStart);
      for (const auto& [stored, carried] : marks_) start.add(gimple_build_assign(carried, stored));
    }
    Addition before(loop_, Addition::kBefore);
    before.step(Step::loop, number(flags_), before.stack_top());
    for (tree variable : variables_) {
      if (passed_.contains(variable)) {
        before.step(Step::share_scalar,
                    is_reference(variable) ? variable : build_fold_addr_expr(variable),
                    text_constant(scalar_name(variable)));
      }
      if (!is_shared_array(variable)) continue;
      TREE_ADDRESSABLE(variable) = 1;
      before.step(Step::share, build_fold_addr_expr(variable), TYPE_SIZE_UNIT(TREE_TYPE(variable)));
    }
    Addition(loop_, Addition::kAfter).step(Step::loop_end);
  }

 private:
  struct ByNumber {
    bool operator()(tree one, tree other) const { return number_of(one) < number_of(other); }
    static unsigned number_of(tree node) { return DECL_P(node) ? DECL_UID(node) : 0; }
  };

  [[nodiscard]] bool is_used_unshadowed(tree variable) const {
    bool is_used = false;
    for_each_sharing(loop_, variable, [&](const Statement& each) {
      const ScalarUses& uses = uses_.at(each.code);
      is_used |= uses.stored == variable || uses.read.contains(variable) ||
                 uses.addressed.contains(variable) ||
                 each.clause_with(variable, {OMP_CLAUSE_REDUCTION});
    });
    return is_used && !loop_.privatises(variable);
  }

  // One on the stack. What is mapped needs no telling.
  [[nodiscard]] bool is_shared_array(tree variable) const {
    const Statement* kernel = loop_.kernel();
    return (flags_ & kAmongLanes) != 0 && VAR_P(variable) && !DECL_ARTIFICIAL(variable) &&
           !is_global_var(variable) && !DECL_HAS_VALUE_EXPR_P(variable) &&
           AGGREGATE_TYPE_P(TREE_TYPE(variable)) && int_size_in_bytes(TREE_TYPE(variable)) > 0 &&
           !(kernel && kernel->clause_with(variable, {OMP_CLAUSE_MAP})) &&
           is_used_unshadowed(variable);
  }

  // The check of memory does not see it. It is private in effect unless an iteration reads another's value.
  [[nodiscard]] bool is_followed_scalar(tree variable) const {
    if (scalar_in(variable) != variable || !is_used_unshadowed(variable)) return false;
    const Statement* kernel = loop_.kernel();
    for (const Statement* outer = loop_.directive; outer; outer = outer->directive) {
      if (!outer->privatises(variable)) continue;
      const bool is_gangs_sum =
          outer == kernel && kernel->clause_with(variable, {OMP_CLAUSE_REDUCTION});
      return is_gangs_sum ? names_lanes(loop_) : (flags_ & kAmongLanes) != 0;
    }
    if (kernel && kernel->clause_with(variable, {OMP_CLAUSE_MAP}))
      return is_mapped_only_by_gcc(*kernel, variable);
    return !is_global_var(variable) && (flags_ & kAmongLanes) != 0;
  }

  // Two marks hold the line of the last store: one for any iteration, and one only if that was an earlier one.
  // The optimiser removes them where each iteration stores before it loads.
  void follow_scalar(tree variable) {
    std::string_view operation;
    std::vector<const Statement*> loads;
    std::vector<const Statement*> stores;
    std::vector<const Statement*> calls;
    for_each_sharing(loop_, variable, [&](const Statement& each) {
      const ScalarUses& uses = uses_.at(each.code);
      tree reduction = each.clause_with(variable, {OMP_CLAUSE_REDUCTION});
      if (reduction || uses.read.contains(variable)) loads.push_back(&each);
      if (reduction || uses.stored == variable) stores.push_back(&each);
      if (uses.addressed.contains(variable)) calls.push_back(&each);
      if (reduction)
        operation = operation_name(OMP_CLAUSE_REDUCTION_CODE(reduction), TREE_TYPE(variable));
      if (uses.stored == variable && operation.empty())
        operation = update_by(each.code, outline_).operation;
    });
    if (!calls.empty()) passed_.insert(variable);
    if (loads.empty() || stores.empty()) return;
    Addition before(loop_, Addition::kBefore);
    tree stored = before.variable(pointer_sized_int_node);
    tree carried = before.variable(pointer_sized_int_node);
    before.add(gimple_build_assign(stored, number(0)));
    marks_.emplace_back(stored, carried);
    for (const Statement* load : loads)
      test(*load, carried, scalar_name(variable) + ' ' + std::string(operation));
    for (const Statement* store : stores)
      mark(*store, stored, carried, LOCATION_LINE(gimple_location(store->code)));
    // The function may store to it.
    for (const Statement* call : calls) mark(*call, stored, carried, 0);
  }

  static void mark(const Statement& store, tree stored, tree carried, int line) {
    Addition before(store, Addition::kBefore);
    before.add(gimple_build_assign(stored, number(line * kNextLine)));
    before.add(gimple_build_assign(carried, number(0)));
  }

  void test(const Statement& load, tree carried, const std::string& note) const {
    // Nothing may come between the two halves of an atomic construct.
    for (const gimple* next = load.code; next && !is_a<const gomp_atomic_load*>(next);
         next = next->next) {
      if (is_a<const gomp_atomic_store*>(next)) return;
    }
    Addition before(load, Addition::kBefore);
    tree then = create_artificial_label(UNKNOWN_LOCATION);
    tree rest = create_artificial_label(UNKNOWN_LOCATION);
    before.add(gimple_build_cond(NE_EXPR, carried, number(0), then, rest));
    before.add(gimple_build_label(then));
    tree where = before.variable(pointer_sized_int_node);
    before.add(gimple_build_assign(where, PLUS_EXPR, carried,
                                   number(parallel_loops_around(load, &loop_))));
    before.step(Step::carried_scalar, text_constant(note), where);
    before.add(gimple_build_label(rest));
  }

  const Statement& loop_;
  const Outline& outline_;
  unsigned flags_;
  std::map<gimple*, ScalarUses> uses_;
  // In an order that is the same in each build.
  std::set<tree, ByNumber> variables_;
  std::vector<std::pair<tree, tree>> marks_;
  // The followed scalars that are in memory, since a function gets their address.
  std::set<tree> passed_;
};

}  // namespace

void add_openacc_steps(const Outline& outline) {
  // A test of an outer loop's scalar must come before an inner loop begins.
  for (const Statement& each : outline.all()) {
    if (is_parallel(each)) ParallelLoop(each, outline).add_steps();
  }
  for (const Statement& each : outline.all()) {
    if (each.is_kernel() && is_gimple_omp_oacc(each.code)) add_kernel(each);
  }
}

}  // namespace mapsan::rebuilt
