#include "compiler/llvm/lost_scalars.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <optional>
#include <set>

#include "compiler/directive_notes.h"
#include "compiler/interface.h"
#include "compiler/llvm/calls.h"
#include "compiler/llvm/notes.h"

namespace mapsan::rebuilt {
namespace {

using namespace llvm;

int line_of(const Instruction& at) {
  return at.getDebugLoc() ? static_cast<int>(at.getDebugLoc().getLine()) : 0;
}

bool calls(const Instruction& at, StringRef prefix) {
  const auto* call = dyn_cast<CallBase>(&at);
  return call && call->getCalledOperand()->getName().starts_with(prefix);
}

std::pair<Value*, std::int64_t> base_and_offset(Value* address, const DataLayout& layout) {
  APInt offset(64, 0);
  Value* base = address->stripAndAccumulateConstantOffsets(layout, offset, true);
  return {base, offset.getSExtValue()};
}

// Null if the function is not in this file. The runtime passes two arguments of its own, and takes three.
Argument* parameter_for(const Use& argument) {
  auto& call = *cast<CallBase>(argument.getUser());
  const bool is_fork = calls(call, "__kmpc_fork_");
  auto* callee = dyn_cast<Function>(is_fork ? call.getArgOperand(2) : call.getCalledOperand());
  const unsigned index = argument.getOperandNo() - (is_fork ? 1 : 0);
  return callee && !callee->isDeclaration() && index < callee->arg_size() ? callee->getArg(index)
                                                                          : nullptr;
}

// What the host's version of a kernel does with one scalar.
class KernelsUse {
 public:
  explicit KernelsUse(Argument& parameter) : layout_(parameter.getParent()->getDataLayout()) {
    parameter.getType()->isPointerTy() ? follow_address(&parameter, {})
                                       : follow_value(&parameter, true);
  }

  // Empty if it uses the value, or never changes it.
  [[nodiscard]] std::optional<LostScalarNote> note() const {
    const auto stores_to_it = [&](const StoreInst* store) {
      return places_.contains(store->getPointerOperand());
    };
    const auto* write =
        find_if(writes_, [&](Instruction* each) { return !copies_.contains(each); });
    if (is_used_ || write == writes_.end() || !all_of(results_, stores_to_it)) return {};
    const Instruction* load = nullptr;
    auto* store = dyn_cast<StoreInst>(*write);
    const bool reduces =
        any_of(instructions((*write)->getFunction()),
               [](const Instruction& each) { return calls(each, "__kmpc_reduce"); }) &&
        any_of(writes_, IsaPred<AtomicRMWInst, AtomicCmpXchgInst>);
    // A loop's index is stored at the end of a simd or a loop construct, for nobody.
    if (!reduces && has_private_copy(**write)) return {};
    return LostScalarNote{reduces ? LostScalarNote::kReduced : LostScalarNote::kStored,
                          line_of(**write), store ? update_by(*store, load) : ""};
  }

 private:
  // The offsets at which the pointers lie that lead to the scalar, the nearest one last.
  using Path = std::vector<std::int64_t>;

  [[nodiscard]] bool has_private_copy(Instruction& write) const {
    Value* address = getLoadStorePointerOperand(&write);
    const std::string name = address ? variable_at(address) : "";
    return !name.empty() && any_of(instructions(write.getFunction()), [&](Instruction& each) {
      return isa<AllocaInst>(each) && !is_followed(&each) && variable_at(&each) == name;
    });
  }

  [[nodiscard]] bool is_followed(const Value* address) const {
    return any_of(seen_, [&](const auto& each) { return each.first == address; });
  }

  void follow_address(Value* address, const Path& path) {
    constexpr std::size_t kDeepest = 8;
    if (path.size() > kDeepest || !seen_.emplace(address, path).second) return;
    if (path.empty()) places_.insert(address);
    for (const Use& use : address->uses()) follow_use(use, path);
  }

  void follow_use(const Use& use, Path path) {
    auto* user = cast<Instruction>(use.getUser());
    auto* store = dyn_cast<StoreInst>(user);
    if (store && use == store->getValueOperand()) {
      const auto [holder, offset] = base_and_offset(store->getPointerOperand(), layout_);
      path.push_back(offset);
      isa<AllocaInst>(holder) ? follow_address(holder, path) : static_cast<void>(is_used_ = true);
    } else if (isa<CallBase>(user)) {
      if (Argument* parameter = parameter_for(use)) return follow_address(parameter, path);
      is_used_ |= !user->isLifetimeStartOrEnd();
    } else if (!path.empty()) {
      path.back() -= isa<GetElementPtrInst>(user) ? base_and_offset(user, layout_).second -
                                                        base_and_offset(use, layout_).second
                                                  : 0;
      if (isa<GetElementPtrInst>(user)) return follow_address(user, path);
      if (isa<LoadInst>(user) && path.back() == 0)
        follow_address(user, {path.begin(), path.end() - 1});
    } else if (isa<LoadInst>(user)) {
      // An atomic load begins a loop around a compare-and-swap.
      if (!user->isAtomic() || !all_of(user->users(), IsaPred<PHINode>)) follow_value(user, true);
    } else {
      writes_.push_back(user);
      is_used_ |= !isa<StoreInst, AtomicCmpXchgInst>(user) &&
                  !(isa<AtomicRMWInst>(user) && user->use_empty());
    }
  }

  // `is_copy` unless something has been computed from it.
  void follow_value(Value* value, bool is_copy) {
    if (!values_.insert(value).second) return;
    for (const Use& use : value->uses()) {
      auto* user = cast<Instruction>(use.getUser());
      auto* store = dyn_cast<StoreInst>(user);
      if (store && is_copy && isa<AllocaInst>(store->getPointerOperand()) &&
          (isa<Argument>(value) || variable_at(store->getPointerOperand()).empty())) {
        copies_.insert(store);
        follow_address(store->getPointerOperand(), {});
      } else if (store) {
        results_.push_back(store);
      } else if (auto* branch = dyn_cast<BranchInst>(user)) {
        is_used_ |= !only_guards_stores(*branch);
      } else if (Argument* parameter = isa<CallBase>(user) && is_copy && is_outlined(*user)
                                           ? parameter_for(use)
                                           : nullptr) {
        follow_value(parameter, true);
      } else if (user->mayHaveSideEffects() || user->isTerminator() || isa<LoadInst>(user)) {
        is_used_ = true;
      } else {
        follow_value(user, is_copy && isa<CastInst, CmpInst>(user));
      }
    }
  }

  static bool is_outlined(const Instruction& call) {
    return calls(call, "__kmpc_fork_") || calls(call, "__omp_offloading_");
  }

  // Its arms meet again at once. They must store only to the scalar, as in a search for the maximum.
  bool only_guards_stores(BranchInst& branch) {
    BasicBlock* end = branch.getSuccessor(0)->getSingleSuccessor();
    if (branch.getSuccessor(1)->getSingleSuccessor() == branch.getSuccessor(0))
      end = branch.getSuccessor(0);
    return end && end != branch.getParent() && all_of(branch.successors(), [&](BasicBlock* arm) {
             return arm == end ||
                    (arm->getSingleSuccessor() == end && all_of(*arm, [&](Instruction& each) {
                       if (auto* store = dyn_cast<StoreInst>(&each)) results_.push_back(store);
                       return isa<StoreInst>(each) || !each.mayHaveSideEffects();
                     }));
           });
  }

  const DataLayout& layout_;
  std::set<std::pair<Value*, Path>> seen_;
  // The addresses of the scalar and of its copies, and what is loaded or computed from them.
  SmallPtrSet<const Value*, 8> places_;
  SmallPtrSet<const Value*, 16> values_;
  SmallVector<Instruction*> writes_;
  SmallPtrSet<const Instruction*, 8> copies_;
  // Stores that depend on its value.
  SmallVector<const StoreInst*> results_;
  bool is_used_ = false;
};

// Clang copies a reference to a temporary before it passes the value.
Value* address_of(LoadInst& passed) {
  auto* reference = dyn_cast<LoadInst>(passed.getPointerOperand());
  if (!reference || !variable_at(reference).empty()) return passed.getPointerOperand();
  for (User* user : reference->getPointerOperand()->users()) {
    if (auto* copy = dyn_cast<StoreInst>(user)) return copy->getValueOperand();
  }
  return reference;
}

// The line on which the value that `passed` has loaded for the kernel is read after it, or 0 if the caller may read it.
std::optional<int> next_read(const CallBase& launch, LoadInst& passed) {
  const Value* variable = address_of(passed);
  const auto is_it = [&](const Value* address) { return is_same(address, variable); };
  std::optional<int> by_caller;
  SmallSetVector<const BasicBlock*, 16> blocks(succ_begin(launch.getParent()),
                                               succ_end(launch.getParent()));
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const auto use = find_if(*blocks[index], [&](const Instruction& each) {
      if (isa<LoadInst, StoreInst>(each)) return is_it(getLoadStorePointerOperand(&each));
      return isa<CallBase>(each) && !calls(each, "__omp_offloading_") &&
             any_of(each.operands(), is_it);
    });
    if (use == blocks[index]->end()) {
      if (isa<ReturnInst>(blocks[index]->getTerminator()) && !isa<AllocaInst>(variable))
        by_caller = 0;
      blocks.insert(succ_begin(blocks[index]), succ_end(blocks[index]));
    } else if (!isa<StoreInst>(*use) && !use->isLifetimeStartOrEnd() &&
               line_of(*use) != line_of(passed)) {
      return line_of(*use);
    }
  }
  return by_caller;
}

// The value that was last stored at this offset before the instruction.
Value* stored_before(Instruction& at, const Value* base, std::int64_t offset) {
  for (BasicBlock* block = at.getParent(); block; block = block->getSinglePredecessor()) {
    for (Instruction& each : reverse(*block)) {
      auto* store = dyn_cast<StoreInst>(&each);
      if (store && (block != at.getParent() || store->comesBefore(&at)) &&
          base_and_offset(store->getPointerOperand(), at.getDataLayout()) ==
              std::pair(const_cast<Value*>(base), offset))
        return store->getValueOperand();
    }
  }
  return nullptr;
}

// A scalar is loaded, stored in a place of a pointer's size, and loaded from there.
LoadInst* load_of_scalar(Value* passed) {
  auto* whole = dyn_cast_or_null<LoadInst>(passed);
  Value* value = whole ? stored_before(*whole, whole->getPointerOperand(), 0) : nullptr;
  while (isa_and_nonnull<CastInst, CmpInst>(value)) value = cast<Instruction>(value)->getOperand(0);
  return dyn_cast_or_null<LoadInst>(value);
}

// The host's version is called where the launch fails.
CallBase* host_version_of(CallBase& launch) {
  for (BasicBlock* next : successors(launch.getParent())) {
    const auto call =
        find_if(*next, [](const Instruction& each) { return calls(each, "__omp_offloading_"); });
    if (call != next->end()) return cast<CallBase>(&*call);
  }
  return nullptr;
}

std::string notes_for(CallBase& launch) {
  // In the runtime's KernelArgsTy, and among its types of maps.
  constexpr std::int64_t kPointers = 16;
  constexpr std::int64_t kTypes = 32;
  constexpr std::uint64_t kImplicitLiteral = 0x300;
  Value* arguments = launch.getArgOperand(5);
  Value* pointers = stored_before(launch, arguments, kPointers);
  const auto* types = dyn_cast_or_null<GlobalVariable>(stored_before(launch, arguments, kTypes));
  const auto* flags = types && types->hasInitializer()
                          ? dyn_cast<ConstantDataArray>(types->getInitializer())
                          : nullptr;
  CallBase* on_host = host_version_of(launch);
  std::string notes;
  for (unsigned item = 0; pointers && flags && on_host && item < flags->getNumElements(); ++item) {
    if ((flags->getElementAsInteger(item) & kImplicitLiteral) != kImplicitLiteral) continue;
    Value* passed =
        stored_before(launch, pointers->stripPointerCasts(), item * std::int64_t{sizeof(void*)});
    LoadInst* scalar = load_of_scalar(passed);
    if (!scalar || scalar->getType()->isPointerTy()) continue;
    // Clang's host version takes the value, and Flang's the address.
    const Use* argument = find_if(on_host->args(), [&](const Use& each) {
      return each == passed || each == scalar->getPointerOperand();
    });
    Argument* parameter = argument == on_host->arg_end() ? nullptr : parameter_for(*argument);
    const std::optional<LostScalarNote> note =
        parameter ? KernelsUse(*parameter).note() : std::nullopt;
    const std::optional<int> read = note ? next_read(launch, *scalar) : std::nullopt;
    const std::string name = variable_at(address_of(*scalar));
    if (note && read && !name.empty()) notes += note->text(name, *read);
  }
  return notes;
}

}  // namespace

void note_lost_scalars(llvm::Module& module) {
  Function* launches = module.getFunction("__tgt_target_kernel");
  if (!launches) return;
  for (User* user : launches->users()) {
    auto* launch = dyn_cast<CallBase>(user);
    const std::string notes = launch ? notes_for(*launch) : "";
    if (notes.empty()) continue;
    IRBuilder<> builder(launch);
    call_support(builder, kDirectiveSymbol, builder.getVoidTy(),
                 {builder.CreateGlobalString(notes), ConstantPointerNull::get(builder.getPtrTy())});
  }
}

}  // namespace mapsan::rebuilt
