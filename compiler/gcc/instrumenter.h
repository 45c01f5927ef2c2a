#pragma once

#include "compiler/gcc/gcc_headers.h"

namespace mapsan::rebuilt {

// Puts a call before each construct, with the names of its items. The optimiser would lose those.
void announce_constructs(function* body);
// Puts a test or a call before each of the function's accesses.
void instrument(function* body);

}  // namespace mapsan::rebuilt
