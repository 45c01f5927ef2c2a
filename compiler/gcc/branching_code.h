#pragma once

#include "compiler/gcc/gcc_headers.h"

namespace mapsan::rebuilt {

// Makes the statements of a QuickCode before a statement. At its end the block `call` is empty, and leads to `done`.
class BranchingCode {
 public:
  using Value = tree;
  using Label = basic_block;

  BranchingCode(gimple* before, location_t line) : line_(line) {
    gimple_stmt_iterator last = gsi_for_stmt(before);
    gsi_prev(&last);
    edge between = split_block(gimple_bb(before), gsi_stmt(last));
    block_ = between->src;
    done = between->dest;
    remove_edge(between);
    call = label();
    call->count = done->count.apply_probability(profile_probability::very_unlikely());
    make_single_succ_edge(call, done, EDGE_FALLTHRU);
  }

  static Value number(std::uint64_t value) { return build_int_cstu(uint64_type_node, value); }

  Value compute(Operator operation, Value one, Value other) {
    constexpr std::array kCodes = {PLUS_EXPR,   MINUS_EXPR,  BIT_IOR_EXPR, BIT_AND_EXPR,
                                   LSHIFT_EXPR, RSHIFT_EXPR, RROTATE_EXPR};
    return result_of(gimple_build_assign(make_ssa_name(uint64_type_node),
                                         kCodes.at(static_cast<std::size_t>(operation)), one,
                                         other));
  }

  Value load(Value address, std::size_t offset, std::size_t size) {
    tree memory = memory_at(address, offset, size);
    return converted(uint64_type_node,
                     result_of(gimple_build_assign(make_ssa_name(type_of(size)), memory)));
  }

  void store(Value address, std::size_t offset, Value value, std::size_t size) {
    tree memory = memory_at(address, offset, size);
    TREE_THIS_VOLATILE(memory) = TREE_SIDE_EFFECTS(memory) = 1;
    add(gimple_build_assign(memory, converted(type_of(size), value)));
  }

  Label label() {
    Label made = create_empty_bb(block_);
    if (current_loops) add_bb_to_loop(made, done->loop_father);
    made->count = done->count;
    return made;
  }
  void begin(Label block) { block_ = block; }
  void go(Label to) const { make_single_succ_edge(block_, to, EDGE_FALLTHRU); }

  void go_if(Test test, Value one, Value other, Label to, bool is_likely = false) {
    constexpr std::array kCodes = {EQ_EXPR, NE_EXPR, LT_EXPR, GE_EXPR};
    add(gimple_build_cond(kCodes.at(static_cast<std::size_t>(test)), one, other, nullptr, nullptr));
    const profile_probability taken = to == call  ? profile_probability::very_unlikely()
                                      : is_likely ? profile_probability::very_likely()
                                                  : profile_probability::even();
    Label next = label();
    make_edge(block_, to, EDGE_TRUE_VALUE)->probability = taken;
    make_edge(block_, next, EDGE_FALSE_VALUE)->probability = taken.invert();
    begin(next);
  }

  Label call = nullptr;
  Label done = nullptr;

 private:
  static tree type_of(std::size_t size) { return size == 4 ? uint32_type_node : uint64_type_node; }

  void add(gimple* statement) const {
    gimple_set_location(statement, line_);
    gimple_stmt_iterator end = gsi_last_bb(block_);
    gsi_insert_after(&end, statement, GSI_NEW_STMT);
  }
  Value result_of(gimple* statement) const { return add(statement), gimple_get_lhs(statement); }
  Value converted(tree type, Value value) const {
    return result_of(gimple_build_assign(make_ssa_name(type), NOP_EXPR, value));
  }
  tree memory_at(Value address, std::size_t offset, std::size_t size) const {
    return build2(MEM_REF, build_aligned_type(type_of(size), 4 * BITS_PER_UNIT),
                  converted(ptr_type_node, address),
                  build_int_cst(build_pointer_type(char_type_node), offset));
  }

  location_t line_;
  Label block_ = nullptr;
};

}  // namespace mapsan::rebuilt
