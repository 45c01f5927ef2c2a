#include "compiler/gcc/shared_accesses.h"

#include "compiler/gcc/item_names.h"
#include "compiler/gcc/updates.h"

namespace mapsan::rebuilt {
namespace {

constexpr std::array kGompRoutines = std::to_array<Routine>({
    {"GOMP_barrier", Step::barrier},
    {"GOMP_barrier_ext", Step::barrier},
    {"GOMP_barrier_cancel", Step::barrier},
    {"GOMP_loop_end", Step::barrier},
    {"GOMP_loop_end_cancel", Step::barrier},
    {"GOMP_sections_end", Step::barrier},
    {"GOMP_sections_end_cancel", Step::barrier},
    {"GOMP_critical_start", Step::lock},
    {"GOMP_critical_end", Step::unlock, Routine::kBefore},
    {"GOMP_critical_name_start", Step::lock, Routine::kAfter, 0},
    {"GOMP_critical_name_end", Step::unlock, Routine::kBefore, 0},
    {"GOMP_atomic_start", Step::atomic},
    {"GOMP_atomic_end", Step::atomic_end, Routine::kBefore},
    {"GOMP_ordered_start", Step::ordered},
    {"GOMP_ordered_end", Step::ordered_end, Routine::kBefore},
});

class InSsaForm final : public Origins {
 public:
  [[nodiscard]] gimple* definition(tree value, gimple* /*user*/) const override {
    return TREE_CODE(value) == SSA_NAME ? SSA_NAME_DEF_STMT(value) : nullptr;
  }
  [[nodiscard]] std::pair<gcond*, bool> condition(gimple* statement) const override {
    basic_block block = gimple_bb(statement);
    if (!single_pred_p(block)) return {};
    return {safe_dyn_cast<gcond*>(gsi_stmt(gsi_last_nondebug_bb(single_pred(block)))),
            (single_pred_edge(block)->flags & EDGE_TRUE_VALUE) != 0};
  }
};

bool is_store(const Access& access) { return (access.how & kOperationBits) == kStore; }

// Null for a call.
tree reference_of(const Access& access) {
  if (!is_gimple_assign(access.statement)) return nullptr;
  return gimple_op(access.statement, is_store(access) ? 0 : 1);
}

// A region gets its variables, or their addresses, in the fields of a struct that only its own function uses.
tree passed_field(tree reference) {
  while (reference && handled_component_p(reference) && !is_passed_field(reference))
    reference = TREE_OPERAND(reference, 0);
  return reference && is_passed_field(reference) ? TREE_OPERAND(reference, 1) : nullptr;
}

// An atomic update that no instruction can make is a loop around a compare-and-swap, which is only a store here.
std::string_view atomic_operation(const gimple* call) {
  const std::string_view name = callee_of(call);
  return name.find("_add") != std::string_view::npos || name.find("_sub") != std::string_view::npos
             ? "+"
             : kOtherUpdate;
}

}  // namespace

std::map<gimple*, std::string> notes_of(const Accesses& accesses) {
  std::map<gimple*, std::string_view> operations;
  std::set<tree> stored_fields;
  for (const Access& access : accesses.single) {
    if (!is_store(access)) continue;
    stored_fields.insert(passed_field(reference_of(access)));
    if ((access.how & kAtomic) != 0)
      operations[access.statement] = atomic_operation(access.statement);
    const Update update =
        reference_of(access) ? update_by(access.statement, InSsaForm()) : Update();
    if (!update.operation.empty())
      operations[access.statement] = operations[update.load] = update.operation;
  }
  for (gimple* copy : accesses.copies) stored_fields.insert(passed_field(gimple_assign_lhs(copy)));
  std::map<gimple*, std::string> notes;
  for (const Access& access : accesses.single) {
    tree reference = reference_of(access);
    tree base = reference ? get_base_address(reference) : nullptr;
    if ((passed_field(reference) && !stored_fields.contains(passed_field(reference))) ||
        (base && VAR_P(base) && DECL_THREAD_LOCAL_P(base)))
      continue;
    std::string& note = notes[access.statement] =
        path_of(reference ? reference : tree_strip_nop_conversions(access.place.address));
    if (operations.contains(access.statement)) (note += ' ') += operations[access.statement];
  }
  return notes;
}

const Routine* gomp_routine(std::string_view name) { return find_routine(kGompRoutines, name); }

}  // namespace mapsan::rebuilt
