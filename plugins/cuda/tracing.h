#pragma once

#include "plugins/plugin.h"

namespace mapsan::cuda {

// Has CUPTI tell the observer of the driver's calls. Returns why it cannot, or null.
const char* trace_driver(DriverObserver& observer);

}  // namespace mapsan::cuda
