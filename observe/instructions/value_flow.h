#pragma once

#include <ucontext.h>

#include "observe/instructions/trapped.h"

namespace mapsan {

// Follows the value that the x86-64 instruction of this context is about to load through the registers, for a limited
// number of instructions. Safe in a signal handler.
Flow flow_of_load(const ucontext_t& context);

}  // namespace mapsan
