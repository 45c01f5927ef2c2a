#pragma once

#include "observe/traps.h"

namespace mapsan {

// From now on `filter` sees the signal first. The program's own action for it, which it can still
// set and read back, applies to whatever the filter leaves.
void claim_signal(int signal, SignalFilter filter);
// From now on, a signal that a crash raises is reported before it ends the program.
void watch_for_crashes();

}  // namespace mapsan
