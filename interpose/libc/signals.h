#pragma once

#include "observe/traps.h"

namespace mapsan {

// From now on `filter` sees the signal first. The program's own action for it, which it can still
// set and read back, applies to whatever the filter leaves.
void claim_signal(int signal, SignalFilter filter);

}  // namespace mapsan
