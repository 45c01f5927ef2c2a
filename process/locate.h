#pragma once

#include <functional>
#include <span>

#include "checks/finding.h"
#include "process/symbols/symbols.h"

namespace mapsan {

// Whether the source file is the program's, and not that of a library whose code the program includes.
using IsOwnFile = std::function<bool(const Location&)>;

// Completes a location from its return addresses, and adds its line of source.
void locate(Symbols& symbols, Location& location, const IsOwnFile& is_own_file = {});
void add_source(Location& location);
bool in_system_header(const Location& location);

// All lines of the location's file; none if it cannot be read.
std::span<const std::string> source_lines(const Location& location);
// The lines of the statement or directive that this line is a part of.
std::span<const std::string> continued_lines(std::span<const std::string> lines, int line);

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
