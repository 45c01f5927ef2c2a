#pragma once

#include "process/locks.h"

namespace mapsan {

// Guards the tables of all plugins, and of the traps on a device's memory.
// Each plugin sets this when it is created.
inline constinit Lock* plugin_lock = nullptr;

}  // namespace mapsan
