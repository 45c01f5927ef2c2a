// The session's side of launches that are repeated on a lease.
#include "interpose/hook.h"
#include "interpose/session.h"

namespace mapsan {

Visit* Session::repeat(Signature signature) {
  Visit* visit = signature != 0 ? Repeats::begin(signature) : nullptr;
  if (!visit) return nullptr;
  count(Tally::Of::constructs);
  if (options_.level != Level::map) count(Tally::Of::past_budget);
  return current_visit = visit;
}

void Session::make_way(const Visit* visit) {
  const Construct* construct = visit ? &visit->plan.construct : nullptr;
  const bool kernel = construct && construct->kind == ConstructKind::kernel;
  const Repeats::Unseen unseen = repeats_.make_way(kernel ? construct : nullptr);
  if (unseen.kernels_ran) contents_.kernels_ran();
  for (Visit* repeat : unseen.under_way) {
    ++changes_begun_;
    model_.shadow.apply(repeat->plan);
    lifetimes_.follow(repeat->plan);
  }
}

void Session::consider_lease(const Visit& visit, const Verdict& verdict) {
  const Plan& plan = visit.plan;
  if (!plan.leaves_no_trace()) return make_way(nullptr);
  if (visit.signature == 0 || !verdict.findings.empty() ||
      visit.disturbances != repeats_.disturbances() || !visit.runs_here || !facts_.devices.cpu())
    return;
  repeats_.lease(
      visit.signature, plan,
      contents_.active() ? contents_.budget().until_due(plan.construct.site) : UINT64_MAX);
}

}  // namespace mapsan
