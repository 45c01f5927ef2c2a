// Sorts the clashes of a kernel by their variables, and has the checks judge them.
#include "checks/access/kernel_races.h"

#include <algorithm>

#include "checks/access/scalars.h"
#include "engine/dispatch.h"
#include "engine/exact/exact_check.h"

namespace mapsan {
namespace {

std::optional<Mapped> mapped_at(const Model& model, const Plan& kernel, const Clash& clash) {
  if (clash.bytes.empty()) return {};
  const DeviceAddress address(clash.bytes.begin.value());
  const Mapping* mapping = model.copy_holding(address);
  // On the virtual device, a declare-target variable's copy has been in its place.
  if (!mapping && !clash.device_copy.empty())
    mapping = model.shadow.holder(kernel.construct.device, HostAddress(address.value()));
  if (mapping) {
    Mapped mapped(*mapping);
    for (const Step& step : kernel.steps_on(mapping)) {
      if (is_variable(step.item->name) && !step.item->descriptor) mapped.name = step.item->name;
    }
    return mapped;
  }
  const Allocation* block = model.allocations.holding(address);
  if (!block || block->freed) return {};
  return Mapped(block->name, block->made,
                {HostAddress(block->range.begin.value()), block->range.size}, block->device);
}

// The members of a mapped struct, and the variables on a stack, have only their names to tell them apart.
bool is_about(const RacingVariable& variable, const Clash& clash,
              const std::optional<Mapped>& mapped) {
  if (mapped || variable.mapped)
    return mapped && variable.mapped && mapped->storage == variable.mapped->storage;
  return std::ranges::any_of(variable.clashes, [&](const Clash* other) {
    return other->bytes.overlaps(clash.bytes) || other->variable == clash.variable;
  });
}

}  // namespace

void ExactCheck::judge_races(Dispatch& dispatch, const ConstructRun& run) {
  const KernelRaces found = observer()->races.kernel_ends();
  note_unchecked_races(found, dispatch.results);
  std::vector<RacingVariable> variables;
  for (const Clash& clash : found.clashes) {
    const std::optional<Mapped> mapped = mapped_at(dispatch.model, run.plan, clash);
    auto variable = std::ranges::find_if(
        variables, [&](const RacingVariable& each) { return is_about(each, clash, mapped); });
    if (variable == variables.end())
      variable = variables.insert(variable, {{}, mapped, found.has_loops_in_a_row});
    variable->clashes.push_back(&clash);
  }
  for (const RacingVariable& variable : variables)
    check_race(dispatch.context, run.plan.construct, variable, dispatch.results);
  check_lost_scalars(run.plan.construct, found, dispatch.results);
}

}  // namespace mapsan
