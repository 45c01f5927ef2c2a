#pragma once

#include "process/modules.h"
#include "shadow/kernel_parameter.h"

namespace mapsan::cpu {

// Follows a parameter through the x86-64 code of a kernel in `image`. False if on no path is it, or
// a value made from it, used as an address or handed to code that cannot be read. Storing it counts
// as passing it through.
bool may_follow(const LoadedModule& image, const void* kernel, KernelParameter parameter);

}  // namespace mapsan::cpu
