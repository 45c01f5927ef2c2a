#pragma once

#include <string>
#include <string_view>

namespace mapsan {

// The text for one rule, the list of rules if `topic` is empty, docs/rules.md for "--markdown", or
// docs/caps.md for "--caps". Throws UsageError for an unknown rule.
std::string explain(std::string_view topic);

}  // namespace mapsan
