#pragma once

#include "compiler/gcc/gcc_headers.h"

namespace mapsan::rebuilt {

// The variables of a construct's map items, each followed by a line break. A line is empty for an item that is
// the compiler's own. The function must not have been optimised yet.
std::string item_names(function* body, gcall* construct);

}  // namespace mapsan::rebuilt
