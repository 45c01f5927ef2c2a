#include "shadow/traits.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

namespace mapsan {
namespace {

constexpr std::array kLlvm = {
    Traits{.version = 14,
           .removal = Removal::list_end_late_decrement,
           .pads_host_range = true,
           .update_finds_shared = true,
           .registers_requirements_by_call = true,
           .nulls_unmapped_pointers = true},
    Traits{.version = 15,
           .removal = Removal::list_end,
           .pads_host_range = true,
           .zero_length_finds_base = true,
           .member_deletes = true,
           .update_finds_shared = true,
           .registers_requirements_by_call = true,
           .nulls_unmapped_pointers = true},
    Traits{.version = 16,
           .removal = Removal::construct_end,
           .pads_host_range = true,
           .zero_length_finds_base = true,
           .member_deletes = true,
           .registers_requirements_by_call = true,
           .frees_by_kind = true},
    Traits{.version = 19,
           .removal = Removal::construct_end,
           .zero_length_finds_base = true,
           .member_deletes = true,
           .frees_by_kind = true,
           .resets_when_unused = true},
    Traits{.version = 22,
           .removal = Removal::construct_end,
           .zero_length_finds_base = true,
           .member_deletes = true,
           .attached_pointer_blocks_copy = true,
           .frees_by_kind = true,
           .queries_load_globals = true,
           .resets_when_unused = true},
};

constexpr Traits gcc(int version) {
  return {.family = Family::gcc,
          .version = version,
          .update_finds_shared = true,
          .queries_load_globals = true,
          .nulls_unmapped_pointers = version < 14,
          .partial_update_aborts = true,
          .association_checks_overlap = true,
          .minus_one_is_host = version >= 13,
          .has_iterator_lists = version >= 15};
}

constexpr std::array kGcc = {gcc(12), gcc(13), gcc(14), gcc(15), gcc(16)};

const Traits& nearest(std::span<const Traits> table, int version) {
  return *std::ranges::min_element(
      table, {}, [&](const Traits& traits) { return std::abs(traits.version - version); });
}

}  // namespace

const Traits& llvm_traits(int version) { return nearest(kLlvm, version); }
const Traits& gcc_traits(int version) { return nearest(kGcc, version); }

}  // namespace mapsan
