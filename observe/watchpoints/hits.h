#pragma once

#include "observe/traps.h"

namespace mapsan {

// Called once, when the observer is running. From then on it is told of the accesses that end a watch.
void catch_hits(Watchpoints& watchpoints, ClaimSignal claim);

}  // namespace mapsan
