#pragma once

#include <memory>

#include "observe/device_traps.h"
#include "plugins/virtual_devices.h"
#include "shadow/counting.h"

namespace mapsan {

// At most once in a process. `traps` is null below level access.
std::unique_ptr<VirtualDevices> make_virtual_devices(int count, const Environment& environment,
                                                     DeviceTraps* traps);

}  // namespace mapsan
