#pragma once

#include <string>
#include <string_view>

#include "shadow/api_call.h"
#include "shadow/plan.h"

namespace mapsan {

// The plan's latest steps, a line each. With a `variable`, only the steps on its items or mappings.
std::string format_trace(const Plan& plan, std::string_view where, std::string_view variable);
std::string format_trace(const ApiCall& call, std::string_view where);

}  // namespace mapsan
