#pragma once

#include "checks/finding.h"
#include "process/symbols/symbols.h"

namespace mapsan {

// Completes a location from its return addresses, and adds its line of source.
void locate(Symbols& symbols, Location& location);

// If the location is a directive with several items, marks the one that names the variable.
void mark_item(Location& location, std::string_view variable);

// The source of the site's directive with its continuation lines; empty if that cannot be had.
std::string directive_at(Symbols& symbols, const Site& site);

// The source at a complete location, with its continuation lines.
std::string statement_at(const Location& location);

// Whether the source file of the site has such a loop.
bool has_concurrent_loop(Symbols& symbols, const Site& site);

// The frames that belong to the program, up to main. Without `calls`, those of the calling thread.
std::vector<Location> stack_of(Symbols& symbols, std::vector<std::uintptr_t> calls);

}  // namespace mapsan
