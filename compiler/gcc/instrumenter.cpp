#include "compiler/gcc/instrumenter.h"

#include "compiler/fortran_routines.h"
#include "compiler/gcc/accesses.h"
#include "compiler/gcc/emitter.h"
#include "compiler/gcc/item_names.h"
#include "compiler/gcc/race_tests.h"

namespace mapsan::rebuilt {
namespace {

std::vector<gcall*> calls_in(function* body) {
  std::vector<gcall*> calls;
  for_each_statement(body, [&](gimple* statement) {
    if (auto* call = dyn_cast<gcall*>(statement)) calls.push_back(call);
  });
  return calls;
}

// gfortran gets the arguments of a few routines wrong, and then has no descriptor where one belongs.
bool points_to_number(tree pointer) {
  return !integer_zerop(pointer) && INTEGRAL_TYPE_P(TREE_TYPE(TREE_TYPE(pointer)));
}

class Instrumenter : Emitter {
 public:
  void run(function* body) {
    const Accesses accesses = find_accesses(body);
    const std::vector<gcall*> calls = calls_in(body);
    const RaceTests races(accesses, calls);
    free_dominance_info(CDI_DOMINATORS);
    if (!accesses.single.empty() || races.has_iterations()) read_checker(body);
    for (const Access& access : accesses.single) check(access);
    for (gimple* copy : accesses.copies) check_copy(copy);
    for (gcall* call : calls) check_call(call);
    races.add(*this);
    mark_virtual_operands_for_renaming(body);
  }

  void announce_constructs(function* body) {
    for (gcall* made : calls_in(body)) {
      add_step_for(made, *this);
      if (!starts_construct(callee_of(made))) continue;
      const std::string names = item_names(body, made);
      call(kConstructSymbol,
           {text_constant(names), build_int_cst(unsigned_type_node, lang_GNU_Fortran() ? 1 : 0)});
      insert_before(made);
    }
    mark_virtual_operands_for_renaming(body);
  }

 private:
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
                             mask);
    tree place = value(fold_build_pointer_plus(states, index));
    const unsigned tested = in_each_byte(tested_bits(is_storing(access.how))) >> (32 - bits);
    const auto differences = [&](tree found) {
      return with_bits(BIT_AND_EXPR,
                       fold_build2(BIT_XOR_EXPR, unsigned_type_node,
                                   fold_convert(unsigned_type_node, found), expected),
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
    tree loaded = own_load(type, place);
    TREE_THIS_VOLATILE(gimple_assign_rhs1(SSA_NAME_DEF_STMT(loaded))) = 1;
    tree differing = differences(loaded);
    tree others = with_bits(BIT_AND_EXPR, differing, ~in_each_byte(kNotedBits));
    fill(rare, statement);
    basic_block calls = rarely(others, SSA_NAME_DEF_STMT(others), false);
    tree token = call_mapsan();
    fill(calls, statement);
    basic_block notes = split_edge(find_edge(single_pred(calls), single_succ(calls)));
    tree noted = value(fold_build2(BIT_XOR_EXPR, type, loaded, fold_convert(type, differing)));
    gimple_seq_add_stmt_without_update(&pending,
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
};

}  // namespace

void announce_constructs(function* body) { Instrumenter().announce_constructs(body); }

void instrument(function* body) { Instrumenter().run(body); }

}  // namespace mapsan::rebuilt
