#pragma once

#include <string>
#include <string_view>

#include "shadow/api_call.h"
#include "shadow/plan.h"

namespace mapsan {

// The words of the trace and the timeline.
std::string_view describe(Action action);
std::string_view describe(Copy copy);
std::string_view describe(const Plan& plan);

// The plan's latest steps, a line each. With a `variable`, only the steps on its items or mappings.
std::string format_trace(const Plan& plan, std::string_view where, std::string_view variable);
std::string format_trace(const ApiCall& call, std::string_view where);

}  // namespace mapsan
