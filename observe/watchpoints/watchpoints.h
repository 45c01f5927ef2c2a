#pragma once

#include "observe/traps.h"

namespace mapsan {

Watchpoints* make_watchpoints();

}  // namespace mapsan
