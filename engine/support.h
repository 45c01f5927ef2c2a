#pragma once

#include "plugins/kernel_code.h"
#include "process/symbols/symbols.h"

namespace mapsan {

// Tells the functions that rebuilt code calls for mapsan's sake by their names.
SupportAt support_by_name(Symbols& symbols);

}  // namespace mapsan
