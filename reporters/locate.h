#pragma once

#include "checks/finding.h"
#include "reporters/symbols/symbols.h"

namespace mapsan {

// Completes a location from its return addresses, and adds its line of source.
void locate(Symbols& symbols, Location& location);

// The frames of the calling thread that belong to the program, up to main.
std::vector<Location> current_stack(Symbols& symbols);

}  // namespace mapsan
