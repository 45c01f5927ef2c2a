#pragma once

#include <llvm/ADT/DenseMap.h>

#include <string>

#include "compiler/llvm/accesses.h"

namespace mapsan::rebuilt {

// The note of each access. See parallelism.h.
llvm::DenseMap<const llvm::Instruction*, std::string> notes_of(const Accesses& accesses);
// The operator of the update that the store ends, or nothing. `load` is set to what has read the old value.
std::string_view update_by(llvm::StoreInst& store, const llvm::Instruction*& load);
std::string_view update_by(const llvm::AtomicRMWInst& update);
// Whether the two are computed in the same way. Without optimisation an address is computed anew for each access.
bool is_same(const llvm::Value* one, const llvm::Value* other, int depth = 0);
// The variable that an address is computed from, if the debug information has it.
std::string variable_at(llvm::Value* address);

}  // namespace mapsan::rebuilt
