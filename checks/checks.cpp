#include "checks/checks.h"

namespace mapsan {

void check_plan(const Context& context, const Plan& plan, Verdict& verdict) {
  check_extension(context, plan, verdict);
  check_presence(context, plan, verdict);
  check_double_count(plan, verdict);
  if (context.shadow.environment().unified_shared_memory) check_shared_pointers(plan, verdict);
}

void check_result(const Context& context, const ApiCall& call, Verdict& verdict) {
  check_query_of_padding(context, call, verdict);
}

}  // namespace mapsan
