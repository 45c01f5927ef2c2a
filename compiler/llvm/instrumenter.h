#pragma once

#include <llvm/IR/Function.h>

namespace mapsan::rebuilt {

// Puts a test or a call before each of the function's accesses.
void instrument(llvm::Function& function);

}  // namespace mapsan::rebuilt
