#pragma once

#include <optional>

#include "shadow/model.h"
#include "shadow/trapped_access.h"
#include "shadow/word_facts.h"

namespace mapsan {

// A trapped access in the terms in which all accesses are judged.
struct TrappedOutcome {
  Access access;
  WordFacts facts;
  // For a local variable that is no longer mapped.
  std::optional<Frame> frame;
};

// `kernel` is the site of the kernel that is running or has just ended, if any.
TrappedOutcome apply_access(Model& model, MemoryReader& reader, const TrappedAccess& trapped,
                            const Site* kernel);
// With a state that does not matter.
Access access_of(const TrappedAccess& trapped, const Site* kernel);

}  // namespace mapsan
