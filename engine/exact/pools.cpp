// Finds out whether a kernel could reach the parts of a device block that are associated with no array.
#include <algorithm>

#include "checks/access/checks.h"
#include "engine/exact/exact_check.h"

namespace mapsan {
namespace {

// Whether a device block has such a value, or a declare-target variable does, whose device copy is in the
// host's place on the virtual device.
bool is_in_block_or_variable(const Model& model,
                             const std::function<bool(std::uintptr_t)>& wanted) {
  const auto has_it = [&](AnyRange range) {
    const std::size_t skipped = std::min(range.size, -range.begin.value() % sizeof(void*));
    const auto* first = static_cast<const std::uintptr_t*>((range.begin + skipped).pointer());
    return std::any_of(first, first + ((range.size - skipped) / sizeof(void*)), wanted);
  };
  bool found = std::ranges::any_of(
      model.shadow.globals(), [&](const Global& each) { return has_it(any_side(each.range)); });
  for (const Allocation& block : model.allocations.all()) {
    model.words->states.for_each_run(
        block.freed ? AnyRange() : any_side(block.range), [&](AnyRange run, WordState state) {
          found = found || (state.on_device() && !state.is_unset() && has_it(run));
        });
  }
  return found;
}

// Whether the kernel may have a pointer into the pool other than those to its slices.
bool may_point_into(const Context& context, const Plan& kernel, DeviceRange pool) {
  const auto is_to_rest = [&](std::uintptr_t pointer) {
    return pool.contains(DeviceAddress(pointer)) &&
           !context.model.words->pairs.find(AnyAddress(pointer), true).pair;
  };
  const auto mappings = context.shadow.table(kernel.construct.device).all();
  return std::ranges::any_of(kernel.construct.items,
                             [&](const Item& item) {
                               return item.parameter &&
                                      pool.contains(DeviceAddress(item.base.value()));
                             }) ||
         find_pointer_on_device(context, {mappings.begin(), mappings.end()}, is_to_rest) ||
         is_in_block_or_variable(context.model, is_to_rest);
}

}  // namespace

bool ExactCheck::has_pointer_into(const Context& context, const Plan& kernel,
                                  const Allocation& pool) {
  const std::pair key(kernel.construct.site, pool.serial);
  if (!pools_with_pointers_.contains(key) && may_point_into(context, kernel, pool.range))
    pools_with_pointers_.insert(key);
  return pools_with_pointers_.contains(key);
}

}  // namespace mapsan
