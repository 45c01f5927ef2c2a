#include "compiler/gcc/instrumenter.h"

#include "compiler/fortran_routines.h"
#include "compiler/gcc/accesses.h"
#include "compiler/gcc/branching_code.h"
#include "compiler/gcc/item_names.h"
#include "compiler/gcc/shared_accesses.h"

namespace mapsan::rebuilt {
namespace {

std::vector<gcall*> calls_in(function* body) {
  std::vector<gcall*> calls;
  for_each_statement(body, [&](gimple* statement) {
    if (auto* call = dyn_cast<gcall*>(statement)) calls.push_back(call);
  });
  return calls;
}

bool begins_iteration(const gcall* call) { return callee_of(call) == kIterationSymbol; }

// gfortran gets the arguments of a few routines wrong, and then has no descriptor where one belongs.
bool points_to_number(tree pointer) {
  return !integer_zerop(pointer) && INTEGRAL_TYPE_P(TREE_TYPE(TREE_TYPE(pointer)));
}

class Instrumenter {
 public:
  void run(function* body) {
    const Accesses accesses = find_accesses(body);
    const std::vector<gcall*> calls = calls_in(body);
    // No kernel calls a function that launches one.
    const bool is_hosts = std::ranges::any_of(calls, [](const gcall* each) {
      return callee_of(each) == "GOMP_target_ext" || callee_of(each) == "GOACC_parallel_keyed";
    });
    const auto notes = is_hosts ? std::map<gimple*, std::string>() : notes_of(accesses);
    free_dominance_info(CDI_DOMINATORS);
    if (!accesses.single.empty() || std::ranges::any_of(calls, begins_iteration))
      read_checker(body);
    for (const Access& access : accesses.single) check(access);
    for (const Access& access : accesses.single) {
      if (const auto note = notes.find(access.statement); note != notes.end())
        check_shared(access, text_constant(note->second));
    }
    for (gimple* copy : accesses.copies) check_copy(copy);
    for (gcall* call : calls) begins_iteration(call) ? check_iteration(call) : check_call(call);
    mark_virtual_operands_for_renaming(body);
  }

  void announce_constructs(function* body) {
    for (gcall* made : calls_in(body)) {
      if (const Routine* routine = gomp_routine(callee_of(made))) add_step(made, *routine);
      if (!starts_construct(callee_of(made))) continue;
      const std::string names = item_names(body, made);
      call(kConstructSymbol,
           {text_constant(names), build_int_cst(unsigned_type_node, lang_GNU_Fortran() ? 1 : 0)});
      insert_before(made);
    }
    mark_virtual_operands_for_renaming(body);
  }

 private:
  // These add to the pending statements, which are then put in their place.

  tree value(tree expression) {
    gimple_seq steps = nullptr;
    tree result = force_gimple_operand(unshare_expr(expression), &steps, true, nullptr);
    gimple_seq_add_seq_without_update(&pending_, steps);
    return result;
  }

  tree memory_at(tree type, tree address, std::size_t offset) {
    return build2(MEM_REF, build_aligned_type(type, BITS_PER_UNIT), value(address),
                  build_int_cst(build_pointer_type(char_type_node), offset));
  }

  tree own_load(tree type, tree address, std::size_t offset = 0) {
    tree result = make_ssa_name(type);
    gimple_seq_add_stmt_without_update(
        &pending_, gimple_build_assign(result, memory_at(type, address, offset)));
    return result;
  }

  tree call(const char* name, std::initializer_list<tree> arguments) {
    auto_vec<tree> values;
    std::vector<tree> types;
    for (tree argument : arguments) {
      values.safe_push(value(argument));
      types.push_back(TREE_TYPE(argument));
    }
    tree type =
        build_function_type_array(unsigned_type_node, static_cast<int>(types.size()), types.data());
    gcall* made = gimple_build_call_vec(declare(name, type), values);
    gimple_call_set_lhs(made, make_ssa_name(unsigned_type_node));
    gimple_seq_add_stmt_without_update(&pending_, made);
    return gimple_call_lhs(made);
  }

  gimple_seq take_pending(location_t line) {
    gimple_seq_set_location(pending_, line);
    return std::exchange(pending_, nullptr);
  }

  void insert_before(gimple* statement) {
    gimple_stmt_iterator at = gsi_for_stmt(statement);
    gsi_insert_seq_before(&at, take_pending(line_of(statement)), GSI_SAME_STMT);
  }

  void add_step(gcall* made, const Routine& routine) {
    tree word = pointer_sized_int_node;
    tree first = routine.argument < 0
                     ? build_zero_cst(word)
                     : value(fold_convert(word, gimple_call_arg(made, routine.argument)));
    gimple_seq_add_stmt_without_update(
        &pending_,
        gimple_build_call(step_function(), 3,
                          build_int_cst(unsigned_type_node, static_cast<int>(routine.step)), first,
                          build_one_cst(word)));
    if (routine.kind == Routine::kBefore) return insert_before(made);
    gimple_stmt_iterator at = gsi_for_stmt(made);
    gsi_insert_seq_after(&at, take_pending(line_of(made)), GSI_SAME_STMT);
  }

  // A load that the optimiser has moved out of a loop has lost its line, but what uses it has not.
  static location_t line_of(gimple* statement) {
    std::vector<gimple*> related = {statement};
    for (std::size_t index = 0; index < std::min<std::size_t>(related.size(), 16); ++index) {
      if (gimple_has_location(related[index])) return gimple_location(related[index]);
      tree result = gimple_get_lhs(related[index]);
      if (result && TREE_CODE(result) == SSA_NAME) find_users(result, related);
    }
    return DECL_SOURCE_LOCATION(current_function_decl);
  }

  static tree module_variable() {
    tree name = get_identifier(MAPSAN_MODULE_SYMBOL);
    if (const varpool_node* known = varpool_node::get_for_asmname(name)) return known->decl;
    tree variable = build_decl(BUILTINS_LOCATION, VAR_DECL, name, ptr_type_node);
    SET_DECL_ASSEMBLER_NAME(variable, name);
    TREE_PUBLIC(variable) = DECL_EXTERNAL(variable) = DECL_ARTIFICIAL(variable) = 1;
    TREE_ADDRESSABLE(variable) = DECL_VISIBILITY_SPECIFIED(variable) = 1;
    DECL_VISIBILITY(variable) = VISIBILITY_HIDDEN;
    return varpool_node::get_create(variable)->decl;
  }

  // The same code runs for the host and in kernels, so it asks the thread which it is.
  void read_checker(function* body) {
    tree word = pointer_sized_int_node;
    tree checker = own_load(ptr_type_node, build_fold_addr_expr(module_variable()));
    states_ = own_load(ptr_type_node, checker, offsetof(Checker, states));
    mask_ = own_load(word, checker, offsetof(Checker, mask));
    tree thread = value(
        build_call_expr(built_in(BUILT_IN_THREAD_POINTER, "__builtin_thread_pointer", true), 0));
    quick_tests_ = value(fold_convert(
        uint64_type_node,
        fold_build2(PLUS_EXPR, word,
                    fold_build2(BIT_AND_EXPR, word, fold_convert(word, thread),
                                own_load(word, checker, offsetof(Checker, thread_mask))),
                    own_load(word, checker, offsetof(Checker, quick_tests)))));
    tree side = own_load(
        unsigned_char_type_node,
        fold_build_pointer_plus(thread, own_load(word, checker, offsetof(Checker, side_offset))));
    expected_ = value(fold_build2(
        MULT_EXPR, unsigned_type_node,
        fold_build2(BIT_AND_EXPR, unsigned_type_node, fold_convert(unsigned_type_node, side),
                    build_one_cst(unsigned_type_node)),
        fold_convert(unsigned_type_node,
                     own_load(word, checker, offsetof(Checker, expected_by_kernel)))));
    gsi_insert_seq_on_edge_immediate(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(body)),
                                     take_pending(UNKNOWN_LOCATION));
  }

  // Returns a new block, which runs before or after the statement if `flag` is not 0. The pending
  // statements compute the flag.
  basic_block rarely(tree flag, gimple* statement, bool before) {
    gimple_seq_add_stmt_without_update(
        &pending_,
        gimple_build_cond(NE_EXPR, flag, build_zero_cst(TREE_TYPE(flag)), nullptr, nullptr));
    gimple_stmt_iterator at = gsi_for_stmt(statement);
    basic_block rare = nullptr;
    basic_block rest = nullptr;
    gimple_stmt_iterator end = create_cond_insert_point(&at, before, false, true, &rare, &rest);
    gsi_insert_seq_after(&end, take_pending(line_of(statement)), GSI_NEW_STMT);
    return rare;
  }

  void fill(basic_block block, gimple* statement) {
    gimple_stmt_iterator at = gsi_start_bb(block);
    gsi_insert_seq_after(&at, take_pending(line_of(statement)), GSI_NEW_STMT);
  }

  tree with_bits(tree_code operation, tree flags, unsigned bits) {
    return value(
        fold_build2(operation, unsigned_type_node, flags, build_int_cst(unsigned_type_node, bits)));
  }

  // The token that the block `rare` has made, or 0 if that has not run.
  static tree after(basic_block rare, tree token) {
    gphi* merged = create_phi_node(make_ssa_name(unsigned_type_node), single_succ(rare));
    for (edge entry : single_succ(rare)->preds) {
      add_phi_arg(merged, entry->src == rare ? token : build_zero_cst(unsigned_type_node), entry,
                  UNKNOWN_LOCATION);
    }
    return gimple_phi_result(merged);
  }

  // Tests the states of the access's words, and returns the token.
  tree test(const Access& access, tree address, std::size_t size) {
    tree word = pointer_sized_int_node;
    const unsigned bits = 8 * std::max<unsigned>(size >> kWordShift, 1);
    tree type = build_nonstandard_integer_type(bits, 1);
    tree index = fold_build2(BIT_AND_EXPR, word,
                             fold_build2(RSHIFT_EXPR, word, fold_convert(word, address),
                                         build_int_cst(integer_type_node, kWordShift)),
                             mask_);
    tree place = value(fold_build_pointer_plus(states_, index));
    const unsigned tested =
        in_each_byte(tested_bits((access.how & kOperationBits) == kStore)) >> (32 - bits);
    const auto differences = [&](tree states) {
      return with_bits(BIT_AND_EXPR,
                       fold_build2(BIT_XOR_EXPR, unsigned_type_node,
                                   fold_convert(unsigned_type_node, states), expected_),
                       tested);
    };
    gimple* statement = access.statement;
    basic_block rare = rarely(differences(own_load(type, place)), statement, true);
    const auto call_mapsan = [&] {
      return call(kTestedSymbol,
                  {address, access.place.size, build_int_cst(unsigned_type_node, access.how)});
    };
    if (size < (1U << kWordShift) || (access.how & kAtomic) != 0) {
      tree token = call_mapsan();
      fill(rare, statement);
      return access.stores.empty() ? token : after(rare, token);
    }
    // The states are loaded again, so that the usual path need not keep them in a register.
    tree states = own_load(type, place);
    TREE_THIS_VOLATILE(gimple_assign_rhs1(SSA_NAME_DEF_STMT(states))) = 1;
    tree differing = differences(states);
    tree others = with_bits(BIT_AND_EXPR, differing, ~in_each_byte(kNotedBits));
    fill(rare, statement);
    basic_block calls = rarely(others, SSA_NAME_DEF_STMT(others), false);
    tree token = call_mapsan();
    fill(calls, statement);
    basic_block notes = split_edge(find_edge(single_pred(calls), single_succ(calls)));
    tree noted = value(fold_build2(BIT_XOR_EXPR, type, states, fold_convert(type, differing)));
    gimple_seq_add_stmt_without_update(&pending_,
                                       gimple_build_assign(memory_at(type, place, 0), noted));
    fill(notes, statement);
    return access.stores.empty() ? token : after(single_succ(calls), after(calls, token));
  }

  void check(const Access& access) {
    const std::size_t size = tree_to_uhwi(access.place.size);
    tree address = value(fold_convert(ptr_type_node, access.place.address));
    tree token = nullptr;
    if (is_tested_in_place(size, access.place.alignment)) {
      token = test(access, address, size);
    } else {
      token = call(kAccessSymbol,
                   {address, access.place.size, build_int_cst(unsigned_type_node, access.how)});
      insert_before(access.statement);
    }
    for (gimple* store : access.stores) {
      basic_block carries = rarely(token, store, false);
      const Place to = place_of(gimple_assign_lhs(store));
      call(kCarrySymbol, {to.address, to.size, token});
      fill(carries, store);
    }
  }

  // The address of the bytes that a store is about to write, or null if they are not known.
  tree new_bytes(tree stored) {
    const bool is_zero =
        stored && TREE_CODE(stored) == CONSTRUCTOR && CONSTRUCTOR_NELTS(stored) == 0;
    if (is_zero) return text_constant("");
    if (!stored || !is_gimple_val(stored)) return null_pointer_node;
    tree copy = create_tmp_var(TYPE_MAIN_VARIANT(TREE_TYPE(stored)));
    TREE_ADDRESSABLE(copy) = 1;
    gimple_seq_add_stmt_without_update(&pending_, gimple_build_assign(copy, stored));
    return build_fold_addr_expr(copy);
  }

  // It comes last before the access, since it may make a store itself.
  void check_shared(const Access& access, tree note) {
    gimple* statement = access.statement;
    const bool is_store = (access.how & kOperationBits) == kStore;
    const std::size_t size = tree_to_uhwi(access.place.size);
    tree address = fold_convert(ptr_type_node, access.place.address);
    tree reference = is_gimple_assign(statement) ? gimple_op(statement, is_store ? 0 : 1) : nullptr;
    tree type = reference ? TREE_TYPE(reference) : void_type_node;
    // A long double has padding, and a bit-field has neighbours.
    const bool is_whole = reference && !contains_bitfld_component_ref_p(reference) &&
                          TREE_CODE(reference) != BIT_FIELD_REF &&
                          !reverse_storage_order_for_component_p(reference) &&
                          !(SCALAR_FLOAT_TYPE_P(type) && TYPE_PRECISION(type) % 32 != 0);
    tree stored = is_store && is_whole ? gimple_assign_rhs1(statement) : nullptr;
    const bool is_one_word =
        size == 4 || (size == 8 && (SCALAR_FLOAT_TYPE_P(type) || POINTER_TYPE_P(type)));
    if (!is_whole || !is_one_word || !is_gimple_reg_type(type) || access.place.alignment < 4 ||
        (stored && !is_gimple_val(stored))) {
      basic_block in_kernel = rarely(expected_, statement, true);
      tree bytes = fold_convert(ptr_type_node, new_bytes(stored));
      const bool fills = stored && TREE_CODE(stored) == CONSTRUCTOR && !integer_zerop(bytes);
      call(kSharedBytesSymbol,
           {address, access.place.size,
            build_int_cst(unsigned_type_node, access.how | (fills ? kFills : 0)), bytes, note});
      return fill(in_kernel, statement);
    }
    tree bits = stored ? value(fold_build1(VIEW_CONVERT_EXPR,
                                           size == 4 ? uint32_type_node : uint64_type_node, stored))
                       : nullptr;
    tree place = new_place();
    address = value(address);
    with_quick_code(
        statement, {address, place, bits},
        [&](auto& quick, const std::vector<tree>& given) {
          bits ? quick.store(given[0], size, given[2], given[1])
               : quick.load(given[0], size, given[1]);
        },
        [&] {
          bits ? call(size == 4 ? kSharedStoreSymbol : kSharedStore8Symbol,
                      {address, bits, note, place})
               : call(kSharedLoadSymbol, {address, note, place});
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
    for (tree& each : operands) each = value(fold_convert(uint64_type_node, each));
    insert_before(statement);
    BranchingCode code(statement, line_of(statement));
    code.go_if(Test::equal, expected_, build_zero_cst(unsigned_type_node), code.done);
    QuickCode quick(code, quick_tests_);
    tests(quick, operands);
    calls();
    fill(code.call, statement);
  }

  void check_iteration(gcall* made) {
    std::vector<tree> indices;
    for (unsigned index = 0; index < kIndicesTold; ++index)
      indices.push_back(gimple_call_arg(made, index));
    // Those that the loop does not have are always 0.
    while (!indices.empty() && integer_zerop(indices.back())) indices.pop_back();
    with_quick_code(
        made, indices, [](auto& quick, const std::vector<tree>& given) { quick.iteration(given); },
        [&] {
          gimple* copy = gimple_copy(made);
          gimple_set_vuse(copy, nullptr);
          gimple_set_vdef(copy, nullptr);
          gimple_seq_add_stmt_without_update(&pending_, copy);
        });
    gimple_stmt_iterator at = gsi_for_stmt(made);
    unlink_stmt_vdef(made);
    gsi_remove(&at, true);
    release_defs(made);
  }

  void check_copy(gimple* copy) {
    const Place to = place_of(gimple_assign_lhs(copy));
    call(kCopySymbol, {to.address, place_of(gimple_assign_rhs1(copy)).address, to.size});
    insert_before(copy);
  }

  void check_move(gcall* made, std::vector<tree> pointers) {
    const Move move = gfortran_move(callee_of(made));
    if (move.routine.empty() || stmt_ends_bb_p(made)) return;
    pointers.resize(kArgumentsOfMoves, null_pointer_node);
    const auto pointer = [&](std::size_t index) {
      return fold_convert(ptr_type_node, pointers[index]);
    };
    tree routine = shared(build_fn_decl(move.routine.c_str(), TREE_TYPE(gimple_call_fndecl(made))));
    cgraph_node::get_create(routine)->mark_address_taken();
    call(kGfortranMovedSymbol, {fold_convert(ptr_type_node, build_fold_addr_expr(routine)),
                                build_int_cst(unsigned_type_node, move.arrays),
                                build_int_cst(unsigned_type_node, move.scalars), pointer(0),
                                pointer(1), pointer(2), pointer(3), pointer(4)});
    gimple_stmt_iterator at = gsi_for_stmt(made);
    gsi_insert_seq_after(&at, take_pending(line_of(made)), GSI_SAME_STMT);
  }

  void check_arrays(gcall* made) {
    std::vector<tree> pointers;
    for (unsigned index = 0; index < gimple_call_num_args(made); ++index) {
      tree argument = gimple_call_arg(made, index);
      if (POINTER_TYPE_P(TREE_TYPE(argument))) pointers.push_back(argument);
    }
    check_move(made, pointers);
    for (const ArrayUse& use : gfortran_arrays(callee_of(made))) {
      tree array = ArrayUse::argument<tree>(use.array, pointers, nullptr);
      tree second = ArrayUse::argument(use.second, pointers, gimple_call_lhs(made));
      if (!array || points_to_number(array) ||
          (use.which == kWhereMask && second && points_to_number(second)) ||
          (use.is_after_call() && stmt_ends_bb_p(made)))
        continue;
      call(kGfortranArraySymbol, {fold_convert(ptr_type_node, array),
                                  fold_convert(ptr_type_node, second ? second : null_pointer_node),
                                  build_int_cst(unsigned_type_node, use.how),
                                  build_int_cst(unsigned_type_node, use.which)});
      gimple_stmt_iterator at = gsi_for_stmt(made);
      (use.is_after_call() ? gsi_insert_seq_after : gsi_insert_seq_before)(
          &at, take_pending(line_of(made)), GSI_SAME_STMT);
    }
  }

  void check_call(gcall* made) {
    check_arrays(made);
    tree callee = gimple_call_fndecl(made);
    const std::string_view name = callee_of(made);
    if (is_wrapped(name) && fndecl_built_in_p(callee, BUILT_IN_NORMAL)) {
      // As a built-in function it might become a few instructions, which nothing would check.
      gimple_call_set_fndecl(made, declare("__wrap_" + std::string(name), TREE_TYPE(callee)));
      gimple_call_reset_alias_info(made);
      update_stmt(made);
    }
  }

  gimple_seq pending_ = nullptr;
  tree states_ = nullptr;
  tree mask_ = nullptr;
  tree expected_ = nullptr;
  tree quick_tests_ = nullptr;
};

}  // namespace

void announce_constructs(function* body) { Instrumenter().announce_constructs(body); }

void instrument(function* body) { Instrumenter().run(body); }

}  // namespace mapsan::rebuilt
