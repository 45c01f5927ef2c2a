#include "compiler/gcc/race_tests.h"

#include "compiler/gcc/branching_code.h"
#include "compiler/gcc/item_names.h"
#include "compiler/gcc/updates.h"

namespace mapsan::rebuilt {
namespace {

constexpr std::array kGompRoutines = std::to_array<Routine>({
    {"GOMP_barrier", Step::barrier},
    {"GOMP_barrier_ext", Step::barrier},
    {"GOMP_barrier_cancel", Step::barrier},
    {"GOMP_barrier_cancel_ext", Step::barrier},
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
    {"GOMP_reduction_start", Step::atomic},
    {"GOMP_reduction_end", Step::atomic_end, Routine::kBefore},
    {"GOMP_ordered_start", Step::ordered},
    {"GOMP_ordered_end", Step::ordered_end, Routine::kBefore},
});

class InSsaForm final : public Origins {
 public:
  [[nodiscard]] gimple* definition(tree value, gimple* /*user*/) const override {
    return TREE_CODE(value) == SSA_NAME ? SSA_NAME_DEF_STMT(value) : nullptr;
  }
  [[nodiscard]] std::pair<gcond*, bool> condition(gimple* statement) const override {
    const auto test_at = [](edge way) {
      return safe_dyn_cast<gcond*>(gsi_stmt(gsi_last_nondebug_bb(way->src)));
    };
    basic_block block = gimple_bb(statement);
    if (!block) return {};
    edge way = is_a<gphi*>(statement) ? EDGE_PRED(block, 0) : nullptr;
    if (way && !test_at(way)) block = std::exchange(way, nullptr)->src;
    if (!way && !single_pred_p(block)) return {};
    if (!way) way = single_pred_edge(block);
    return {test_at(way), (way->flags & EDGE_TRUE_VALUE) != 0};
  }
};

// Null for a call.
tree reference_of(const Access& access) {
  if (!is_gimple_assign(access.statement)) return nullptr;
  return gimple_op(access.statement, is_storing(access.how) ? 0 : 1);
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

// A pointer, or a part of a descriptor.
bool locates_array(tree reference) {
  if (reference && POINTER_TYPE_P(TREE_TYPE(reference))) return true;
  for (; reference && handled_component_p(reference); reference = TREE_OPERAND(reference, 0)) {
    if (is_descriptor(TREE_TYPE(TREE_OPERAND(reference, 0)))) return true;
  }
  return false;
}

// Whether the function is the whole of a Fortran kernel that stores only numbers. The language lets no such store
// change a pointer or a descriptor, so their loads cannot race.
bool stores_only_numbers(const Accesses& accesses, std::span<gcall* const> calls) {
  return lang_GNU_Fortran() && accesses.copies.empty() &&
         oacc_get_fn_attrib(current_function_decl) &&
         lookup_attribute("omp target entrypoint", DECL_ATTRIBUTES(current_function_decl)) &&
         std::ranges::all_of(calls,
                             [](gcall* each) {
                               return callee_of(each).starts_with("__mapsan_") ||
                                      callee_of(each) == "dwarf_cfa" ||
                                      (gimple_call_flags(each) & (ECF_CONST | ECF_PURE)) != 0;
                             }) &&
         std::ranges::none_of(accesses.single, [](const Access& each) {
           return is_storing(each.how) && locates_array(reference_of(each));
         });
}

// The note of each access that threads could race on. See parallelism.h.
std::map<gimple*, std::string> notes_of(const Accesses& accesses, std::span<gcall* const> calls) {
  const bool arrays_stay = stores_only_numbers(accesses, calls);
  std::map<gimple*, std::string_view> operations;
  std::set<tree> stored_fields;
  for (const Access& access : accesses.single) {
    if (!is_storing(access.how)) continue;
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
        (arrays_stay && locates_array(reference)) ||
        (base && VAR_P(base) && DECL_THREAD_LOCAL_P(base)))
      continue;
    std::string& note = notes[access.statement] =
        path_of(reference ? reference : tree_strip_nop_conversions(access.place.address));
    if (operations.contains(access.statement)) (note += ' ') += operations[access.statement];
  }
  return notes;
}

class RaceEmitter {
 public:
  explicit RaceEmitter(Emitter& emit) : emit_(emit) {}

  // The address of the bytes that a store is about to write, or null if they are not known.
  tree new_bytes(tree stored) {
    const bool is_zero =
        stored && TREE_CODE(stored) == CONSTRUCTOR && CONSTRUCTOR_NELTS(stored) == 0;
    if (is_zero) return text_constant("");
    if (!stored || !is_gimple_val(stored)) return null_pointer_node;
    tree copy = create_tmp_var(TYPE_MAIN_VARIANT(TREE_TYPE(stored)));
    TREE_ADDRESSABLE(copy) = 1;
    gimple_seq_add_stmt_without_update(&emit_.pending, gimple_build_assign(copy, stored));
    return build_fold_addr_expr(copy);
  }

  // It comes last before the access, since it may make a store itself.
  void check_shared(const Access& access, tree note) {
    gimple* statement = access.statement;
    const std::size_t size = tree_to_uhwi(access.place.size);
    tree address = fold_convert(ptr_type_node, access.place.address);
    tree reference = reference_of(access);
    tree type = reference ? TREE_TYPE(reference) : void_type_node;
    // A long double has padding, and a bit-field has neighbours.
    const bool is_whole = reference && !contains_bitfld_component_ref_p(reference) &&
                          TREE_CODE(reference) != BIT_FIELD_REF &&
                          !reverse_storage_order_for_component_p(reference) &&
                          (TREE_CODE(type) != REAL_TYPE || TYPE_PRECISION(type) % 32 == 0);
    tree stored = is_storing(access.how) && is_whole ? gimple_assign_rhs1(statement) : nullptr;
    const bool is_one_word =
        size == 4 || (size == 8 && (SCALAR_FLOAT_TYPE_P(type) || POINTER_TYPE_P(type)));
    if (!is_whole || !is_one_word || !is_gimple_reg_type(type) || access.place.alignment < 4 ||
        (stored && !is_gimple_val(stored))) {
      basic_block in_kernel = emit_.rarely(emit_.expected, statement, true);
      tree bytes = fold_convert(ptr_type_node, new_bytes(stored));
      const bool fills = stored && TREE_CODE(stored) == CONSTRUCTOR && !integer_zerop(bytes);
      emit_.call(
          kSharedBytesSymbol,
          {address, access.place.size,
           build_int_cst(unsigned_type_node, access.how | (fills ? kFills : 0)), bytes, note});
      return emit_.fill(in_kernel, statement);
    }
    tree bits =
        stored ? emit_.value(fold_build1(VIEW_CONVERT_EXPR,
                                         size == 4 ? uint32_type_node : uint64_type_node, stored))
               : nullptr;
    tree place = new_place();
    address = emit_.value(address);
    with_quick_code(
        statement, {address, place, bits},
        [&](auto& quick, const std::vector<tree>& given) {
          bits ? quick.store(given[0], size, given[2], given[1])
               : quick.load(given[0], size, given[1]);
        },
        [&] {
          bits ? emit_.call(size == 4 ? kSharedStoreSymbol : kSharedStore8Symbol,
                            {address, bits, note, place})
               : emit_.call(kSharedLoadSymbol, {address, note, place});
        });
  }

  // Its four bytes say where an access is. See QuickCode.
  static tree new_place() {
    tree place = build_decl(UNKNOWN_LOCATION, VAR_DECL, create_tmp_var_name("mapsan_place"),
                            uint32_type_node);
    TREE_STATIC(place) = TREE_ADDRESSABLE(place) = TREE_USED(place) = DECL_ARTIFICIAL(place) =
        DECL_IGNORED_P(place) = 1;
    varpool_node::finalize_decl(place);
    return build_fold_addr_expr(place);
  }

  // `tests` gets the operands as numbers, but for the null ones at their end. The host passes over it all.
  template <typename Tests, typename Calls>
  void with_quick_code(gimple* statement, std::vector<tree> operands, const Tests& tests,
                       const Calls& calls) {
    while (!operands.empty() && !operands.back()) operands.pop_back();
    for (tree& each : operands) each = emit_.value(fold_convert(uint64_type_node, each));
    emit_.insert_before(statement);
    BranchingCode code(statement, Emitter::line_of(statement));
    code.go_if(Test::equal, emit_.expected, build_zero_cst(unsigned_type_node), code.done);
    QuickCode quick(code, emit_.quick_tests);
    tests(quick, operands);
    calls();
    emit_.fill(code.call, statement);
  }

  void check_iteration(gcall* made) {
    std::vector<tree> indices(gimple_call_arg_ptr(made, 0),
                              gimple_call_arg_ptr(made, 0) + kIndicesTold);
    // Those that the loop does not have are always 0.
    while (!indices.empty() && integer_zerop(indices.back())) indices.pop_back();
    with_quick_code(
        made, indices, [](auto& quick, const std::vector<tree>& given) { quick.iteration(given); },
        [&] {
          gimple* copy = gimple_copy(made);
          gimple_set_vuse(copy, nullptr);
          gimple_set_vdef(copy, nullptr);
          gimple_seq_add_stmt_without_update(&emit_.pending, copy);
        });
    gimple_stmt_iterator at = gsi_for_stmt(made);
    unlink_stmt_vdef(made);
    gsi_remove(&at, true);
    release_defs(made);
  }

 private:
  Emitter& emit_;
};

}  // namespace

RaceTests::RaceTests(const Accesses& accesses, std::span<gcall* const> calls)
    : accesses_(accesses) {
  std::ranges::copy_if(calls, std::back_inserter(iterations_),
                       [](const gcall* each) { return callee_of(each) == kIterationSymbol; });
  // No kernel calls a function that launches one.
  if (std::ranges::none_of(calls, [](const gcall* each) {
        return callee_of(each) == "GOMP_target_ext" || callee_of(each) == "GOACC_parallel_keyed";
      }))
    notes_ = notes_of(accesses, calls);
}

void RaceTests::add(Emitter& emit) const {
  RaceEmitter emitter(emit);
  for (const Access& access : accesses_.single) {
    if (const auto note = notes_.find(access.statement); note != notes_.end())
      emitter.check_shared(access, text_constant(note->second));
  }
  for (gcall* iteration : iterations_) emitter.check_iteration(iteration);
}

void add_step_for(gcall* made, Emitter& emit) {
  const Routine* routine = find_routine(kGompRoutines, callee_of(made));
  if (!routine) return;
  tree word = pointer_sized_int_node;
  tree first = routine->argument < 0
                   ? build_zero_cst(word)
                   : emit.value(fold_convert(word, gimple_call_arg(made, routine->argument)));
  gimple_seq_add_stmt_without_update(
      &emit.pending,
      gimple_build_call(step_function(), 3,
                        build_int_cst(unsigned_type_node, static_cast<int>(routine->step)), first,
                        build_one_cst(word)));
  if (routine->kind == Routine::kBefore) return emit.insert_before(made);
  gimple_stmt_iterator at = gsi_for_stmt(made);
  gsi_insert_seq_after(&at, emit.take_pending(Emitter::line_of(made)), GSI_SAME_STMT);
}

}  // namespace mapsan::rebuilt
