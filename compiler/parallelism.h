#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

// How a rebuilt kernel tells mapsan what its directives allow to run at the same time. A change here is a change
// of the interface in interface.h.
namespace mapsan::rebuilt {

// It takes a Step and two numbers, and returns a number.
constexpr const char* kStepSymbol = "__mapsan_step";
// At the beginning of an iteration. It takes the first kIndicesTold indices of a collapsed loop.
constexpr const char* kIterationSymbol = "__mapsan_iteration";
constexpr std::size_t kIndicesTold = 3;

// Each of these comes just before an access, and takes a note. The note has the name of the variable and, for a load
// or a store of an update such as x = x + y, a space and the operator.
//
// These take the address of an aligned word, for a store its new value, the note, and the place of QuickCode. A
// pointer or a floating-point number of eight bytes counts as its first word.
constexpr const char* kSharedLoadSymbol = "__mapsan_shared_load";
constexpr const char* kSharedStoreSymbol = "__mapsan_shared_store";
constexpr const char* kSharedStore8Symbol = "__mapsan_shared_store8";
// It takes an address, a size, an Operation, the address of the new bytes or else null, and the note.
constexpr const char* kSharedBytesSymbol = "__mapsan_shared_bytes";
// The operator of an update that no reduction has.
constexpr std::string_view kOtherUpdate = "?";
// With kStore: all bytes get the value of the first new one.
constexpr unsigned kFills = 16;

enum class Step : std::uint8_t {
  // With KernelFlags, and a note with the names of scalars that its accesses to memory do not decide about.
  kernel,
  // With the numbers of teams and of threads that the next construct is limited to, or 0.
  limit,
  // These two return a token, with which each team or thread enters.
  teams,
  parallel,
  // These three take the token, and do nothing if it is 0. The first also takes the address below which the stack is
  // the team's or the thread's own.
  enter,
  leave,
  join,
  // The runtime combines the threads' results of a reduction, then the kernel's code stores them, and then it goes on.
  reduce,
  store_reduced,
  reduced,
  // With LoopFlags, and the address below which the stack is private to an iteration, or 0.
  loop,
  loop_end,
  // With the address and the size of a local array that the iterations of the loop share.
  share,
  // With the address and the name of a scalar that is private, unless an iteration reads what another has stored.
  share_scalar,
  // With LoopFlags, and whether this thread runs the block. If so, loop_end follows.
  single,
  barrier,
  // With the lock, and whether it was taken.
  lock,
  unlock,
  atomic,
  atomic_end,
  ordered,
  ordered_end,
  // The code has asked for its number, and may then use storage or take branches that no other does.
  thread_number,
  team_number,
  // The code uses the result of an atomic operation, which may have told it that another thread is done.
  atomic_result,
  // For tasks, and for loops with scans or with dependences of their own.
  unchecked,
  unchecked_end,
  // With the address and the size of a block from one of OpenMP's allocators.
  allocated,
  // A scalar that the compiler keeps in a register is loaded, and an earlier iteration has stored its value. With the
  // note, and with how many loops out that was plus kNextLine times the line of the store.
  carried_scalar,
  // With the name of a scalar that was passed by value, and whether a call has changed it.
  changed_scalar,
  // Before a simd loop that is not also a worksharing loop.
  simd_loop,
};
constexpr std::uintptr_t kNextLine = 256;

enum KernelFlags : std::uint8_t {
  kSeveralGangs = 1,
  // Several gangs would run the code that is outside its loops.
  kRedundantGangs = 2,
};

// The number of collapsed loops times kCollapsed may be added.
enum LoopFlags : std::uint8_t {
  kAmongThreads = 1,
  kAmongTeams = 2,
  // Among the workers or vector lanes of a gang, which then wait for each other.
  kAmongLanes = 4,
  // It shares out the iterations of the loop in the parallel region within it.
  kCombined = 8,
  // Two such loops need not give the same iteration to the same thread.
  kAnyThread = 16,
  kPrimaryThread = 32,
  // The same function has an OpenACC loop around it.
  kNested = 64,
};
constexpr unsigned kCollapsed = 256;

// A routine whose call is a step.
struct Routine {
  enum Kind : std::uint8_t { kAfter, kBefore, kIfTrue };

  std::string_view name;
  Step step;
  Kind kind = kAfter;
  // The step's first number is this argument, or else `number`.
  int argument = -1;
  unsigned number = 0;
};

// For OpenMP's routines, without the underscore that Fortran adds.
constexpr std::array kOpenMpRoutines = std::to_array<Routine>({
    {"omp_get_thread_num", Step::thread_number},
    {"omp_get_ancestor_thread_num", Step::thread_number},
    {"omp_get_team_num", Step::team_number},
    {"omp_set_lock", Step::lock, Routine::kAfter, 0},
    {"omp_set_nest_lock", Step::lock, Routine::kAfter, 0},
    {"omp_test_lock", Step::lock, Routine::kIfTrue, 0},
    {"omp_test_nest_lock", Step::lock, Routine::kIfTrue, 0},
    {"omp_unset_lock", Step::unlock, Routine::kBefore, 0},
    {"omp_unset_nest_lock", Step::unlock, Routine::kBefore, 0},
});

// Null if it is not among them.
template <typename Routines>
const Routine* find_routine(const Routines& routines, std::string_view name) {
  if (name.ends_with('_')) name.remove_suffix(1);
  const auto found = std::ranges::find(routines, name, &Routine::name);
  return found == routines.end() ? nullptr : &*found;
}

}  // namespace mapsan::rebuilt
