#include "checks/checks.h"

namespace mapsan {

void check_plan(const Context& context, const Plan& plan, Verdict& verdict) {
  if (plan.construct.task) check_pending_transfers(context, plan, verdict);
  // What the construct makes of storage that died under it says nothing more.
  if (!verdict.findings.empty()) return;
  check_stale_mappings(plan, verdict);
  check_sections(context, plan, verdict);
  check_struct_members(context, plan, verdict);
  check_extension(context, plan, verdict);
  check_presence(context, plan, verdict);
  check_double_count(plan, verdict);
  if (context.unified()) check_shared_pointers(plan, verdict);
}

}  // namespace mapsan
