#include "compiler/gcc/accesses.h"

namespace mapsan::rebuilt {
namespace {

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
  return !TREE_READONLY(base) && !name_of(base).starts_with("__gcov") &&
         !name_of(base).starts_with(".omp_data");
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
  return std::ranges::any_of(next, [](gimple* each) {
    return !is_gimple_assign(each) || gimple_assign_rhs_code(each) != COND_EXPR;
  });
}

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
  if (tree_to_uhwi(access.place.size) <= kLongestTested && std::ranges::all_of(users, stores_it)) {
    access.how = kCopy;
    access.stores = users;
  } else if (std::ranges::any_of(users, is_sure)) {
    access.how = kCompute;
  }
  return access;
}

// The size of what an atomic operation uses, or 0 if the call is none.
std::size_t atomic_size(gcall* call, std::string_view name) {
  if (gimple_call_internal_p(call, IFN_ATOMIC_COMPARE_EXCHANGE))
    return tree_to_uhwi(gimple_call_arg(call, 3)) & 0xff;
  if (!name.starts_with("__atomic_") && !name.starts_with("__sync_")) return 0;
  return std::strtoul(std::string(name.substr(name.rfind('_') + 1)).c_str(), nullptr, 10);
}

void add_call(gcall* call, std::vector<Access>& accesses) {
  if (const std::size_t size = atomic_size(call, name_of(gimple_call_fndecl(call)))) {
    const std::string_view name = name_of(gimple_call_fndecl(call));
    const Place place{gimple_call_arg(call, 0), size_int(size), static_cast<unsigned>(size)};
    const bool only_loads = name.starts_with("__atomic_load");
    const bool only_stores = name.starts_with("__atomic_store") ||
                             (name.starts_with("__atomic_exchange") && !gimple_call_lhs(call));
    if (!only_stores) accesses.push_back({call, place, (only_loads ? kRead : kCompute) | kAtomic});
    if (!only_loads) accesses.push_back({call, place, kStore | kAtomic});
  }
  if (gimple_call_internal_p(call)) return;
  for (unsigned index = 0; index < gimple_call_num_args(call); ++index) {
    if (is_checked(gimple_call_arg(call, index)))
      accesses.push_back({call, place_of(gimple_call_arg(call, index)), kRead});
  }
  if (is_checked(gimple_call_lhs(call)))
    accesses.push_back({call, place_of(gimple_call_lhs(call)), kStore});
}

// A local struct that gets a copy is checked too, so that only the members that are used count as read.
void check_local_copies(function* body) {
  for_each_statement(body, [](gimple* statement) {
    if (!gimple_assign_single_p(statement) || !is_checked(gimple_assign_rhs1(statement))) return;
    tree base = get_base_address(gimple_assign_lhs(statement));
    if (base && VAR_P(base) && !DECL_ARTIFICIAL(base) && !DECL_HARD_REGISTER(base) &&
        AGGREGATE_TYPE_P(TREE_TYPE(base)))
      mark_addressable(base);
  });
}

}  // namespace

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

bool is_descriptor(tree type) {
  return lang_GNU_Fortran() && TREE_CODE(type) == RECORD_TYPE && TYPE_FIELDS(type) &&
         name_of(TYPE_NAME(type)).starts_with("array") && name_of(TYPE_FIELDS(type)) == "data";
}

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

Accesses find_accesses(function* body) {
  check_local_copies(body);
  Accesses found;
  for_each_statement(body, [&](gimple* statement) {
    if (auto* call = dyn_cast<gcall*>(statement)) return add_call(call, found.single);
    if (!gimple_assign_single_p(statement) || gimple_clobber_p(statement)) return;
    const bool loads = is_checked(gimple_assign_rhs1(statement));
    const bool stores = is_checked(gimple_assign_lhs(statement));
    if (loads && stores) found.copies.push_back(statement);
    if (loads && !stores) found.single.push_back(load_of(statement));
    if (stores && !loads)
      found.single.push_back({statement, place_of(gimple_assign_lhs(statement)), kStore});
  });
  return found;
}

}  // namespace mapsan::rebuilt
