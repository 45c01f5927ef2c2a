#pragma once

#include <string>
#include <string_view>

namespace mapsan {

// The text for one rule, the list of rules if `topic` is empty, or docs/rules.md for "--markdown".
// Throws UsageError for an unknown rule.
std::string explain(std::string_view topic);

}  // namespace mapsan
