#pragma once

#include <string>

#include "plugins/plugin.h"

namespace mapsan::cuda {

// Has CUPTI tell the observer of the driver's calls. Returns why it cannot, or an empty text.
std::string trace_driver(DriverObserver& observer);

}  // namespace mapsan::cuda
