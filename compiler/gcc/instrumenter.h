#pragma once

#include "compiler/gcc/gcc_headers.h"

namespace mapsan::rebuilt {

// Puts a test or a call before each of the function's accesses.
void instrument(function* body);

}  // namespace mapsan::rebuilt
