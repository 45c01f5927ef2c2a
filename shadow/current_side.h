#pragma once

#include <cstdint>

#include "shadow/plan.h"

namespace mapsan {

// For all of a step's range at once. `lost` means that the device's changes were dropped.
enum class CurrentSide : std::uint8_t { both, host, device, maybe_device, lost, maybe_lost };

// For the timeline, which is also shown at level map. Notes the step in the mapping, and says which side is
// current after it. Where the contents have not just been compared, any kernel that named the mapping may have changed it.
CurrentSide follow_current_side(const Plan& plan, const Step& step);

}  // namespace mapsan
