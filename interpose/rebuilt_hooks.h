#pragma once

#include "observe/rebuilt/reporter.h"
#include "options/options.h"

namespace mapsan {

// From the environment. A rebuilt program is checked at level access, unless they ask for another.
// Throws UsageError and rebuilt::CannotCheck.
Options options_of_process();

// Takes the accesses of rebuilt code to the session.
rebuilt::Listener access_listener();

}  // namespace mapsan
