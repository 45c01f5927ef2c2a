#pragma once

#include "observe/device_traps.h"

namespace mapsan::cpu {

// For x86-64 only. There is one for the process.
DeviceTraps* start_traps(ClaimSignal claim, bool exhaustive);

// Has the runtime's allocations of device blocks pass through the traps, if they were started.
void intercept_device_blocks();
// Through the second mapping of a block that has guards. False for any other memory.
bool read_guarded_block(DeviceAddress address, std::span<std::byte> into);

}  // namespace mapsan::cpu
