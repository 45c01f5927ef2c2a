#pragma once

#include <string>

#include "cli/compiler.h"

namespace mapsan {

struct CompilerPlugin {
  // What loads it. Empty if there is none that this very build of the compiler accepts.
  std::string flag;
  // Then this says why, and what to do.
  std::string why_not;
};

// The one that came with mapsan if that fits, and otherwise one from the user's cache, which it builds if need be.
// Several processes may ask at once.
CompilerPlugin plugin_for(const Compiler& compiler);

}  // namespace mapsan
