#pragma once

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Instructions.h>

#include <vector>

namespace mapsan::rebuilt {

struct Access {
  llvm::Instruction* instruction;
  llvm::Value* address;
  llvm::Type* type;
  llvm::Align alignment;
  unsigned how;
};

// Finds the loads and stores of a function, and what becomes of the loaded values.
class Accesses {
 public:
  explicit Accesses(llvm::Function& function);

  // False for what is constant, or cannot be reached from anywhere else.
  [[nodiscard]] bool is_checked(const llvm::Value* address) const;
  // False for what no other thread can reach.
  [[nodiscard]] bool may_be_shared(const llvm::Value* address) const;
  [[nodiscard]] std::uint64_t size_of(llvm::Type* type) const;

  std::vector<Access> single;
  std::vector<llvm::CallBase*> calls;

 private:
  void find_private_variables();
  [[nodiscard]] unsigned operation_of(const llvm::LoadInst& load) const;
  void add(llvm::Instruction& at);

  llvm::Function& function_;
  llvm::SmallPtrSet<const llvm::Value*, 16> private_;
  // Also those that are checked, since they may be given a copy.
  llvm::SmallPtrSet<const llvm::Value*, 16> unshared_;
};

}  // namespace mapsan::rebuilt
