#pragma once

#include <optional>

#include "plugins/kernel_code.h"

namespace mapsan::cpu {

// Reads the x86-64 code of a kernel, of the functions that it calls, and of those whose addresses it takes.
// Returns nothing if the kernel may run other code too, as through a pointer to a function.
std::optional<KernelCode> read_kernel(const void* kernel, const SupportAt& support_at);

}  // namespace mapsan::cpu
