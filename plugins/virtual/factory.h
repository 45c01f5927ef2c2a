#pragma once

#include <memory>

#include "observe/rebuilt/observer.h"
#include "plugins/virtual_devices.h"
#include "shadow/counting.h"

namespace mapsan {

// At most once in a process.
std::unique_ptr<VirtualDevices> make_virtual_devices(int count, const Environment& environment,
                                                     rebuilt::Observer* observer);

}  // namespace mapsan
