#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "reporters/report.h"

namespace mapsan {

// Throws UsageError with the file and the line.
std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file);

// `*` is any text, and ^ and $ are the ends. A pattern may match a part of a name, but not of a word.
bool matches(std::string_view pattern, std::string_view name);
bool suppresses(const Suppression& suppression, const Finding& finding);

// A file that suppresses the report's open errors and warnings.
std::string format_suppressions(const Report& report);

}  // namespace mapsan
