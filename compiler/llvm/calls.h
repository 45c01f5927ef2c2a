#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace mapsan::rebuilt {

// Calls a function of the support library.
inline llvm::CallInst* call_support(llvm::IRBuilder<>& builder, const llvm::Twine& name,
                                    llvm::Type* result, llvm::ArrayRef<llvm::Value*> arguments) {
  const auto types = llvm::to_vector(
      llvm::map_range(arguments, [](llvm::Value* each) { return each->getType(); }));
  llvm::FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      name.str(), llvm::FunctionType::get(result, types, false));
  auto* declaration = llvm::cast<llvm::Function>(callee.getCallee());
  declaration->setVisibility(llvm::GlobalValue::HiddenVisibility);
  declaration->setDoesNotThrow();
  llvm::CallInst* made = builder.CreateCall(callee, arguments);
  // Two calls that became one would have no line.
  made->setCannotMerge();
  return made;
}

inline bool is_for_device(const llvm::Module& module) {
  return module.getModuleFlag("openmp-device") != nullptr;
}

}  // namespace mapsan::rebuilt
