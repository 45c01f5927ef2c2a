#pragma once

#include <string>
#include <string_view>

#include "reporters/report.h"

namespace mapsan {

// Control characters become escapes, so that a name cannot steer the terminal or forge a line.
std::string printable(std::string_view text);

// "heat.c:41:1", or "app(main+0x2f)" without debug information.
std::string format_location(const Location& location);
std::string format_finding(const Finding& finding);
std::string format_summary(const Report& report);

}  // namespace mapsan
