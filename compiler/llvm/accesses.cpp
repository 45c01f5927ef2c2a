#include "compiler/llvm/accesses.h"

#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/interface.h"

namespace mapsan::rebuilt {
namespace {

using namespace llvm;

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

// The runtime only fills in the bounds of a loop, which the loop then reads at each iteration.
bool keeps_it_unshared(const Use& use) {
  if (const auto* call = dyn_cast<CallBase>(use.getUser())) {
    const StringRef name = call->getCalledOperand()->getName();
    return call->isLifetimeStartOrEnd() || name.starts_with("__kmpc_for_static_init") ||
           name.starts_with("__kmpc_dispatch_next");
  }
  return isa<LoadInst>(use.getUser()) ||
         (isa<StoreInst>(use.getUser()) &&
          use.getOperandNo() == StoreInst::getPointerOperandIndex());
}

}  // namespace

Accesses::Accesses(Function& function) : function_(function) {
  find_private_variables();
  for (Instruction& each : instructions(function)) {
    if (each.hasMetadata(LLVMContext::MD_nosanitize)) continue;
    auto* call = dyn_cast<CallBase>(&each);
    call ? calls.push_back(call) : add(each);
  }
}

// Nothing else can reach a local variable whose address stays in the function. It needs tests only if
// it may be given a copy of other memory.
void Accesses::find_private_variables() {
  for (const Instruction& each : instructions(function_)) {
    if (isa<AllocaInst>(each) && !PointerMayBeCaptured(&each, true)) private_.insert(&each);
  }
  unshared_ = private_;
  for (const Instruction& each : instructions(function_)) {
    if (isa<AllocaInst>(each) && all_of(each.uses(), keeps_it_unshared)) unshared_.insert(&each);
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

bool Accesses::is_checked(const Value* address) const {
  const Value* object = getUnderlyingObject(address);
  const auto* global = dyn_cast<GlobalVariable>(object);
  return address->getType()->getPointerAddressSpace() == 0 && !private_.contains(object) &&
         !(global && global->isConstant());
}

bool Accesses::may_be_shared(const Value* address) const {
  const Value* object = getUnderlyingObject(address);
  const auto* global = dyn_cast<GlobalValue>(object);
  return !unshared_.contains(object) && !(global && global->isThreadLocal());
}

std::uint64_t Accesses::size_of(Type* type) const {
  return function_.getDataLayout().getTypeStoreSize(type).getKnownMinValue();
}

unsigned Accesses::operation_of(const LoadInst& load) const {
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

void Accesses::add(Instruction& at) {
  const unsigned atomic = at.isAtomic() ? kAtomic : 0;
  const auto note = [&](auto* access, Type* type, unsigned operation) {
    if (is_checked(access->getPointerOperand()))
      single.push_back(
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

}  // namespace mapsan::rebuilt
