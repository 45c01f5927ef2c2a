#pragma once

#include <llvm/IR/Module.h>

namespace mapsan::rebuilt {

// For the host's code, while that is still as the front end has made it. Tells mapsan of the scalars that a kernel gets
// by value and only stores or accumulates into, and that are read afterwards.
void note_lost_scalars(llvm::Module& module);

}  // namespace mapsan::rebuilt
