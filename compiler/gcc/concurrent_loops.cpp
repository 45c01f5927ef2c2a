#include "compiler/gcc/concurrent_loops.h"

namespace mapsan::rebuilt {
namespace {

// gfortran counts such a loop down in a variable of its own, and marks the test as it does for ivdep.
bool is_test_of_loop(const Outline& outline, gimple* code) {
  if (!gimple_call_internal_p(code, IFN_ANNOTATE) ||
      tree_to_shwi(gimple_call_arg(code, 1)) != annot_expr_ivdep_kind)
    return false;
  const gimple* test = outline.definition(gimple_call_arg(code, 0), code);
  return test && is_gimple_assign(test) && name_of(gimple_assign_rhs1(test)).starts_with("count.");
}

// The mask of such a loop is computed before it, in a scope around both that has a variable for its index.
bool is_loop_with_mask(const Outline& outline, const Statement& statement) {
  auto* scope = dyn_cast<gbind*>(statement.code);
  tree variable = scope ? gimple_bind_vars(scope) : nullptr;
  while (variable && !name_of(variable).starts_with("mi.")) variable = DECL_CHAIN(variable);
  return variable && std::ranges::any_of(statement.inner, [&](const Statement& each) {
           return is_test_of_loop(outline, each.code);
         });
}

void add_call(const Statement& at, Addition::Place place, int change) {
  tree type = build_function_type_list(void_type_node, integer_type_node, nullptr);
  Addition(at, place).add(gimple_build_call(declare(kConcurrentLoopSymbol, type, false), 1,
                                            build_int_cst(integer_type_node, change)));
}

}  // namespace

void mark_concurrent_loops(const Outline& outline) {
  const Statement* top = nullptr;
  for (const Statement& each : outline.all()) {
    if (is_a<glabel*>(each.code)) top = &each;
    if (each.scope && !each.kernel() && is_loop_with_mask(outline, each)) {
      add_call(each, Addition::kBefore, 1);
      add_call(each, Addition::kAfter, -1);
    }
    if (!top || each.kernel() || !is_test_of_loop(outline, each.code)) continue;
    const gimple* next = each.code->next;
    while (next && !is_a<const gcond*>(next)) next = next->next;
    const Statement* end =
        next ? outline.with_label(gimple_cond_true_label(as_a<const gcond*>(next))) : nullptr;
    if (!end) continue;
    add_call(*top, Addition::kBefore, 1);
    add_call(*end, Addition::kAfter, -1);
  }
}

}  // namespace mapsan::rebuilt
