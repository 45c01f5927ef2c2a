#pragma once

#include "checks/finding.h"
#include "shadow/stale_host_data.h"

namespace mapsan {

// The notes and the fix of a stale-host-read. `use` is what the fix is to come before.
Finding about_stale_host_data(const Mapped& mapped, const MissingCopy& missing, HostAddress byte,
                              std::string_view use);

}  // namespace mapsan
