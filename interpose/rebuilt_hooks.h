#pragma once

#include "observe/rebuilt/reporter.h"
#include "options/options.h"

namespace mapsan {

// From the environment. Throws UsageError.
Options options_of_process();

// Takes the accesses that the observer reports to the session.
rebuilt::Listener access_listener();

}  // namespace mapsan
