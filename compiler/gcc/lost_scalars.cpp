// Finds the scalars that a kernel gets by value and only stores or accumulates into, and that are read afterwards.
#include "compiler/gcc/notes.h"

namespace mapsan::rebuilt {
namespace {

int line_of(const Statement& each) { return LOCATION_LINE(gimple_location(each.code)); }

bool is_temporary(tree variable) { return variable && !scalar_in(variable); }

bool only_computes(gimple* code) {
  if (!is_gimple_call(code)) return is_gimple_assign(code);
  return (gimple_call_flags(code) & (ECF_CONST | ECF_PURE)) != 0 ||
         gimple_call_builtin_p(code, BUILT_IN_NORMAL);
}

// What one kernel does with one such scalar.
class KernelsUse {
 public:
  KernelsUse(const Outline& outline, const Statement& kernel, tree scalar)
      : outline_(outline), scalar_(scalar), derived_{scalar} {
    for (std::size_t index = 0; index < kernel.inner.size(); ++index) {
      const Statement& each = kernel.inner[index];
      take(each);
      if (each.privatises(scalar)) index += each.inner.size();
    }
  }

  // Empty if it uses the value, or never changes it.
  [[nodiscard]] std::optional<LostScalarNote> note() const {
    if (is_used_ || (!write_ && calls_.empty())) return {};
    return write_ ? write_ : LostScalarNote{LostScalarNote::kPassed, line_of(*calls_.front())};
  }

  // Has the kernel tell mapsan whether the functions that get its address change it.
  void compare_around_calls() const {
    tree type = TREE_TYPE(scalar_);
    tree value = POINTER_TYPE_P(type) ? build_simple_mem_ref(scalar_) : scalar_;
    const auto load = [&](Addition& into) {
      tree copy = into.variable(TYPE_MAIN_VARIANT(TREE_TYPE(value)));
      into.add(gimple_build_assign(copy, unshare_expr(value)));
      return copy;
    };
    for (const Statement* call : calls_) {
      Addition before(*call, Addition::kBefore);
      Addition after(*call, Addition::kAfter);
      tree differs = after.variable(boolean_type_node);
      after.add(gimple_build_assign(differs, NE_EXPR, load(before), load(after)));
      after.step(Step::changed_scalar, text_constant(scalar_name(scalar_)), differs);
    }
  }

 private:
  void add_write(const Statement& at, LostScalarNote::How how, std::string_view update) {
    if (!write_) write_ = {how, line_of(at), update};
  }

  // Whether the condition decides nothing but a store to the scalar, as in a search for the maximum.
  [[nodiscard]] bool only_guards_store(const Statement& test) const {
    auto* condition = as_a<gcond*>(test.code);
    const auto [first, last] =
        std::minmax({outline_.with_label(gimple_cond_true_label(condition)),
                     outline_.with_label(gimple_cond_false_label(condition))});
    return first > &test &&
           std::all_of(
               &test + 1, last,
               [&](const Statement& each) {
                 tree stored = ScalarUses(each.code).stored;
                 return is_gimple_debug(each.code) || is_a<glabel*>(each.code) ||
                        is_a<gcond*>(each.code) || is_a<gbind*>(each.code) ||
                        (is_a<ggoto*>(each.code) &&
                         outline_.with_label(gimple_goto_dest(each.code)) >= last) ||
                        (only_computes(each.code) && (stored == scalar_ || is_temporary(stored)));
               }) &&
           std::any_of(
               &test + 1, std::min(last + kNearby, std::to_address(outline_.all().end())),
               [&](const Statement& each) { return ScalarUses(each.code).stored == scalar_; });
  }

  void take(const Statement& each) {
    if (each.clause_with(scalar_, {OMP_CLAUSE_REDUCTION}))
      add_write(each, LostScalarNote::kReduced, "");
    // The index of a simd or a loop construct is lastprivate or linear.
    is_used_ |= each.clause_with(scalar_, {OMP_CLAUSE_FIRSTPRIVATE, OMP_CLAUSE_LASTPRIVATE,
                                           OMP_CLAUSE_LINEAR}) != nullptr;
    const ScalarUses uses(each.code);
    if (uses.addressed.contains(scalar_)) {
      // A lock is a scalar too.
      is_used_ |= callee_of(each.code).starts_with("omp_");
      if (is_gimple_call(each.code)) return calls_.push_back(&each);
      if (!is_a<gomp_atomic_load*>(each.code) || gimple_omp_atomic_need_value_p(each.code))
        is_used_ = true;
      return add_write(each, LostScalarNote::kStored, "");
    }
    const bool reads =
        std::ranges::any_of(uses.read, [&](tree one) { return derived_.contains(one); });
    if (uses.stored == scalar_) {
      add_write(each, LostScalarNote::kStored, update_by(each.code, outline_).operation);
    } else if (is_temporary(uses.stored) && (!reads || only_computes(each.code))) {
      reads ? static_cast<void>(derived_.insert(uses.stored))
            : static_cast<void>(derived_.erase(uses.stored));
    } else if (reads) {
      is_used_ |= !is_a<gcond*>(each.code) || !only_guards_store(each);
    }
  }

  // As far as the arms of "||" or "?:" lie from the store of their result.
  static constexpr int kNearby = 12;

  const Outline& outline_;
  tree scalar_;
  // The scalar, and the temporaries that hold something computed from it.
  std::set<tree> derived_;
  bool is_used_ = false;
  std::optional<LostScalarNote> write_;
  std::vector<const Statement*> calls_;
};

std::vector<const Statement*> next_after(const Outline& outline, const Statement& each) {
  const auto at = [&](tree label) { return outline.with_label(label); };
  if (auto* test = dyn_cast<gcond*>(each.code))
    return {at(gimple_cond_true_label(test)), at(gimple_cond_false_label(test))};
  if (is_a<ggoto*>(each.code)) return {at(gimple_goto_dest(each.code))};
  if (is_a<greturn*>(each.code)) return {nullptr};
  auto* choice = dyn_cast<gswitch*>(each.code);
  if (!choice) return {&each + 1 + (each.is_kernel() ? each.inner.size() : 0)};
  std::vector<const Statement*> cases(gimple_switch_num_labels(choice));
  for (unsigned index = 0; index < cases.size(); ++index)
    cases[index] = at(CASE_LABEL(gimple_switch_label(choice, index)));
  return cases;
}

bool may_read(const Statement& each, tree scalar) {
  const ScalarUses uses(each.code);
  return uses.read.contains(scalar) || uses.addressed.contains(scalar);
}

// Whether another kernel reads the scalar before it stores to it, and not only to accumulate.
bool needs_value(const Outline& outline, const Statement& kernel, tree scalar) {
  if (!kernel.clause_with(scalar, {OMP_CLAUSE_FIRSTPRIVATE, OMP_CLAUSE_MAP}) ||
      KernelsUse(outline, kernel, scalar).note())
    return false;
  const auto first = std::ranges::find_if(kernel.inner, [&](const Statement& each) {
    return may_read(each, scalar) || each.privatises(scalar) ||
           ScalarUses(each.code).stored == scalar;
  });
  return first != kernel.inner.end() && may_read(*first, scalar);
}

// The line on which the value that the scalar has after the kernel is read, or 0 if the caller may read it.
std::optional<int> next_read(const Outline& outline, const Statement& kernel, tree scalar) {
  const bool outlives = is_global_var(scalar) || POINTER_TYPE_P(TREE_TYPE(scalar));
  std::optional<int> by_caller;
  std::vector<const Statement*> found = next_after(outline, kernel);
  std::set<const Statement*> seen = {&kernel};
  for (std::size_t index = 0; index < found.size(); ++index) {
    const Statement* each = found[index];
    if (!each || each == std::to_address(outline.all().end())) {
      if (outlives) by_caller = 0;
    } else if (seen.insert(each).second) {
      if (may_read(*each, scalar) || (each->is_kernel() && needs_value(outline, *each, scalar)))
        return line_of(*each);
      if (ScalarUses(each->code).stored != scalar)
        std::ranges::copy(next_after(outline, *each), std::back_inserter(found));
    }
  }
  return by_caller;
}

}  // namespace

std::string lost_scalar_notes(const Outline& outline, const Statement& kernel) {
  std::string notes;
  for (tree each = kernel.clauses(); each; each = OMP_CLAUSE_CHAIN(each)) {
    if (OMP_CLAUSE_CODE(each) != OMP_CLAUSE_FIRSTPRIVATE || !OMP_CLAUSE_FIRSTPRIVATE_IMPLICIT(each))
      continue;
    tree scalar = scalar_in(OMP_CLAUSE_DECL(each));
    if (!scalar || (POINTER_TYPE_P(TREE_TYPE(scalar)) && !is_reference(scalar))) continue;
    const KernelsUse use(outline, kernel, scalar);
    const std::optional<LostScalarNote> note = use.note();
    const std::optional<int> read = note ? next_read(outline, kernel, scalar) : std::nullopt;
    if (!note || !read) continue;
    if (note->how == LostScalarNote::kPassed) use.compare_around_calls();
    notes += note->text(scalar_name(scalar), *read);
  }
  return notes;
}

}  // namespace mapsan::rebuilt
