// The plugin for clang and Flang. It tests each load and store that is left after the scalar optimisations.
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <vector>

#include "compiler/interface.h"

namespace mapsan::rebuilt {
namespace {

using namespace llvm;

struct Access {
  Instruction* instruction;
  Value* address;
  Type* type;
  Align alignment;
  unsigned how;
};

bool is_arithmetic(const User* user) {
  if (isa<CastInst>(user)) return any_of(user->users(), is_arithmetic);
  // The optimiser may compute both arms of a condition, and then select one.
  return isa<CmpInst, GetElementPtrInst>(user) ||
         (isa<BinaryOperator, UnaryOperator, IntrinsicInst>(user) &&
          none_of(user->users(), IsaPred<SelectInst>));
}

// A store to a bit-field loads its neighbours, only to store them again.
bool keeps_other_bits(const Value& value, const Value* address) {
  return value.hasOneUse() && all_of(value.users(), [&](const User* user) {
           if (const auto* store = dyn_cast<StoreInst>(user))
             return store->getPointerOperand() == address;
           const auto* logic = dyn_cast<BinaryOperator>(user);
           return logic && logic->isBitwiseLogicOp() && logic->getOpcode() != Instruction::Xor &&
                  (isa<Constant>(logic->getOperand(1)) || !isa<LoadInst>(value)) &&
                  keeps_other_bits(*logic, address);
         });
}

class Instrumenter {
 public:
  explicit Instrumenter(Function& function)
      : function_(function),
        module_(*function.getParent()),
        builder_(function.getContext()),
        pointer_(builder_.getPtrTy()),
        word_(builder_.getInt64Ty()) {}

  void run() {
    find_private_variables();
    std::vector<CallBase*> calls;
    for (Instruction& each : instructions(function_)) {
      if (each.hasMetadata(LLVMContext::MD_nosanitize)) continue;
      auto* call = dyn_cast<CallBase>(&each);
      call ? calls.push_back(call) : note_access(each);
    }
    if (!accesses_.empty()) read_checker();
    for (const Access& access : accesses_) check(access);
    for (CallBase* call : calls) check_call(*call);
  }

 private:
  // Nothing else can reach a local variable whose address stays in the function. It needs tests only if
  // it may be given a copy of other memory.
  void find_private_variables() {
    for (const Instruction& each : instructions(function_)) {
      if (isa<AllocaInst>(each) && !PointerMayBeCaptured(&each, true)) private_.insert(&each);
    }
    for (bool changed = true; changed;) {
      changed = false;
      const auto note_copy = [&](const Value* to, const Value* from) {
        if (is_checked(from)) changed |= private_.erase(getUnderlyingObject(to));
      };
      for (const Instruction& each : instructions(function_)) {
        const auto* store = dyn_cast<StoreInst>(&each);
        if (const auto* load = store ? dyn_cast<LoadInst>(store->getValueOperand()) : nullptr)
          note_copy(store->getPointerOperand(), load->getPointerOperand());
        if (const auto* copy = dyn_cast<MemTransferInst>(&each))
          note_copy(copy->getRawDest(), copy->getRawSource());
      }
    }
  }

  bool is_checked(const Value* address) const {
    const Value* object = getUnderlyingObject(address);
    const auto* global = dyn_cast<GlobalVariable>(object);
    return address->getType() == pointer_ && !private_.contains(object) &&
           !(global && global->isConstant());
  }

  std::uint64_t size_of(Type* type) const {
    return module_.getDataLayout().getTypeStoreSize(type).getKnownMinValue();
  }

  unsigned operation_of(const LoadInst& load) const {
    const auto stores_it = [&](const User* user) {
      const auto* store = dyn_cast<StoreInst>(user);
      return store && store->getPointerOperand() != &load;
    };
    if (size_of(load.getType()) <= kLongestTested && all_of(load.users(), stores_it)) return kCopy;
    const auto is_sure = [&](const User* user) {
      return cast<Instruction>(user)->getParent() == load.getParent() && is_arithmetic(user);
    };
    return any_of(load.users(), is_sure) ? kCompute : kRead;
  }

  void note_access(Instruction& at) {
    const unsigned atomic = at.isAtomic() ? kAtomic : 0;
    const auto note = [&](auto* access, Type* type, unsigned operation) {
      if (is_checked(access->getPointerOperand()))
        accesses_.push_back(
            {&at, access->getPointerOperand(), type, access->getAlign(), operation | atomic});
    };
    if (auto* load = dyn_cast<LoadInst>(&at)) {
      const unsigned operation = operation_of(*load);
      if (operation == kCopy || !keeps_other_bits(*load, load->getPointerOperand()))
        note(load, load->getType(), operation);
    } else if (auto* store = dyn_cast<StoreInst>(&at)) {
      note(store, store->getValueOperand()->getType(), kStore);
    } else if (auto* update = dyn_cast<AtomicRMWInst>(&at)) {
      if (update->getOperation() != AtomicRMWInst::Xchg || !update->use_empty())
        note(update, update->getType(), kCompute);
      note(update, update->getType(), kStore);
    } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&at)) {
      note(exchange, exchange->getNewValOperand()->getType(), kCompute);
      note(exchange, exchange->getNewValOperand()->getType(), kStore);
    }
  }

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
    expected_ = module_.getModuleFlag("openmp-device")
                    ? field(word_, offsetof(Checker, expected_by_kernel))
                    : builder_.getInt64(0);
  }

  Value* own_load(Type* type, Value* address) {
    LoadInst* load = builder_.CreateAlignedLoad(type, address, Align(1));
    load->setNoSanitizeMetadata();
    return load;
  }

  CallInst* call(const Twine& name, Type* result, ArrayRef<Value*> arguments) {
    const auto types = to_vector(map_range(arguments, [](Value* each) { return each->getType(); }));
    FunctionCallee callee =
        module_.getOrInsertFunction(name.str(), FunctionType::get(result, types, false));
    auto* declaration = cast<Function>(callee.getCallee());
    declaration->setVisibility(GlobalValue::HiddenVisibility);
    declaration->setDoesNotThrow();
    CallInst* made = builder_.CreateCall(callee, arguments);
    // Two calls that became one would have no line.
    made->setCannotMerge();
    return made;
  }

  Value* call_access(Value* address, Value* size, unsigned how) {
    return call(kAccessSymbol, builder_.getInt32Ty(), {address, size, builder_.getInt32(how)});
  }

  // Goes on in a new block, which runs before `before` if the condition holds.
  void rarely(Value* condition, Instruction* before) {
    const DebugLoc place = builder_.getCurrentDebugLocation();
    builder_.SetInsertPoint(SplitBlockAndInsertIfThen(
        condition, before, false, MDBuilder(module_.getContext()).createUnlikelyBranchWeights()));
    builder_.SetCurrentDebugLocation(place);
  }

  Value* may_matter(Value* address, std::uint64_t size, bool is_store) {
    Type* type = builder_.getIntNTy(8 * std::max<unsigned>(size >> kWordShift, 1));
    Value* index = builder_.CreateAnd(
        builder_.CreateLShr(builder_.CreatePtrToInt(address, word_), kWordShift), mask_);
    Value* states =
        builder_.CreateZExt(own_load(type, builder_.CreatePtrAdd(states_, index)), word_);
    return builder_.CreateIsNotNull(builder_.CreateAnd(
        builder_.CreateXor(states, expected_),
        in_each_byte(tested_bits(is_store)) & cast<IntegerType>(type)->getBitMask()));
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
    const std::uint64_t size = size_of(access.type);
    builder_.SetInsertPoint(at);
    builder_.SetCurrentDebugLocation(place_of(*at));
    BasicBlock* before = at->getParent();
    const bool is_tested = isPowerOf2_64(size) && size <= kLongestTested &&
                           access.alignment >= std::min<std::uint64_t>(size, 1 << kWordShift);
    if (is_tested)
      rarely(may_matter(access.address, size, (access.how & kOperationBits) == kStore), at);
    Value* token = call_access(access.address, builder_.getInt64(size), access.how);
    if ((access.how & kOperationBits) != kCopy) return;
    if (is_tested) {
      PHINode* merged = PHINode::Create(token->getType(), 2, "", at->getIterator());
      merged->addIncoming(builder_.getInt32(0), before);
      merged->addIncoming(token, builder_.GetInsertBlock());
      token = merged;
    }
    for (User* user : at->users()) {
      auto* store = cast<StoreInst>(user);
      builder_.SetInsertPoint(store->getNextNode());
      rarely(builder_.CreateIsNotNull(token), store->getNextNode());
      call(kCarrySymbol, builder_.getVoidTy(),
           {store->getPointerOperand(), builder_.getInt64(size), token});
    }
  }

  void replace_memory_intrinsic(MemIntrinsic& routine) {
    auto* copy = dyn_cast<MemTransferInst>(&routine);
    if (!is_checked(routine.getRawDest()) && !(copy && is_checked(copy->getRawSource()))) return;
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
                                        builder_.getInt64(size_of(element)), builder_.getInt64(0)),
                  is_store ? kStore : kRead);
    }
  }

  void check_call(CallBase& made) {
    builder_.SetInsertPoint(&made);
    builder_.SetCurrentDebugLocation(place_of(made));
    if (auto* routine = dyn_cast<MemIntrinsic>(&made)) return replace_memory_intrinsic(*routine);
    const Intrinsic::ID id = made.getIntrinsicID();
    if (id == Intrinsic::masked_load || id == Intrinsic::masked_gather)
      return check_lanes(cast<IntrinsicInst>(made), false);
    if (id == Intrinsic::masked_store || id == Intrinsic::masked_scatter)
      return check_lanes(cast<IntrinsicInst>(made), true);
    for (unsigned index = 0; index < made.arg_size(); ++index) {
      if (made.isByValArgument(index) && is_checked(made.getArgOperand(index)))
        call_access(made.getArgOperand(index),
                    builder_.getInt64(size_of(made.getParamByValType(index))), kRead);
    }
    const StringRef name = made.getCalledOperand()->getName();
    if (is_wrapped(name)) made.addFnAttr(Attribute::NoBuiltin);
    if (starts_construct(name)) call(kFunctionSymbol, builder_.getVoidTy(), {});
  }

  Function& function_;
  llvm::Module& module_;
  IRBuilder<> builder_;
  PointerType* pointer_;
  IntegerType* word_;
  SmallPtrSet<const Value*, 16> private_;
  std::vector<Access> accesses_;
  Value* states_ = nullptr;
  Value* mask_ = nullptr;
  Value* expected_ = nullptr;
};

// A module may go through a pipeline twice, and the flags may be given twice.
bool is_first_time(llvm::Module& module, StringRef step) {
  if (module.getModuleFlag(step)) return false;
  module.addModuleFlag(llvm::Module::Max, step, 1);
  return true;
}

// The optimiser must add no load that the source lacks, and the attribute of ThreadSanitizer forbids that.
struct ForbidSpeculation : PassInfoMixin<ForbidSpeculation> {
  static PreservedAnalyses run(llvm::Module& module, ModuleAnalysisManager& /*analyses*/) {
    if (!is_first_time(module, "mapsan.prepared")) return PreservedAnalyses::all();
    for (Function& function : module) {
      if (function.hasFnAttribute(Attribute::SanitizeThread) ||
          function.hasFnAttribute(Attribute::SanitizeMemory)) {
        module.getContext().emitError(kOtherSanitizer);
        break;
      }
      if (!function.isDeclaration()) function.addFnAttr(Attribute::SanitizeThread);
    }
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

struct CheckAccesses : PassInfoMixin<CheckAccesses> {
  static PreservedAnalyses run(llvm::Module& module, ModuleAnalysisManager& /*analyses*/) {
    if (!is_first_time(module, "mapsan.checked")) return PreservedAnalyses::all();
    for (Function& function : module) {
      if (function.isDeclaration() || function.hasFnAttribute(Attribute::Naked)) continue;
      function.removeFnAttr(Attribute::Memory);
      function.addFnAttr("disable-tail-calls", "true");
      Instrumenter(function).run();
    }
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

void add_passes(PassBuilder& builder) {
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager& passes, auto...) { passes.addPass(ForbidSpeculation()); });
  builder.registerOptimizerEarlyEPCallback(
      [](ModulePassManager& passes, auto...) { passes.addPass(CheckAccesses()); });
  // This pass moves a function's conditional loads into its callers.
  if (PassInstrumentationCallbacks* callbacks = builder.getPassInstrumentationCallbacks()) {
    callbacks->registerShouldRunOptionalPassCallback(
        [](StringRef pass, const Any& /*code*/) { return pass != "ArgumentPromotionPass"; });
  }
}

}  // namespace
}  // namespace mapsan::rebuilt

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "mapsan", MAPSAN_VERSION, mapsan::rebuilt::add_passes};
}
