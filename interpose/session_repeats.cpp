// The session's side of launches that are repeated on a lease.
#include "interpose/hook.h"
#include "interpose/session.h"

namespace mapsan {

bool Session::repeat(Visit& visit) {
  visit.repeated = true;
  if (!Repeats::begin(visit)) return false;
  count(Tally::Of::constructs);
  if (options_.level != Level::map) count(Tally::Of::past_budget);
  current_visit = &visit;
  return true;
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
  if (visit.signature == 0 || !verdict.findings.empty() || visit.contents.due ||
      visit.disturbances != repeats_.disturbances() || !visit.runs_here || !facts_.devices.cpu())
    return;
  if (std::uint32_t* left = repeats_.lease(visit.signature, plan))
    *left = contents_.pass_over(plan.construct.site, Repeats::kLongestLease);
}

}  // namespace mapsan
