#pragma once

#include <span>

#include "interpose/mpi/call.h"

// Other ranks store into the memory of a window without any call in this process. What they have stored may
// be used once this process has synchronised with them. Thread-safe; to be used inside a HookScope.
namespace mapsan::mpi::windows {

// In a shared window, `memory` has the parts of all ranks.
void add(Handle window, std::span<const HostRange> memory, bool is_shared);
// All of its memory, or the part that begins at `part`.
void remove(Handle window, std::optional<HostAddress> part = {});

// After any call that has succeeded.
void after_call(const Call& call);

}  // namespace mapsan::mpi::windows
