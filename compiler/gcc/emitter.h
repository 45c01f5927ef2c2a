#pragma once

#include "compiler/gcc/accesses.h"

namespace mapsan::rebuilt {

// Adds statements to a function in SSA form.
struct Emitter {
  // These add to the pending statements, which are then put in their place.

  tree value(tree expression) {
    gimple_seq steps = nullptr;
    tree result = force_gimple_operand(unshare_expr(expression), &steps, true, nullptr);
    gimple_seq_add_seq_without_update(&pending, steps);
    return result;
  }

  tree memory_at(tree type, tree address, std::size_t offset) {
    return build2(MEM_REF, build_aligned_type(type, BITS_PER_UNIT), value(address),
                  build_int_cst(build_pointer_type(char_type_node), offset));
  }

  tree own_load(tree type, tree address, std::size_t offset = 0) {
    tree result = make_ssa_name(type);
    gimple_seq_add_stmt_without_update(
        &pending, gimple_build_assign(result, memory_at(type, address, offset)));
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
    gimple_seq_add_stmt_without_update(&pending, made);
    return gimple_call_lhs(made);
  }

  gimple_seq take_pending(location_t line) {
    gimple_seq_set_location(pending, line);
    return std::exchange(pending, nullptr);
  }

  void insert_before(gimple* statement) {
    gimple_stmt_iterator at = gsi_for_stmt(statement);
    gsi_insert_seq_before(&at, take_pending(line_of(statement)), GSI_SAME_STMT);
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
    states = own_load(ptr_type_node, checker, offsetof(Checker, states));
    mask = own_load(word, checker, offsetof(Checker, mask));
    tree thread = value(
        build_call_expr(built_in(BUILT_IN_THREAD_POINTER, "__builtin_thread_pointer", true), 0));
    quick_tests = value(fold_convert(
        uint64_type_node,
        fold_build2(PLUS_EXPR, word,
                    fold_build2(BIT_AND_EXPR, word, fold_convert(word, thread),
                                own_load(word, checker, offsetof(Checker, thread_mask))),
                    own_load(word, checker, offsetof(Checker, quick_tests)))));
    tree side = own_load(
        unsigned_char_type_node,
        fold_build_pointer_plus(thread, own_load(word, checker, offsetof(Checker, side_offset))));
    expected = value(fold_build2(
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
        &pending,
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

  gimple_seq pending = nullptr;
  // From the Checker.
  tree states = nullptr;
  tree mask = nullptr;
  tree expected = nullptr;
  tree quick_tests = nullptr;
};

}  // namespace mapsan::rebuilt
