#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>

#include "compiler/quick_tests.h"

namespace mapsan::rebuilt {

// Makes the instructions of a QuickCode before the builder's place. At its end the builder is where the call belongs.
class BranchingCode {
 public:
  using Value = llvm::Value*;
  using Label = llvm::BasicBlock*;

  explicit BranchingCode(llvm::IRBuilder<>& builder) : builder_(builder) {
    Label first = builder.GetInsertBlock();
    done = first->splitBasicBlock(builder.GetInsertPoint());
    first->getTerminator()->eraseFromParent();
    call = label();
    begin(first);
  }
  ~BranchingCode() {
    begin(call);
    const llvm::DebugLoc place = builder_.getCurrentDebugLocation();
    builder_.SetInsertPoint(builder_.CreateBr(done));
    builder_.SetCurrentDebugLocation(place);
  }
  BranchingCode(const BranchingCode&) = delete;
  BranchingCode& operator=(const BranchingCode&) = delete;

  Value number(std::uint64_t value) { return builder_.getInt64(value); }

  Value compute(Operator operation, Value one, Value other) {
    using llvm::Instruction;
    constexpr std::array kCodes = {Instruction::Add, Instruction::Sub, Instruction::Or,
                                   Instruction::And, Instruction::Shl, Instruction::LShr};
    return operation == Operator::rotate_right
               ? builder_.CreateIntrinsic(llvm::Intrinsic::fshr, {one->getType()},
                                          {one, one, other})
               : builder_.CreateBinOp(kCodes.at(static_cast<std::size_t>(operation)), one, other);
  }

  Value load(Value address, std::size_t offset, std::size_t size) {
    llvm::LoadInst* made = builder_.CreateAlignedLoad(builder_.getIntNTy(8 * size),
                                                      pointer(address, offset), llvm::Align(4));
    made->setNoSanitizeMetadata();
    return builder_.CreateZExt(made, builder_.getInt64Ty());
  }

  void store(Value address, std::size_t offset, Value value, std::size_t size) {
    builder_
        .CreateAlignedStore(builder_.CreateTrunc(value, builder_.getIntNTy(8 * size)),
                            pointer(address, offset), llvm::Align(4), true)
        ->setNoSanitizeMetadata();
  }

  Label label() {
    return llvm::BasicBlock::Create(builder_.getContext(), "", done->getParent(), done);
  }
  void begin(Label block) { builder_.SetInsertPoint(block); }
  void go(Label to) { builder_.CreateBr(to); }

  void go_if(Test test, Value one, Value other, Label to, bool is_likely = false) {
    using llvm::CmpInst;
    llvm::MDBuilder weights(builder_.getContext());
    constexpr std::array kCodes = {CmpInst::ICMP_EQ, CmpInst::ICMP_NE, CmpInst::ICMP_ULT,
                                   CmpInst::ICMP_UGE};
    Label next = label();
    builder_.CreateCondBr(
        builder_.CreateICmp(kCodes.at(static_cast<std::size_t>(test)), one, other), to, next,
        to == call  ? weights.createUnlikelyBranchWeights()
        : is_likely ? weights.createLikelyBranchWeights()
                    : nullptr);
    begin(next);
  }

  Label call = nullptr;
  Label done = nullptr;

 private:
  Value pointer(Value address, std::size_t offset) {
    return builder_.CreatePtrAdd(builder_.CreateIntToPtr(address, builder_.getPtrTy()),
                                 number(offset));
  }

  llvm::IRBuilder<>& builder_;
};

}  // namespace mapsan::rebuilt
