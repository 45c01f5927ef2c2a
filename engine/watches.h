#pragma once

#include <span>
#include <vector>

#include "checks/data/checks.h"
#include "observe/traps.h"

namespace mapsan {

// Shares out the few watchpoints. What a running kernel may touch comes first.
std::vector<Watch> choose_watches(std::span<const Watch> stale_globals,
                                  std::span<const SuspectPointer> suspects,
                                  const StaleHostData& stale_host);

}  // namespace mapsan
