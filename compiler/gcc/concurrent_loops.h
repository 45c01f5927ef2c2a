#pragma once

#include "compiler/gcc/outline.h"

namespace mapsan::rebuilt {

// Tells mapsan where each DO CONCURRENT loop outside a kernel begins and ends.
void mark_concurrent_loops(const Outline& outline);

}  // namespace mapsan::rebuilt
