#pragma once

#include <llvm/IR/Module.h>

namespace mapsan::rebuilt {

// Adds the steps of parallelism.h to a device's code, while that is still as the front end has made it.
void add_steps(llvm::Module& module);

}  // namespace mapsan::rebuilt
