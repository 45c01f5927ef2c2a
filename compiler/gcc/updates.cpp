#include "compiler/gcc/updates.h"

#include "compiler/gcc/calls.h"

namespace mapsan::rebuilt {
namespace {

class UpdateSearch {
 public:
  UpdateSearch(gimple* store, const Origins& origins) : store_(store), origins_(origins) {}

  Update run() {
    const Update found = through(store_, "");
    return found.operation.empty() ? guarded() : found;
  }

 private:
  static constexpr std::size_t kMostStatements = 1024;
  static constexpr int kDeepestAddress = 12;

  // Without optimisation an address is computed anew for each access.
  bool is_same(tree one, gimple* one_user, tree other, gimple* other_user, int depth = 0) const {
    if (!one || !other || operand_equal_p(one, other, 0))
      return (one == nullptr) == (other == nullptr);
    if (depth == kDeepestAddress) return false;
    if (REFERENCE_CLASS_P(one) && TREE_CODE(one) == TREE_CODE(other)) {
      for (int index = 0; index < TREE_OPERAND_LENGTH(one); ++index) {
        if (!is_same(TREE_OPERAND(one, index), one_user, TREE_OPERAND(other, index), other_user,
                     depth + 1))
          return false;
      }
      return true;
    }
    gimple* first = origins_.definition(one, one_user);
    gimple* second = origins_.definition(other, other_user);
    if (!first || !second || !is_gimple_assign(first) || !is_gimple_assign(second) ||
        gimple_assign_rhs_code(first) != gimple_assign_rhs_code(second))
      return false;
    for (unsigned index = 1; index < gimple_num_ops(first); ++index) {
      if (!is_same(gimple_op(first, index), first, gimple_op(second, index), second, depth + 1))
        return false;
    }
    return true;
  }

  Update from(tree value, gimple* user, std::string_view operation) {
    tree target = gimple_get_lhs(store_);
    if ((DECL_P(value) || REFERENCE_CLASS_P(value)) && TREE_CODE(value) == TREE_CODE(target) &&
        (value == target || (!DECL_P(value) && is_same(value, user, target, store_))))
      return {operation, user};
    gimple* source = origins_.definition(value, user);
    if (!source || seen_.size() == kMostStatements || !seen_.insert(source).second) return {};
    const Update found = through(source, operation);
    // No reduction can replace a sum whose old or new value is used.
    const bool is_used =
        TREE_CODE(value) == SSA_NAME && gimple_in_ssa_p(cfun) && !has_single_use(value);
    return is_used && found.operation == "+" ? Update{kOtherUpdate, found.load} : found;
  }

  Update through(gimple* statement, std::string_view operation) {
    std::vector<tree> operands;
    std::string_view own;
    if (auto* choice = dyn_cast<gphi*>(statement)) {
      for (unsigned index = 0; index < gimple_phi_num_args(choice); ++index)
        operands.push_back(gimple_phi_arg_def(choice, index));
    } else if (is_gimple_call(statement)) {
      const std::string_view name = callee_of(statement);
      own = name.starts_with("fmax") ? "max" : name.starts_with("fmin") ? "min" : kOtherUpdate;
      for (unsigned index = 0; index < gimple_call_num_args(statement); ++index)
        operands.push_back(gimple_call_arg(statement, index));
    } else if (is_gimple_assign(statement)) {
      const tree_code code = gimple_assign_rhs_code(statement);
      const bool converts = CONVERT_EXPR_CODE_P(code) || code == PAREN_EXPR;
      if (!gimple_assign_single_p(statement) && !converts)
        own = operation_name(code, TREE_TYPE(gimple_assign_lhs(statement)));
      operands.assign(gimple_ops(statement) + 1, gimple_ops(statement) + gimple_num_ops(statement));
    }
    if (!own.empty()) operation = operation.empty() || operation == own ? own : kOtherUpdate;
    for (std::size_t index = 0; index < operands.size(); ++index) {
      const bool is_subtracted = index == 1 && is_gimple_assign(statement) &&
                                 gimple_assign_rhs_code(statement) == MINUS_EXPR;
      const Update found =
          from(operands[index], statement, is_subtracted ? kOtherUpdate : operation);
      if (!found.operation.empty()) return found;
    }
    return {};
  }

  // As in if (x > most) most = x, or in most = x > most ? x : most.
  Update guarded() {
    if (!is_gimple_assign(store_)) return {};
    if (const Update found = decided_by(store_, true); !found.operation.empty()) return found;
    gimple* choice = origins_.definition(gimple_assign_rhs1(store_), store_);
    if (!choice || (!is_a<gphi*>(choice) && !is_gimple_assign(choice))) return {};
    return decided_by(choice, !old_value(is_a<gphi*>(choice) ? gimple_phi_arg_def(choice, 0)
                                                             : gimple_assign_rhs1(choice),
                                         choice));
  }

  // The statement that has read it, or null if it is not the old value.
  gimple* old_value(tree value, gimple* user) {
    seen_.clear();
    const Update found = from(value, user, "old");
    return found.operation == "old" ? found.load : nullptr;
  }

  // For a condition on the old value. `takes_new` if the statement's arm gives the new value.
  Update decided_by(gimple* statement, bool takes_new) {
    const auto [condition, holds] = origins_.condition(statement);
    if (!condition) return {};
    gimple* right = old_value(gimple_cond_rhs(condition), condition);
    gimple* load = right ? right : old_value(gimple_cond_lhs(condition), condition);
    if (!load) return {};
    const tree_code code = gimple_cond_code(condition);
    const bool is_greater = code == GT_EXPR || code == GE_EXPR;
    if ((!is_greater && code != LT_EXPR && code != LE_EXPR) ||
        CONSTANT_CLASS_P(gimple_cond_rhs(condition)))
      return {kOtherUpdate, load};
    return {(is_greater == (holds == takes_new)) == (right != nullptr) ? "max" : "min", load};
  }

  gimple* store_;
  const Origins& origins_;
  std::set<gimple*> seen_;
};

}  // namespace

std::string_view operation_name(tree_code code, tree type) {
  const bool is_fortran = lang_GNU_Fortran();
  const bool is_logical = TREE_CODE(type) == BOOLEAN_TYPE;
  const auto named = [&](const char* in_c, const char* in_fortran) {
    return is_fortran ? in_fortran : in_c;
  };
  switch (code) {
    case PLUS_EXPR:
    case MINUS_EXPR:
      return "+";
    case MULT_EXPR:
      return "*";
    case MAX_EXPR:
      return "max";
    case MIN_EXPR:
      return "min";
    case BIT_AND_EXPR:
      return is_logical ? named("&&", ".and.") : named("&", "iand");
    case BIT_IOR_EXPR:
      return is_logical ? named("||", ".or.") : named("|", "ior");
    case BIT_XOR_EXPR:
      return named("^", is_logical ? ".neqv." : "ieor");
    default:
      return kOtherUpdate;
  }
}

Update update_by(gimple* store, const Origins& origins) {
  return UpdateSearch(store, origins).run();
}

}  // namespace mapsan::rebuilt
