#include "compiler/llvm/steps.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/llvm/calls.h"
#include "compiler/parallelism.h"

namespace mapsan::rebuilt {
namespace {

using namespace llvm;
using namespace llvm::PatternMatch;

constexpr std::array kKmpRoutines = std::to_array<Routine>({
    {"__kmpc_barrier", Step::barrier},
    {"__kmpc_cancel_barrier", Step::barrier},
    {"__kmpc_copyprivate", Step::barrier},
    {"__kmpc_critical", Step::lock, Routine::kAfter, 2},
    {"__kmpc_critical_with_hint", Step::lock, Routine::kAfter, 2},
    {"__kmpc_end_critical", Step::unlock, Routine::kBefore, 2},
    {"__kmpc_ordered", Step::ordered},
    {"__kmpc_end_ordered", Step::ordered_end, Routine::kBefore},
    {"__kmpc_single", Step::single, Routine::kIfTrue, -1, kAmongThreads | kAnyThread},
    {"__kmpc_master", Step::single, Routine::kIfTrue, -1, kAmongThreads | kPrimaryThread},
    {"__kmpc_masked", Step::single, Routine::kIfTrue, -1, kAmongThreads | kPrimaryThread},
    {"__kmpc_end_single", Step::loop_end, Routine::kBefore},
    {"__kmpc_end_master", Step::loop_end, Routine::kBefore},
    {"__kmpc_end_masked", Step::loop_end, Routine::kBefore},
    {"__kmpc_for_static_fini", Step::loop_end, Routine::kBefore},
    {"__kmpc_dispatch_deinit", Step::loop_end, Routine::kBefore},
    {"__kmpc_doacross_init", Step::unchecked},
    {"__kmpc_doacross_fini", Step::unchecked_end},
    {"__kmpc_end_serialized_parallel", Step::join, Routine::kBefore, -1, 1},
});

// These may take their blocks from a pool of the runtime's. The size is the product of the arguments in this range.
struct Allocator {
  std::string_view name;
  unsigned first;
  unsigned last;
};
constexpr std::array kAllocators = std::to_array<Allocator>({{"omp_alloc", 0, 0},
                                                             {"omp_aligned_alloc", 1, 1},
                                                             {"omp_calloc", 0, 1},
                                                             {"omp_aligned_calloc", 1, 2},
                                                             {"omp_realloc", 1, 1},
                                                             {"__kmpc_alloc", 1, 1},
                                                             {"__kmpc_aligned_alloc", 2, 2},
                                                             {"__kmpc_alloc_shared", 0, 0}});

// As libomp numbers them.
bool is_distribute(std::uint64_t schedule) { return schedule == 91 || schedule == 92; }

std::uint64_t constant_in(const Value* value) {
  const auto* constant = dyn_cast<ConstantInt>(value);
  return constant ? constant->getZExtValue() : 0;
}

template <typename Kind>
auto users_of(Value* value) {
  SmallVector<Kind*> found;
  for (User* user : value->users()) {
    if (auto* wanted = dyn_cast<Kind>(user)) found.push_back(wanted);
  }
  return found;
}

// The variable that counts the iterations from the lower bound that the runtime has given. It is null if the loop
// takes whole chunks, for a parallel region within it.
Value* counter_from(Value* lower_bound, bool may_take_chunks) {
  for (LoadInst* bound : users_of<LoadInst>(lower_bound)) {
    for (StoreInst* start : users_of<StoreInst>(bound)) {
      Value* counter = start->getPointerOperand();
      if (any_of(users_of<StoreInst>(counter), [&](StoreInst* store) {
            Value* step = nullptr;
            return match(store->getValueOperand(),
                         m_Add(m_Load(m_Specific(counter)), m_Value(step))) &&
                   (!may_take_chunks || match(step, m_One()));
          }))
        return counter;
    }
  }
  return nullptr;
}

// There are several where the compiler has made versions of the loop.
SmallVector<BasicBlock*> bodies_of(Value* counter) {
  SmallVector<BasicBlock*> bodies;
  SmallVector<Value*> values;
  append_range(values, users_of<LoadInst>(counter));
  while (!values.empty()) {
    Value* value = values.pop_back_val();
    append_range(values, users_of<CastInst>(value));
    for (ICmpInst* test : users_of<ICmpInst>(value)) {
      for (BranchInst* branch : users_of<BranchInst>(test))
        bodies.push_back(branch->getSuccessor(0));
    }
  }
  return bodies;
}

// A body begins by computing the user's indices from the counter.
SmallVector<StoreInst*> indices_in(BasicBlock& body, const Value* counter) {
  SmallPtrSet<const Value*, 16> derived = {counter};
  SmallVector<StoreInst*> indices;
  for (Instruction& each : body) {
    auto* store = dyn_cast<StoreInst>(&each);
    if (store && store->getPointerOperand() != counter &&
        derived.contains(store->getValueOperand())) {
      indices.push_back(store);
    } else if (any_of(each.operands(),
                      [&](const Value* operand) { return derived.contains(operand); })) {
      derived.insert(&each);
    }
  }
  return indices;
}

// A region gets the address of a scalar that it shares. The optimiser would keep only the last of a loop's stores to
// it, which may be the same in all iterations.
bool is_shared_scalar(Value* address) {
  auto* load = dyn_cast<LoadInst>(address);
  if (!load || !isa<AllocaInst>(load->getPointerOperand()) ||
      !load->getFunction()->getName().contains(".omp_outlined"))
    return false;
  return any_of(users_of<StoreInst>(load->getPointerOperand()), [](StoreInst* spill) {
    const auto* parameter = dyn_cast<Argument>(spill->getValueOperand());
    return parameter && parameter->getDereferenceableBytes() > 0;
  });
}

class Steps {
 public:
  explicit Steps(llvm::Module& module) : builder_(module.getContext()) {}

  void add_to(Function& function) {
    if (function.getName().starts_with("__omp_offloading_") && !function.hasLocalLinkage())
      add_kernel(function);
    // C++ takes it that OpenMP's routines may throw, and none does.
    for (BasicBlock& block : function) {
      auto* invoke = dyn_cast<InvokeInst>(block.getTerminator());
      if (invoke && invoke->getCalledOperand()->getName().starts_with("omp_")) changeToCall(invoke);
    }
    for (Instruction* each : to_vector(make_pointer_range(instructions(function)))) {
      if (auto* call = dyn_cast<CallInst>(each)) add_call(*call);
      if (auto* store = dyn_cast<StoreInst>(each);
          store && is_shared_scalar(store->getPointerOperand()))
        store->setVolatile(true);
      if (each->isAtomic() && tells_program(*each)) before(*each).step(Step::atomic_result);
    }
    // Clang marks the loop over the chunks of a combined construct as simd too.
    if (&function == with_combined_loop_) return;
    for (BasicBlock& block : function) note_simd_loop(block);
  }

  // It replaces functions, so it comes after all else.
  void add_regions() {
    for (CallInst* fork : forks_) add_region(*fork);
  }

 private:
  Steps& before(Instruction& at) {
    builder_.SetInsertPoint(&at);
    return *this;
  }

  Steps& after(Instruction& at) {
    builder_.SetInsertPoint(at.getNextNode());
    builder_.SetCurrentDebugLocation(at.getDebugLoc());
    return *this;
  }

  Steps& at_start(BasicBlock& block) { return before(*block.getFirstNonPHIOrDbgOrAlloca()); }

  void at_returns(Function& function, Step last, Value* first = nullptr) {
    for (BasicBlock& block : function) {
      if (isa<ReturnInst>(block.getTerminator())) before(*block.getTerminator()).step(last, first);
    }
  }

  Value* number(std::uint64_t value) { return builder_.getInt64(value); }

  Value* word(Value* value) {
    if (value && value->getType()->isPointerTy())
      return builder_.CreatePtrToInt(value, builder_.getInt64Ty());
    return value && value->getType()->isIntegerTy()
               ? builder_.CreateSExtOrTrunc(value, builder_.getInt64Ty())
               : number(0);
  }

  Value* step(Step kind, Value* first = nullptr, Value* second = nullptr) {
    return call_support(
        builder_, kStepSymbol, builder_.getInt64Ty(),
        {builder_.getInt32(static_cast<unsigned>(kind)), word(first), word(second)});
  }

  void iteration(ArrayRef<StoreInst*> indices = {}) {
    SmallVector<Value*> told;
    for (std::size_t index = 0; index < kIndicesTold; ++index)
      told.push_back(
          word(index + 1 < indices.size() ? indices[index]->getValueOperand() : nullptr));
    call_support(builder_, kIterationSymbol, builder_.getVoidTy(), told);
  }

  // An update that no instruction can make is a loop around a load and a compare-and-swap, and tells nothing.
  static bool tells_program(const Instruction& atomic) {
    if (isa<AtomicCmpXchgInst>(atomic))
      return !is_contained(successors(atomic.getParent()), atomic.getParent());
    return !all_of(atomic.users(), IsaPred<PHINode>);
  }

  // Flang's kernels are those of a GPU, which has all its teams from the start.
  void add_kernel(Function& kernel) {
    constexpr unsigned kMostTeams = 6;
    const auto* environment =
        kernel.getParent()->getNamedGlobal((kernel.getName() + "_kernel_environment").str());
    const bool has_teams =
        environment && environment->hasInitializer() &&
        constant_in(environment->getInitializer()->getAggregateElement(0U)->getAggregateElement(
            kMostTeams)) != 1;
    at_start(kernel.getEntryBlock()).step(Step::kernel, number(has_teams ? kSeveralGangs : 0));
  }

  // The outlined function gets one more parameter, for the token.
  static Function& with_token(Function& old) {
    SmallVector<Type*> types(old.getFunctionType()->params());
    types.push_back(Type::getInt64Ty(old.getContext()));
    Function& made = *Function::Create(FunctionType::get(old.getReturnType(), types, false),
                                       old.getLinkage(), "", old.getParent());
    made.takeName(&old);
    made.copyAttributesFrom(&old);
    made.copyMetadata(&old, 0);
    made.splice(made.begin(), &old);
    for (Argument& each : old.args()) each.replaceAllUsesWith(made.getArg(each.getArgNo()));
    old.replaceAllUsesWith(&made);
    old.eraseFromParent();
    return made;
  }

  CallInst& add_argument(CallInst& call, FunctionType* type, Value* argument) {
    SmallVector<Value*> arguments(call.args());
    arguments.push_back(argument);
    CallInst& made = *before(call).builder_.CreateCall(type, call.getCalledOperand(), arguments);
    call.eraseFromParent();
    return made;
  }

  void add_region(CallInst& fork) {
    auto* outlined = dyn_cast<Function>(fork.getArgOperand(2));
    if (!outlined || outlined->isDeclaration()) return;
    if (!regions_.contains(outlined)) {
      outlined = &with_token(*outlined);
      regions_.insert(outlined);
      Value* token = outlined->getArg(outlined->arg_size() - 1);
      at_start(outlined->getEntryBlock());
      step(Step::enter, token,
           builder_.CreateIntrinsic(Intrinsic::addressofreturnaddress, {builder_.getPtrTy()}, {}));
      at_returns(*outlined, Step::leave, token);
      // Where an if clause is false it is called directly, in a region that has been entered.
      for (CallInst* call : users_of<CallInst>(outlined)) {
        if (call->getCalledOperand() == outlined)
          add_argument(*call, outlined->getFunctionType(), number(0));
      }
    }
    const bool is_teams = fork.getCalledOperand()->getName() == "__kmpc_fork_teams";
    Value* token = before(fork).step(is_teams ? Step::teams : Step::parallel);
    fork.setArgOperand(1, builder_.getInt32(constant_in(fork.getArgOperand(1)) + 1));
    after(add_argument(fork, fork.getFunctionType(), token)).step(Step::join, token);
  }

  // For a region that this thread runs alone.
  Value* enter_region(Value* threads) {
    step(Step::limit, nullptr, threads);
    Value* token = step(Step::parallel);
    step(Step::enter, token, builder_.CreateStackSave());
    return token;
  }

  // A loop that begins no iteration is not checked, and the summary must say so.
  void note_unknown_loop(CallInst& start) {
    before(start).step(Step::unchecked);
    step(Step::unchecked_end);
  }

  // If `last` is the last block of one. It goes back to the loop's test, which leads to the body.
  void note_simd_loop(BasicBlock& last) {
    MDNode* loop = last.getTerminator()->getMetadata(LLVMContext::MD_loop);
    BasicBlock* test = last.getSingleSuccessor();
    if (!test || !findOptionMDForLoopID(loop, "llvm.loop.vectorize.enable") ||
        any_of(successors(test), [&](BasicBlock* next) { return bodies_.contains(next); }))
      return;
    for (BasicBlock* entry : predecessors(test)) {
      if (entry != &last) before(*entry->getTerminator()).step(Step::simd_loop);
    }
  }

  void add_loop(CallInst& start, Value* lower_bound, unsigned flags) {
    std::size_t collapsed = 0;
    Value* counter = counter_from(lower_bound, (flags & kAmongTeams) != 0);
    const SmallVector<BasicBlock*> bodies =
        counter ? bodies_of(counter) : SmallVector<BasicBlock*>();
    for (BasicBlock* body : bodies) {
      const SmallVector<StoreInst*> indices = indices_in(*body, counter);
      (indices.empty() ? at_start(*body) : after(*indices.back())).iteration(indices);
      collapsed = indices.size();
      bodies_.insert(body);
    }
    if (!counter && (flags & kAmongTeams) != 0) {
      flags |= kCombined;
      with_combined_loop_ = start.getFunction();
    }
    after(start).step(Step::loop, number(flags + (kCollapsed * collapsed)));
    if (bodies.empty() && (flags & kCombined) == 0) note_unknown_loop(start);
  }

  void add_static_loop(CallInst& start) {
    constexpr std::uint64_t kOfSections = 0x400;
    const auto* place = dyn_cast<GlobalVariable>(start.getArgOperand(0));
    const bool is_sections =
        place && place->hasInitializer() &&
        (constant_in(place->getInitializer()->getAggregateElement(1)) & kOfSections) != 0;
    add_loop(start, start.getArgOperand(4),
             is_distribute(constant_in(start.getArgOperand(2)))
                 ? kAmongTeams
                 : kAmongThreads | (is_sections ? kAnyThread : 0));
  }

  // The bounds come from the next call of __kmpc_dispatch_next.
  void add_dynamic_loop(CallInst& start) {
    for (BasicBlock* next : successors(start.getParent())) {
      for (Instruction& each : *next) {
        auto* call = dyn_cast<CallInst>(&each);
        if (call && call->getCalledOperand()->getName().starts_with("__kmpc_dispatch_next"))
          return add_loop(start, call->getArgOperand(3), kAmongThreads | kAnyThread);
      }
    }
    after(start).step(Step::loop, number(kAmongThreads));
    note_unknown_loop(start);
  }

  // Flang's runtime calls the body for each iteration.
  void add_called_loop(CallInst& loop, unsigned flags) {
    auto* body = dyn_cast<Function>(loop.getArgOperand(1));
    if (!body || body->isDeclaration()) return;
    before(loop).step(Step::loop, number(flags));
    after(loop).step(Step::loop_end);
    // Flang leaves the barrier out, with nowait or without.
    if (loop.getCalledOperand()->getName().starts_with("__kmpc_for_")) step(Step::barrier);
    at_start(body->getEntryBlock()).iteration();
  }

  void add_reduction(CallInst& reduce) {
    const SmallVector<SwitchInst*> ways = users_of<SwitchInst>(&reduce);
    if (ways.size() != 1) return;
    before(reduce).step(Step::reduce);
    after(reduce).step(Step::store_reduced);
    at_start(*ways.front()->getDefaultDest()).step(Step::reduced);
  }

  void add_task(CallInst& allocation) {
    constexpr std::uint64_t kPadding = 16;
    after(allocation)
        .step(Step::allocated, &allocation,
              builder_.CreateAdd(
                  builder_.CreateAdd(allocation.getArgOperand(3), allocation.getArgOperand(4)),
                  number(kPadding)));
    auto* body = dyn_cast<Function>(allocation.getArgOperand(5));
    if (!body || body->isDeclaration() || !regions_.insert(body).second) return;
    at_start(body->getEntryBlock()).step(Step::unchecked);
    at_returns(*body, Step::unchecked_end);
  }

  void add_routine(CallInst& call, std::string_view name) {
    const Routine* routine = find_routine(kKmpRoutines, name);
    if (!routine) routine = find_routine(kOpenMpRoutines, name);
    if (routine && std::cmp_less(routine->argument, call.arg_size())) {
      (routine->kind == Routine::kBefore ? before(call) : after(call))
          .step(routine->step,
                routine->argument < 0 ? number(routine->number)
                                      : call.getArgOperand(routine->argument),
                routine->kind == Routine::kIfTrue ? &call : number(1));
    }
    const auto* allocator = std::ranges::find(kAllocators, name, &Allocator::name);
    if (allocator == kAllocators.end() || allocator->last >= call.arg_size()) return;
    Value* size = after(call).word(call.getArgOperand(allocator->first));
    if (allocator->last != allocator->first)
      size = builder_.CreateMul(size, word(call.getArgOperand(allocator->last)));
    step(Step::allocated, &call, size);
  }

  void add_call(CallInst& call) {
    const StringRef name = call.getCalledOperand()->getName();
    const auto argument = [&](unsigned index) { return call.getArgOperand(index); };
    if (name == "__kmpc_fork_call" || name == "__kmpc_fork_teams") {
      forks_.push_back(&call);
    } else if (name == "__kmpc_push_num_teams") {
      before(call).step(Step::limit, argument(2), argument(3));
    } else if (name == "__kmpc_push_num_teams_51") {
      before(call).step(Step::limit, argument(3), argument(4));
    } else if (name.starts_with("__kmpc_push_num_threads")) {
      before(call).step(Step::limit, nullptr, argument(2));
    } else if (name == "__kmpc_serialized_parallel") {
      after(call).enter_region(number(1));
    } else if (name == "__kmpc_parallel_60") {
      before(call);
      Value* token = enter_region(builder_.CreateSelect(builder_.CreateIsNull(argument(2)),
                                                        builder_.getInt32(1), argument(3)));
      after(call).step(Step::join, token);
    } else if (name.starts_with("__kmpc_for_static_init")) {
      add_static_loop(call);
    } else if (name.starts_with("__kmpc_dispatch_init")) {
      add_dynamic_loop(call);
    } else if (name.starts_with("__kmpc_") && name.contains("_static_loop_")) {
      add_called_loop(call,
                      name.starts_with("__kmpc_distribute_static") ? kAmongTeams : kAmongThreads);
    } else if (name == "__kmpc_reduce" || name == "__kmpc_reduce_nowait") {
      add_reduction(call);
    } else if (name == "__kmpc_omp_task_alloc") {
      add_task(call);
    } else {
      add_routine(call, name);
    }
  }

  IRBuilder<> builder_;
  SmallVector<CallInst*> forks_;
  const Function* with_combined_loop_ = nullptr;
  // Of the loops whose iterations are told.
  SmallPtrSet<BasicBlock*, 16> bodies_;
  // The functions of regions and tasks that have their steps.
  SmallPtrSet<Function*, 16> regions_;
};

}  // namespace

void add_steps(llvm::Module& module) {
  Steps steps(module);
  for (Function& function : module) {
    if (!function.isDeclaration()) steps.add_to(function);
  }
  steps.add_regions();
}

}  // namespace mapsan::rebuilt
