// The plugin for gcc, g++ and gfortran. It tests each load and store that is left after the scalar
// optimisations, at the place of GCC's own sanitizers.

// GCC's headers forbid some names that the standard headers use, and depend on their own order.
// clang-format off
#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "compiler/interface.h"

#include <gcc-plugin.h>
#include <plugin-version.h>
#include <tree.h>
#include <tree-pass.h>
#include <context.h>
#include <basic-block.h>
#include <gimple.h>
#include <gimple-iterator.h>
#include <gimplify.h>
#include <gimplify-me.h>
#include <ssa.h>
#include <stringpool.h>
#include <attribs.h>
#include <asan.h>
#include <builtins.h>
#include <cgraph.h>
#include <diagnostic-core.h>
#include <fold-const.h>
#include <tree-cfg.h>
#include <tree-eh.h>
#include <tree-into-ssa.h>
#include <varasm.h>
// clang-format on

[[gnu::visibility("default")]] int plugin_is_GPL_compatible;

namespace mapsan::rebuilt {
namespace {

// The bytes of a reference to memory.
struct Place {
  tree address;
  tree size;
  // In bytes.
  unsigned alignment;
};

std::string_view name_of(tree declaration) {
  return declaration && DECL_NAME(declaration) ? IDENTIFIER_POINTER(DECL_NAME(declaration)) : "";
}

bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

// False for what is in registers, is constant, or cannot be reached from anywhere else.
bool is_checked(tree reference) {
  if (!reference || is_gimple_reg(reference) ||
      (!REFERENCE_CLASS_P(reference) && !DECL_P(reference)))
    return false;
  tree base = get_base_address(reference);
  if (!base || !ADDR_SPACE_GENERIC_P(TYPE_ADDR_SPACE(TREE_TYPE(reference))) ||
      int_size_in_bytes(TREE_TYPE(reference)) <= 0)
    return false;
  if (TREE_CODE(base) == MEM_REF) return true;
  if (!VAR_P(base)) return DECL_P(base) && TREE_ADDRESSABLE(base);
  if (DECL_HARD_REGISTER(base)) return false;
  if (!is_global_var(base)) return TREE_ADDRESSABLE(base);
  return !TREE_READONLY(base) && !starts_with(name_of(base), "__gcov") &&
         !starts_with(name_of(base), ".omp_data");
}

Place place_of(tree reference) {
  poly_int64 size;
  poly_int64 position;
  tree offset = nullptr;
  machine_mode mode = VOIDmode;
  int unused = 0;
  int reversed = 0;
  int is_volatile = 0;
  tree base = get_inner_reference(unshare_expr(reference), &size, &position, &offset, &mode,
                                  &unused, &reversed, &is_volatile);
  mark_addressable(base);
  const HOST_WIDE_INT first = constant_lower_bound(bits_to_bytes_round_down(position));
  const HOST_WIDE_INT end = constant_lower_bound(bits_to_bytes_round_up(position + size));
  tree address = fold_convert(ptr_type_node, build_fold_addr_expr(base));
  if (offset) address = fold_build_pointer_plus(address, offset);
  return {fold_build_pointer_plus_hwi(address, first), size_int(end - first),
          get_object_alignment(reference) / BITS_PER_UNIT};
}

// The statements that use a value, or a plain copy of it.
void find_users(tree value, std::vector<gimple*>& users) {
  imm_use_iterator iterator;
  use_operand_p use = nullptr;
  FOR_EACH_IMM_USE_FAST(use, iterator, value) {
    gimple* user = USE_STMT(use);
    if (gimple_assign_ssa_name_copy_p(user)) {
      find_users(gimple_assign_lhs(user), users);
    } else if (!is_gimple_debug(user)) {
      users.push_back(user);
    }
  }
}

bool stores_value(gimple* statement, tree type) {
  return gimple_assign_single_p(statement) && is_checked(gimple_assign_lhs(statement)) &&
         !stmt_ends_bb_p(statement) && TREE_CODE(gimple_assign_rhs1(statement)) == SSA_NAME &&
         types_compatible_p(TREE_TYPE(gimple_assign_lhs(statement)), type);
}

// Whether the statement has the value in an address, as in a[value] = other.
bool stores_other_value(gimple* store, gimple* load) {
  gimple* source = SSA_NAME_DEF_STMT(gimple_assign_rhs1(store));
  while (gimple_assign_ssa_name_copy_p(source))
    source = SSA_NAME_DEF_STMT(gimple_assign_rhs1(source));
  return source != load;
}

bool is_arithmetic(gimple* user) {
  if (is_a<gcond*>(user) || is_a<gswitch*>(user) || gimple_call_builtin_p(user)) return true;
  if (!is_gimple_assign(user) || gimple_assign_single_p(user) ||
      gimple_assign_rhs_code(user) == COND_EXPR)
    return false;
  // The optimiser may compute both arms of a condition, and then select one.
  std::vector<gimple*> next;
  find_users(gimple_assign_lhs(user), next);
  return std::any_of(next.begin(), next.end(), [](gimple* each) {
    return !is_gimple_assign(each) || gimple_assign_rhs_code(each) != COND_EXPR;
  });
}

struct Access {
  gimple* statement;
  Place place;
  unsigned how;
  // For kCopy.
  std::vector<gimple*> stores;
};

Access load_of(gimple* load) {
  Access access{load, place_of(gimple_assign_rhs1(load)), kRead};
  tree value = gimple_assign_lhs(load);
  if (TREE_CODE(value) != SSA_NAME) return access;
  std::vector<gimple*> users;
  find_users(value, users);
  const auto stores_it = [&](gimple* user) {
    return stores_value(user, TREE_TYPE(value)) && !stores_other_value(user, load);
  };
  const auto is_sure = [&](gimple* user) {
    return gimple_bb(user) == gimple_bb(load) && is_arithmetic(user);
  };
  if (tree_to_uhwi(access.place.size) <= kLongestTested &&
      std::all_of(users.begin(), users.end(), stores_it)) {
    access.how = kCopy;
    access.stores = users;
  } else if (std::any_of(users.begin(), users.end(), is_sure)) {
    access.how = kCompute;
  }
  return access;
}

// The size of what an atomic operation uses, or 0 if the call is none.
std::size_t atomic_size(gcall* call, std::string_view name) {
  if (gimple_call_internal_p(call, IFN_ATOMIC_COMPARE_EXCHANGE))
    return tree_to_uhwi(gimple_call_arg(call, 3)) & 0xff;
  if (!starts_with(name, "__atomic_") && !starts_with(name, "__sync_")) return 0;
  return std::strtoul(name.substr(name.rfind('_') + 1).data(), nullptr, 10);
}

class Instrumenter {
 public:
  void run(function* body) {
    std::vector<gcall*> calls;
    std::vector<gimple*> copies;
    basic_block block = nullptr;
    FOR_EACH_BB_FN(block, body) {
      for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
        gimple* statement = gsi_stmt(at);
        if (auto* call = dyn_cast<gcall*>(statement)) {
          calls.push_back(call);
          note_call(call);
        } else if (gimple_assign_single_p(statement) && !gimple_clobber_p(statement)) {
          const bool loads = is_checked(gimple_assign_rhs1(statement));
          const bool stores = is_checked(gimple_assign_lhs(statement));
          if (loads && stores) copies.push_back(statement);
          if (loads && !stores) accesses_.push_back(load_of(statement));
          if (stores && !loads)
            accesses_.push_back({statement, place_of(gimple_assign_lhs(statement)), kStore});
        }
      }
    }
    if (!accesses_.empty()) read_checker(body);
    for (const Access& access : accesses_) check(access);
    for (gimple* copy : copies) check_copy(copy);
    for (gcall* call : calls) check_call(call);
    free_dominance_info(CDI_DOMINATORS);
    mark_virtual_operands_for_renaming(body);
  }

 private:
  void note_call(gcall* call) {
    if (const std::size_t size = atomic_size(call, name_of(gimple_call_fndecl(call)))) {
      const std::string_view name = name_of(gimple_call_fndecl(call));
      const Place place{gimple_call_arg(call, 0), size_int(size), static_cast<unsigned>(size)};
      const bool only_loads = starts_with(name, "__atomic_load");
      const bool only_stores = starts_with(name, "__atomic_store") ||
                               (starts_with(name, "__atomic_exchange") && !gimple_call_lhs(call));
      if (!only_stores)
        accesses_.push_back({call, place, (only_loads ? kRead : kCompute) | kAtomic});
      if (!only_loads) accesses_.push_back({call, place, kStore | kAtomic});
    }
    if (gimple_call_internal_p(call)) return;
    for (unsigned index = 0; index < gimple_call_num_args(call); ++index) {
      if (is_checked(gimple_call_arg(call, index)))
        accesses_.push_back({call, place_of(gimple_call_arg(call, index)), kRead});
    }
    if (is_checked(gimple_call_lhs(call)))
      accesses_.push_back({call, place_of(gimple_call_lhs(call)), kStore});
  }

  // These three add to the statements that `insert` then places.

  tree value(tree expression) {
    gimple_seq steps = nullptr;
    tree result = force_gimple_operand(unshare_expr(expression), &steps, true, nullptr);
    gimple_seq_add_seq_without_update(&pending_, steps);
    return result;
  }

  tree own_load(tree type, tree address, std::size_t offset = 0) {
    tree anything = build_pointer_type(char_type_node);
    tree result = make_ssa_name(type);
    tree memory = build2(MEM_REF, build_aligned_type(type, BITS_PER_UNIT), value(address),
                         build_int_cst(anything, offset));
    gimple_seq_add_stmt_without_update(&pending_, gimple_build_assign(result, memory));
    return result;
  }

  static tree declare(const std::string& name, tree type) {
    tree declaration = build_fn_decl(name.c_str(), type);
    DECL_VISIBILITY(declaration) = VISIBILITY_HIDDEN;
    DECL_VISIBILITY_SPECIFIED(declaration) = 1;
    DECL_ATTRIBUTES(declaration) = tree_cons(get_identifier("leaf"), nullptr, nullptr);
    // All calls must share one declaration.
    const cgraph_node* known = cgraph_node::get_for_asmname(DECL_ASSEMBLER_NAME(declaration));
    return known ? known->decl : cgraph_node::get_create(declaration)->decl;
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
    tree thread = value(build_call_expr(thread_pointer(), 0));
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

  // gfortran does not declare this built-in function.
  static tree thread_pointer() {
    if (!builtin_decl_explicit_p(BUILT_IN_THREAD_POINTER)) {
      tree made = build_fn_decl("__builtin_thread_pointer",
                                build_function_type_list(ptr_type_node, nullptr));
      set_decl_built_in_function(made, BUILT_IN_NORMAL, BUILT_IN_THREAD_POINTER);
      TREE_READONLY(made) = 1;
      set_builtin_decl(BUILT_IN_THREAD_POINTER, made, true);
    }
    return builtin_decl_explicit(BUILT_IN_THREAD_POINTER);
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

  tree may_matter(tree address, std::size_t size, bool is_store) {
    tree word = pointer_sized_int_node;
    const unsigned bits = 8 * std::max<unsigned>(size >> kWordShift, 1);
    tree index = fold_build2(BIT_AND_EXPR, word,
                             fold_build2(RSHIFT_EXPR, word, fold_convert(word, address),
                                         build_int_cst(integer_type_node, kWordShift)),
                             mask_);
    tree states =
        own_load(build_nonstandard_integer_type(bits, 1), fold_build_pointer_plus(states_, index));
    return value(fold_build2(
        BIT_AND_EXPR, unsigned_type_node,
        fold_build2(BIT_XOR_EXPR, unsigned_type_node, fold_convert(unsigned_type_node, states),
                    expected_),
        build_int_cst(unsigned_type_node, in_each_byte(tested_bits(is_store)) >> (32 - bits))));
  }

  void check(const Access& access) {
    const std::size_t size = tree_to_uhwi(access.place.size);
    tree address = value(fold_convert(ptr_type_node, access.place.address));
    const bool is_tested = pow2p_hwi(size) && size <= kLongestTested &&
                           access.place.alignment >= std::min<std::size_t>(size, 1 << kWordShift);
    basic_block rare = nullptr;
    if (is_tested) {
      rare = rarely(may_matter(address, size, (access.how & kOperationBits) == kStore),
                    access.statement, true);
    }
    tree token = call(kAccessSymbol,
                      {address, access.place.size, build_int_cst(unsigned_type_node, access.how)});
    rare ? fill(rare, access.statement) : insert_before(access.statement);
    if (rare && !access.stores.empty()) {
      gphi* merged = create_phi_node(make_ssa_name(unsigned_type_node), single_succ(rare));
      for (edge entry : single_succ(rare)->preds) {
        add_phi_arg(merged, entry->src == rare ? token : build_zero_cst(unsigned_type_node), entry,
                    UNKNOWN_LOCATION);
      }
      token = gimple_phi_result(merged);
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

  void check_call(gcall* made) {
    tree callee = gimple_call_fndecl(made);
    std::string_view name = name_of(callee);
    if (starts_with(name, "__builtin_")) name.remove_prefix(std::strlen("__builtin_"));
    if (starts_construct(name)) {
      call(kFunctionSymbol, {});
      insert_before(made);
    } else if (is_wrapped(name) && fndecl_built_in_p(callee, BUILT_IN_NORMAL)) {
      // As a built-in function it might become a few instructions, which nothing would check.
      gimple_call_set_fndecl(made, declare("__wrap_" + std::string(name), TREE_TYPE(callee)));
      gimple_call_reset_alias_info(made);
      update_stmt(made);
    }
  }

  std::vector<Access> accesses_;
  gimple_seq pending_ = nullptr;
  tree states_ = nullptr;
  tree mask_ = nullptr;
  tree expected_ = nullptr;
};

class CheckAccesses final : public gimple_opt_pass {
 public:
  explicit CheckAccesses(bool for_optimised)
      : gimple_opt_pass({.type = GIMPLE_PASS,
                         .name = for_optimised ? "mapsan" : "mapsan_unoptimised",
                         .properties_required = PROP_ssa | PROP_cfg,
                         .todo_flags_finish = TODO_update_ssa},
                        g),
        for_optimised_(for_optimised) {}

  opt_pass* clone() override { return new CheckAccesses(for_optimised_); }
  bool gate(function* /*body*/) override { return for_optimised_ == (optimize != 0); }
  unsigned execute(function* body) override {
    if (!lookup_attribute("naked", DECL_ATTRIBUTES(body->decl))) Instrumenter().run(body);
    return 0;
  }

 private:
  bool for_optimised_;
};

}  // namespace
}  // namespace mapsan::rebuilt

[[gnu::visibility("default")]] int plugin_init(plugin_name_args* plugin,
                                               plugin_gcc_version* version) {
  using namespace mapsan::rebuilt;
  if (!plugin_default_version_check(version, &gcc_version)) {
    error("mapsan%'s plugin was built for another GCC; ask %<mapsan flags%> about this compiler");
    return 1;
  }
  if ((flag_sanitize & SANITIZE_THREAD) != 0) error("%s", kOtherSanitizer);
  for (const bool optimised : {true, false}) {
    register_pass_info pass{new CheckAccesses(optimised), optimised ? "asan" : "asan0", 0,
                            PASS_POS_INSERT_BEFORE};
    register_callback(plugin->base_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
  }
  return 0;
}
