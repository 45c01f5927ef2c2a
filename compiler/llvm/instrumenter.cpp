#include "compiler/llvm/instrumenter.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/fortran_routines.h"
#include "compiler/llvm/accesses.h"
#include "compiler/llvm/branching_code.h"
#include "compiler/llvm/calls.h"
#include "compiler/llvm/notes.h"

namespace mapsan::rebuilt {
namespace {

using namespace llvm;

bool begins_iteration(const CallBase* call) {
  return call->getCalledOperand()->getName() == kIterationSymbol;
}

class Instrumenter {
 public:
  explicit Instrumenter(Function& function)
      : function_(function),
        module_(*function.getParent()),
        builder_(function.getContext()),
        pointer_(builder_.getPtrTy()),
        word_(builder_.getInt64Ty()),
        accesses_(function) {}

  void run() {
    const auto notes =
        is_for_device(module_) ? notes_of(accesses_) : decltype(notes_of(accesses_))();
    if (!accesses_.single.empty() || any_of(accesses_.calls, begins_iteration)) read_checker();
    for (const Access& access : accesses_.single) check(access);
    for (const Access& access : accesses_.single) {
      if (const auto note = notes.find(access.instruction); note != notes.end())
        check_shared(access, note->second);
    }
    for (CallBase* call : accesses_.calls) check_call(*call);
  }

 private:
  void read_checker() {
    BasicBlock& entry = function_.getEntryBlock();
    // A variable whose alloca came after a test would no longer be in the first block.
    for (Instruction& each : make_early_inc_range(entry)) {
      auto* variable = dyn_cast<AllocaInst>(&each);
      if (variable && variable->isStaticAlloca() && variable != &entry.front())
        variable->moveBefore(entry.begin());
    }
    builder_.SetInsertPoint(&entry, entry.getFirstNonPHIOrDbgOrAlloca());
    builder_.SetCurrentDebugLocation({});
    auto* symbol = module_.getOrInsertGlobal(MAPSAN_MODULE_SYMBOL, pointer_);
    symbol->setVisibility(GlobalValue::HiddenVisibility);
    Value* checker = own_load(pointer_, symbol);
    const auto field = [&](Type* type, std::size_t offset) {
      return own_load(type, builder_.CreatePtrAdd(checker, builder_.getInt64(offset)));
    };
    states_ = field(pointer_, offsetof(Checker, states));
    mask_ = field(word_, offsetof(Checker, mask));
    expected_ = is_for_device(module_)
                    ? static_cast<Value*>(field(word_, offsetof(Checker, expected_by_kernel)))
                    : builder_.getInt64(0);
    if (!is_for_device(module_)) return;
    Value* thread = builder_.CreatePtrToInt(
        builder_.CreateIntrinsic(Intrinsic::thread_pointer, {pointer_}, {}), word_);
    quick_tests_ =
        builder_.CreateAdd(builder_.CreateAnd(thread, field(word_, offsetof(Checker, thread_mask))),
                           field(word_, offsetof(Checker, quick_tests)));
  }

  LoadInst* own_load(Type* type, Value* address) {
    LoadInst* load = builder_.CreateAlignedLoad(type, address, Align(1));
    load->setNoSanitizeMetadata();
    return load;
  }

  CallInst* call(const Twine& name, Type* result, ArrayRef<Value*> arguments) {
    return call_support(builder_, name, result, arguments);
  }

  CallInst* call_access(Value* address, Value* size, unsigned how, bool is_tested = false) {
    return call(is_tested ? kTestedSymbol : kAccessSymbol, builder_.getInt32Ty(),
                {address, size, builder_.getInt32(how)});
  }

  // The line stays that of the access.
  void go_to(Instruction* before) {
    const DebugLoc place = builder_.getCurrentDebugLocation();
    builder_.SetInsertPoint(before);
    builder_.SetCurrentDebugLocation(place);
  }

  // Goes on in a new block, which runs before `before` if the condition holds.
  void rarely(Value* condition, Instruction* before) {
    go_to(SplitBlockAndInsertIfThen(condition, before, false,
                                    MDBuilder(module_.getContext()).createUnlikelyBranchWeights()));
  }

  // The token that the block of `token` has made, or 0 if that has not run.
  Instruction* after(Instruction* token) {
    BasicBlock* next = token->getParent()->getSingleSuccessor();
    PHINode* merged = PHINode::Create(token->getType(), 2, "", next->begin());
    for (BasicBlock* entry : predecessors(next))
      merged->addIncoming(entry == token->getParent() ? cast<Value>(token) : builder_.getInt32(0),
                          entry);
    return merged;
  }

  // Tests the states of the access's words, and returns the token.
  Instruction* test(const Access& access, std::uint64_t size) {
    IntegerType* type = builder_.getIntNTy(8 * std::max<unsigned>(size >> kWordShift, 1));
    Value* index = builder_.CreateAnd(
        builder_.CreateLShr(builder_.CreatePtrToInt(access.address, word_), kWordShift), mask_);
    Value* place = builder_.CreatePtrAdd(states_, index);
    const std::uint64_t tested =
        in_each_byte(tested_bits(is_storing(access.how))) & type->getBitMask();
    const auto differences = [&](Value* states) {
      return builder_.CreateAnd(builder_.CreateXor(builder_.CreateZExt(states, word_), expected_),
                                tested);
    };
    rarely(builder_.CreateIsNotNull(differences(own_load(type, place))), access.instruction);
    const auto call_mapsan = [&] {
      return call_access(access.address, builder_.getInt64(size), access.how, true);
    };
    if (isa<Constant>(expected_) || size < (1U << kWordShift) || (access.how & kAtomic) != 0)
      return after(call_mapsan());
    // The states are loaded again, so that the usual path need not keep them in a register.
    LoadInst* states = own_load(type, place);
    states->setVolatile(true);
    Value* differing = differences(states);
    Instruction* calls = nullptr;
    Instruction* notes = nullptr;
    SplitBlockAndInsertIfThenElse(
        builder_.CreateIsNotNull(builder_.CreateAnd(differing, ~in_each_byte(kNotedBits))),
        builder_.GetInsertPoint(), &calls, &notes);
    go_to(notes);
    builder_
        .CreateAlignedStore(builder_.CreateXor(states, builder_.CreateTrunc(differing, type)),
                            place, Align(1))
        ->setNoSanitizeMetadata();
    go_to(calls);
    return after(after(call_mapsan()));
  }

  // A load that the optimiser has moved out of a loop has lost its line, but what uses it has not.
  static DebugLoc place_of(const Instruction& at) {
    const auto has_line = [](const Instruction& each) {
      return each.getDebugLoc() && each.getDebugLoc().getLine() != 0;
    };
    SmallVector<const Instruction*, 16> related = {&at};
    for (std::size_t index = 0; index < std::min<std::size_t>(related.size(), 16); ++index) {
      if (has_line(*related[index])) return related[index]->getDebugLoc();
      for (const User* user : related[index]->users()) related.push_back(cast<Instruction>(user));
    }
    const auto* store = dyn_cast<StoreInst>(&at);
    const auto* value = store ? dyn_cast<Instruction>(store->getValueOperand()) : nullptr;
    if (value && has_line(*value)) return value->getDebugLoc();
    DISubprogram* function = at.getFunction()->getSubprogram();
    return function ? DILocation::get(at.getContext(), function->getLine(), 0, function) : nullptr;
  }

  void check(const Access& access) {
    Instruction* at = access.instruction;
    const std::uint64_t size = accesses_.size_of(access.type);
    builder_.SetInsertPoint(at);
    builder_.SetCurrentDebugLocation(place_of(*at));
    Value* token = is_tested_in_place(size, access.alignment.value())
                       ? test(access, size)
                       : call_access(access.address, builder_.getInt64(size), access.how);
    if ((access.how & kOperationBits) != kCopy) return;
    for (User* user : at->users()) {
      auto* store = cast<StoreInst>(user);
      go_to(store->getNextNode());
      rarely(builder_.CreateIsNotNull(token), store->getNextNode());
      call(kCarrySymbol, builder_.getVoidTy(),
           {store->getPointerOperand(), builder_.getInt64(size), token});
    }
  }

  // It comes last before the access, since it may make a store itself.
  void check_shared(const Access& access, const std::string& text) {
    builder_.SetInsertPoint(access.instruction);
    builder_.SetCurrentDebugLocation(place_of(*access.instruction));
    Value*& note = notes_[text];
    if (!note) note = builder_.CreateGlobalString(text);
    const std::uint64_t size = accesses_.size_of(access.type);
    const bool is_atomic = (access.how & kAtomic) != 0;
    auto* store = is_atomic ? nullptr : dyn_cast<StoreInst>(access.instruction);
    Type* none = builder_.getVoidTy();
    const bool is_one_word = access.type->isFloatTy() || access.type->isIntegerTy(32) ||
                             access.type->isDoubleTy() || access.type->isPointerTy();
    if (is_atomic || !is_one_word || access.alignment.value() < 4) {
      Value* bytes = ConstantPointerNull::get(pointer_);
      // Other types have padding.
      if (store && (access.type->isIntegerTy() || access.type->isFPOrFPVectorTy() ||
                    access.type->isVectorTy())) {
        IRBuilder<> entry(&function_.getEntryBlock().front());
        builder_.CreateStore(store->getValueOperand(), bytes = entry.CreateAlloca(access.type));
      }
      call(kSharedBytesSymbol, none,
           {access.address, builder_.getInt64(size), builder_.getInt32(access.how), bytes, note});
      return;
    }
    Value* bits = store ? builder_.CreateBitOrPointerCast(store->getValueOperand(),
                                                          builder_.getIntNTy(8 * size))
                        : nullptr;
    auto* place = new GlobalVariable(module_, builder_.getInt32Ty(), false,
                                     GlobalValue::PrivateLinkage, builder_.getInt32(0));
    {
      BranchingCode code(builder_);
      QuickCode quick(code, quick_tests_);
      Value* address = builder_.CreatePtrToInt(access.address, word_);
      Value* own = builder_.CreatePtrToInt(place, word_);
      bits ? quick.store(address, size, builder_.CreateZExt(bits, word_), own)
           : quick.load(address, size, own);
    }
    bits ? call(size == 4 ? kSharedStoreSymbol : kSharedStore8Symbol, none,
                {access.address, bits, note, place})
         : call(kSharedLoadSymbol, none, {access.address, note, place});
  }

  void check_iteration(CallBase& made) {
    // Those that the loop does not have are always 0.
    SmallVector<Value*> indices(made.args());
    while (!indices.empty() && indices.back() == builder_.getInt64(0)) indices.pop_back();
    {
      BranchingCode code(builder_);
      QuickCode(code, quick_tests_).iteration(indices);
    }
    made.moveBefore(builder_.GetInsertPoint());
  }

  void replace_memory_intrinsic(MemIntrinsic& routine) {
    auto* copy = dyn_cast<MemTransferInst>(&routine);
    if (!accesses_.is_checked(routine.getRawDest()) &&
        !(copy && accesses_.is_checked(copy->getRawSource())))
      return;
    Value* size = builder_.CreateZExt(routine.getLength(), word_);
    Value* source = copy ? copy->getRawSource()
                         : builder_.CreateZExt(routine.getArgOperand(1), builder_.getInt32Ty());
    call(copy ? "__wrap_memmove" : "__wrap_memset", pointer_, {routine.getRawDest(), source, size});
    routine.eraseFromParent();
  }

  // Programs get these from the vector intrinsics of their processor.
  void check_lanes(IntrinsicInst& masked, bool is_store) {
    Value* addresses = masked.getArgOperand(is_store ? 1 : 0);
    Value* mask = masked.getArgOperand(masked.arg_size() - (is_store ? 1 : 2));
    auto* type =
        dyn_cast<FixedVectorType>((is_store ? masked.getArgOperand(0) : &masked)->getType());
    for (unsigned lane = 0; type && lane < type->getNumElements(); ++lane) {
      Type* element = type->getElementType();
      call_access(addresses->getType()->isVectorTy()
                      ? builder_.CreateExtractElement(addresses, lane)
                      : builder_.CreateConstGEP1_32(element, addresses, lane),
                  builder_.CreateSelect(builder_.CreateExtractElement(mask, lane),
                                        builder_.getInt64(accesses_.size_of(element)),
                                        builder_.getInt64(0)),
                  is_store ? kStore : kRead);
    }
  }

  void check_arrays(CallBase& made, const std::vector<ArrayUse>& uses) {
    std::vector<Value*> pointers;
    copy_if(drop_begin(made.args(), made.hasStructRetAttr() ? 1 : 0), std::back_inserter(pointers),
            [](Value* each) { return each->getType()->isPointerTy(); });
    for (const ArrayUse& use : uses) {
      auto* array = ArrayUse::argument<Value*>(use.array, pointers, nullptr);
      auto* second = ArrayUse::argument<Value*>(use.second, pointers, &made);
      if (!array || made.isTerminator()) continue;
      go_to(use.is_after_call() ? made.getNextNode() : &made);
      call(kFlangArraySymbol, builder_.getVoidTy(),
           {array, second ? second : ConstantPointerNull::get(pointer_), builder_.getInt32(use.how),
            builder_.getInt32(use.which)});
    }
  }

  void check_call(CallBase& made) {
    builder_.SetInsertPoint(&made);
    builder_.SetCurrentDebugLocation(place_of(made));
    if (begins_iteration(&made)) return check_iteration(made);
    if (auto* routine = dyn_cast<MemIntrinsic>(&made)) return replace_memory_intrinsic(*routine);
    const Intrinsic::ID id = made.getIntrinsicID();
    if (id == Intrinsic::masked_load || id == Intrinsic::masked_gather)
      return check_lanes(cast<IntrinsicInst>(made), false);
    if (id == Intrinsic::masked_store || id == Intrinsic::masked_scatter)
      return check_lanes(cast<IntrinsicInst>(made), true);
    for (unsigned index = 0; index < made.arg_size(); ++index) {
      if (made.isByValArgument(index) && accesses_.is_checked(made.getArgOperand(index)))
        call_access(made.getArgOperand(index),
                    builder_.getInt64(accesses_.size_of(made.getParamByValType(index))), kRead);
    }
    const StringRef name = made.getCalledOperand()->getName();
    if (name.starts_with("_FortranAAssign") && made.arg_size() == 4 && isa<CallInst>(made)) {
      SmallVector<Value*> arguments(made.args());
      arguments.push_back(made.getCalledOperand());
      call(kFlangAssignSymbol, builder_.getVoidTy(), arguments);
      made.eraseFromParent();
      return;
    }
    check_arrays(made, flang_arrays(name));
    if (is_wrapped(name)) made.addFnAttr(Attribute::NoBuiltin);
    if (starts_construct(name)) call(kFunctionSymbol, builder_.getVoidTy(), {});
  }

  Function& function_;
  llvm::Module& module_;
  IRBuilder<> builder_;
  PointerType* pointer_;
  IntegerType* word_;
  const Accesses accesses_;
  StringMap<Value*> notes_;
  Value* states_ = nullptr;
  Value* mask_ = nullptr;
  Value* expected_ = nullptr;
  Value* quick_tests_ = nullptr;
};

}  // namespace

void instrument(Function& function) { Instrumenter(function).run(); }

}  // namespace mapsan::rebuilt
