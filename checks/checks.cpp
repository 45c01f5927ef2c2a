#include "checks/checks.h"

namespace mapsan {

void check_plan(const Context& context, const Plan& plan, Verdict& verdict) {
  const std::size_t earlier = verdict.findings.size();
  if (plan.construct.task) check_pending_transfers(context, plan, verdict);
  // What the construct makes of storage that died under it says nothing more.
  if (verdict.findings.size() > earlier) return;
  check_stale_mappings(context, plan, verdict);
  check_sections(context, plan, verdict);
  // A section that runs over its neighbours collides with them too.
  if (!verdict.has("section-out-of-bounds")) {
    check_struct_members(context, plan, verdict);
    check_extension(context, plan, verdict);
  }
  check_presence(context, plan, verdict);
  check_double_count(plan, verdict);
  if (context.unified()) check_shared_pointers(plan, verdict);
}

}  // namespace mapsan
