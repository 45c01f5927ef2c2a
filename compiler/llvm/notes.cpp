#include "compiler/llvm/notes.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler/parallelism.h"

namespace mapsan::rebuilt {
namespace {

using namespace llvm;

// Empty if the instruction only passes its operands on.
std::string_view operation_of(const Instruction& each) {
  if (const auto* call = dyn_cast<CallBase>(&each)) {
    const StringRef name = call->getCalledOperand()->getName();
    if (name.contains("max") || name.contains("min")) return name.contains("max") ? "max" : "min";
    return call->getIntrinsicID() == Intrinsic::fmuladd ? "+" : kOtherUpdate;
  }
  switch (each.getOpcode()) {
    case Instruction::Add:
    case Instruction::FAdd:
    case Instruction::Sub:
    case Instruction::FSub:
      return "+";
    case Instruction::Mul:
    case Instruction::FMul:
      return "*";
    case Instruction::And:
      return "&";
    case Instruction::Or:
      return "|";
    case Instruction::Xor:
      return "^";
    default:
      return isa<CastInst, PHINode, SelectInst>(each) ? "" : kOtherUpdate;
  }
}

class UpdateSearch {
 public:
  UpdateSearch(StoreInst& store, const Instruction*& load) : store_(store), load_(load) {}

  std::string_view run() {
    Value* value = store_.getValueOperand();
    if (auto* choice = dyn_cast<SelectInst>(value)) {
      const std::string_view found =
          extreme(choice->getCondition(), !is_old(choice->getTrueValue()));
      if (!found.empty()) return found;
    }
    if (auto* choice = dyn_cast<PHINode>(value); choice && choice->getNumIncomingValues() == 2) {
      const std::string_view found =
          decided_by(*choice->getIncomingBlock(0), !is_old(choice->getIncomingValue(0)));
      if (!found.empty()) return found;
    }
    if (const std::string_view found = from(value, ""); !found.empty()) {
      // No reduction can replace an update whose old or new value is used.
      const bool is_direct = is_contained(load_->users(), value) && !isa<PHINode>(value);
      return found == "+" && is_direct && !(load_->hasOneUse() && value->hasOneUse()) ? kOtherUpdate
                                                                                      : found;
    }
    return decided_by(*store_.getParent(), true);
  }

 private:
  // For one arm of a condition, which gives the new value or else keeps the old.
  std::string_view decided_by(BasicBlock& arm, bool takes_new) {
    BasicBlock* before = arm.getSinglePredecessor();
    auto* branch = before ? dyn_cast<BranchInst>(before->getTerminator()) : nullptr;
    return branch && branch->isConditional()
               ? extreme(branch->getCondition(), (branch->getSuccessor(0) == &arm) == takes_new)
               : "";
  }

  bool is_old(const Value* value) {
    const auto* load = dyn_cast<LoadInst>(value);
    if (!load || !is_same(load->getPointerOperand(), store_.getPointerOperand())) return false;
    load_ = load;
    return true;
  }

  std::string_view from(const Value* value, std::string_view operation) {
    constexpr std::size_t kMostInstructions = 1024;
    const auto* made = dyn_cast<Instruction>(value);
    if (!made || isa<LoadInst>(made)) return !operation.empty() && is_old(value) ? operation : "";
    if (seen_.size() == kMostInstructions || !seen_.insert(made).second) return "";
    const std::string_view own = operation_of(*made);
    if (!own.empty()) operation = operation.empty() || operation == own ? own : kOtherUpdate;
    for (const Use& operand : made->operands()) {
      const bool is_subtracted =
          operand.getOperandNo() == 1 &&
          (made->getOpcode() == Instruction::Sub || made->getOpcode() == Instruction::FSub);
      const auto* fused = dyn_cast<IntrinsicInst>(made);
      const bool is_factor =
          fused && fused->getIntrinsicID() == Intrinsic::fmuladd && operand.getOperandNo() < 2;
      if (const std::string_view found =
              from(operand, is_factor || is_subtracted ? kOtherUpdate : operation);
          !found.empty())
        return found;
    }
    return "";
  }

  // For a new value that is taken if the condition has the value `holds`.
  std::string_view extreme(const Value* condition, bool holds) {
    const auto* test = dyn_cast<CmpInst>(condition);
    if (!test || test->isEquality()) return "";
    const bool is_right = is_old(test->getOperand(1));
    if (!is_right && !is_old(test->getOperand(0))) return "";
    if (isa<Constant>(test->getOperand(is_right ? 0 : 1))) return kOtherUpdate;
    const bool is_greater = CmpInst::getPredicateName(test->getPredicate()).contains('g');
    return (is_greater == holds) == is_right ? "max" : "min";
  }

  StoreInst& store_;
  const Instruction*& load_;
  SmallPtrSet<const Value*, 16> seen_;
};

}  // namespace

bool is_same(const Value* one, const Value* other, int depth) {
  constexpr int kDeepest = 12;
  const auto* first = dyn_cast<Instruction>(one);
  const auto* second = dyn_cast<Instruction>(other);
  if (one == other || !first || !second || depth == kDeepest ||
      isa<AllocaInst, CallBase, PHINode>(first))
    return one == other;
  return first->isSameOperationAs(second) &&
         all_of(zip(first->operands(), second->operands()), [&](const auto& both) {
           return is_same(std::get<0>(both), std::get<1>(both), depth + 1);
         });
}

std::string_view update_by(StoreInst& store, const Instruction*& load) {
  return UpdateSearch(store, load).run();
}

std::string_view update_by(const AtomicRMWInst& update) {
  const StringRef name = AtomicRMWInst::getOperationName(update.getOperation());
  if (name.ends_with("add") || name.ends_with("sub")) return "+";
  return name.ends_with("max") ? "max" : name.ends_with("min") ? "min" : kOtherUpdate;
}

std::string variable_at(Value* address) {
  Value* object = getUnderlyingObject(address);
  if (const auto* global = dyn_cast<GlobalVariable>(object)) {
    SmallVector<DIGlobalVariableExpression*> described;
    global->getDebugInfo(described);
    return described.empty() ? "" : described.front()->getVariable()->getName().str();
  }
  SmallVector<DbgVariableRecord*> records;
  if (!isa<Constant>(object)) findDbgUsers(object, records);
  for (const DbgVariableRecord* record : records) {
    const StringRef name = record->getVariable()->getName();
    if (!name.empty() && !name.starts_with('.')) return name.str();
  }
  auto* load = dyn_cast<LoadInst>(object);
  return load && isa<AllocaInst>(load->getPointerOperand()) ? variable_at(load->getPointerOperand())
                                                            : "";
}

DenseMap<const Instruction*, std::string> notes_of(const Accesses& accesses) {
  DenseMap<const Instruction*, std::string_view> operations;
  for (const Access& access : accesses.single) {
    const Instruction* load = nullptr;
    auto* store = dyn_cast<StoreInst>(access.instruction);
    if (const std::string_view operation = store ? update_by(*store, load) : ""; !operation.empty())
      operations[store] = operations[load] = operation;
    if (const auto* update = dyn_cast<AtomicRMWInst>(access.instruction))
      operations[update] = update_by(*update);
  }
  DenseMap<const Instruction*, std::string> notes;
  for (const Access& access : accesses.single) {
    if (!accesses.may_be_shared(access.address)) continue;
    std::string& note = notes[access.instruction] = variable_at(access.address);
    if (operations.contains(access.instruction)) (note += ' ') += operations[access.instruction];
  }
  return notes;
}

}  // namespace mapsan::rebuilt
