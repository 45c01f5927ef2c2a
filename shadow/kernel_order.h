#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <vector>

#include "shadow/spin_lock.h"
#include "shadow/word_state.h"

// Which parts of one kernel may run at the same time, by its directives and not by the threads that run it.
//
// Each iteration, and each stretch of code between barriers, gets a stamp. What is ordered after something else
// never has a lower stamp than the construct that holds both. An access is recorded with its stamp.
namespace mapsan {

using Stamp = std::uint32_t;
// A number for the kernel, one for the team and one for the thread.
using ThreadId = std::uint32_t;

// Gives out stamps in blocks, and knows which thread has each. Thread-safe.
class Stamps {
 public:
  static constexpr Stamp kBlock = 64;
  // The table must have room for kTableSize ids.
  static constexpr std::size_t kTableSize = (std::size_t{1} << 31) / kBlock;
  explicit Stamps(ThreadId* table) : owners_(table) {}

  // Returns the first of `count`, which is a multiple of kBlock.
  Stamp take(Stamp count, ThreadId thread);
  [[nodiscard]] ThreadId owner(Stamp stamp) const { return owners_[index_of(stamp)]; }
  // Stamps are then given out twice, and mean nothing.
  [[nodiscard]] bool are_used_up() const;
  // While no kernel runs. Returns true if it starts from the lowest stamp again, so that all records must go.
  bool forget_owners();

 private:
  [[nodiscard]] std::size_t index_of(Stamp stamp) const {
    return (stamp - first_owned_) / kBlock % kTableSize;
  }

  ThreadId* owners_;
  std::atomic<std::uint64_t> next_ = kBlock;
  Stamp first_owned_ = kBlock;
};

// A worksharing or an OpenACC loop, or a single, masked or sections construct.
struct ParallelLoop {
  enum class Schedule : std::uint8_t { fixed, any_thread, primary_thread };

  std::uintptr_t pc = 0;
  Schedule schedule = Schedule::fixed;
  // It only shares out the iterations of the loop in the parallel region within it.
  bool is_combined = false;
  unsigned collapsed = 0;
};

// How an earlier access stands to the code that a thread is running.
struct Relation {
  enum class Kind : std::uint8_t {
    ordered,
    // It is another kernel's, or was to private storage that had the same address.
    unrelated,
    // It is ordered, but other teams or threads run the same code, and make the same access at any time.
    repeated,
    other_iteration,
    // There is no barrier between the two.
    other_loop,
    other_thread,
  };

  Kind kind = Kind::unrelated;
  // Stands for several accesses that are related in this way.
  Stamp several = 0;
  // Of the loop or else the region that the thread is in, and of the earlier access's loop if it is another.
  std::uintptr_t construct = 0;
  std::uintptr_t other_loop = 0;
  bool is_in_loop = false;
  // The construct is one of teams or of gangs.
  bool is_among_teams = false;
  // The two may be in different teams, where no lock or critical construct holds.
  bool across_teams = false;
  // The thread has since learnt something from another, through a lock or an atomic operation.
  bool may_be_ordered = false;
  // The thread has entered the ordered region of its iteration.
  bool has_waited = false;
  // In a collapsed loop: how many of the outer indices the two iterations share, if that is known, or else -1.
  int shared_indices = -1;

  [[nodiscard]] bool is_parallel() const { return kind >= Kind::other_iteration; }
};

// Where an access is, as far as that decides whether it is private.
struct Whereabouts {
  AnyAddress address;
  AnyAddress stack_pointer;
  // For a block that a running kernel has allocated: how many were allocated up to it. Otherwise 0.
  std::uint64_t allocation = 0;
};

// Of a collapsed loop.
using OuterIndices = std::array<std::uintptr_t, 3>;

// What answers the usual questions without a walk through the constructs.
struct OrderSummary {
  // 0 if nothing can run beside the thread's code.
  Stamp now = 0;
  // While the outer indices of a collapsed loop stay these, the next iterations get the stamps up to `last`, and
  // nothing else changes. It is 0 if there are none.
  Stamp last = 0;
  OuterIndices indices{};
  // All lower stamps are ordered.
  Stamp floor = 0;
  // So are `ordered_count` stamps from here on.
  Stamp ordered_first = 0;
  Stamp ordered_count = 0;
  // Those from here up to `now` are of other iterations of the loop that several[0] stands for.
  Stamp siblings_first = 0;
  std::array<Stamp, 4> several{};
  // The stack below this is private, but for what may lie in `shared`.
  AnyAddress stack_top;
  AnyRange shared;
  // Other teams or threads run the same code.
  bool is_repeated = false;
};

// One real thread's way through a kernel.
class KernelThread {
 public:
  enum class Among : std::uint8_t { teams, threads, lanes };
  struct Member;

  // One run of a teams or a parallel construct, or of a loop that starts and ends its lanes itself.
  struct Group {
    Among among = Among::teams;
    bool may_have_several = false;
    // All members run the code that is outside its loops.
    bool repeats_code = false;
    bool limits_threads_to_one = false;
    std::uintptr_t pc = 0;
    AnyAddress stack_pointer;
    std::uint64_t allocations = 0;
    // For the threads that join it.
    void* kernel = nullptr;
  };
  struct RunningGroup : Group {
    Member* outer = nullptr;
    const KernelThread* starter = nullptr;
    std::atomic<unsigned> other_threads = 0;
    SpinLock lock;
    unsigned barriers = 0;
    // It stands for several members since the last barrier, all of whose stamps are higher.
    Stamp phase = 0;
  };

  // A team, a thread or a gang.
  struct Member {
    // The stamps from `first` on belong to one iteration each, from `iteration` on. Those that are left before the
    // next stretch belong to the loops within the last of them.
    struct Stretch {
      Stamp first;
      std::uint32_t iteration;
      std::uintptr_t loop;
      // Set when the stretch ends.
      std::uint32_t last_iteration = UINT32_MAX;
      // It is a team's, and has been taken from the parallel region of a combined loop.
      bool is_of_primary_thread = false;
    };
    enum class Place : std::uint8_t { outside_loop, before_iteration, in_iteration, has_left };

    RunningGroup* group = nullptr;
    bool is_on_other_thread = false;
    // It may have storage or take branches of its own, so its iterations are in series as far as is known.
    std::atomic<bool> knows_number = false;
    Place place = Place::outside_loop;
    unsigned barriers = 0;
    // The bits of a ThreadId that all its threads share.
    ThreadId mask = 0;
    Stamp first = 0;
    Stamp phase = 0;
    Stamp own = 0;
    AnyAddress stack_top;

    ParallelLoop loop;
    Stamp loop_stamp = 0;
    std::uint32_t iterations = 0;
    OuterIndices indices{};
    // Where the first one, two or three indices got their values.
    std::array<Stamp, 3> indices_since{};
    Stamp waited_in = 0;
    // The loop's iterations share these parts of the stack, and the blocks that were allocated before it.
    std::vector<AnyRange> shared;
    std::uint64_t allocations = 0;
    AnyAddress loop_stack_pointer;
    // Since the last barrier.
    std::vector<Stretch> stretches;
  };

  explicit KernelThread(Stamps& stamps) : stamps_(stamps) {}
  KernelThread(const KernelThread&) = delete;
  KernelThread& operator=(const KernelThread&) = delete;

  // For the thread that runs the kernel's first statement.
  void start_kernel(unsigned number, const Group& gangs, AnyAddress stack_top);
  // For any other. Returns false if threads are nested too deeply, or are too many, to be told apart.
  bool start_in(RunningGroup& group, AnyAddress stack_top);
  [[nodiscard]] bool is_in_first_region() const { return depth_ == 1; }
  // Whether there is a teams or a parallel construct around it.
  [[nodiscard]] bool is_in_region() const;

  RunningGroup& fork(Group group);
  void enter(AnyAddress stack_top);
  void leave();
  void join();
  // Meanwhile its accesses count as made around the parallel region, or are not checked.
  void store_reduced(bool is_storing) { stores_reduced_ = is_storing; }
  [[nodiscard]] bool is_storing_reduced() const {
    return stores_reduced_ || top_->place == Member::Place::has_left;
  }
  void barrier();

  // `lanes` says where the loop begins, and serves if there are no teams or threads for it.
  void begin_loop(const ParallelLoop& loop, Among among, const Group& lanes, AnyAddress stack_top,
                  bool is_nested);
  void share(AnyRange array) { top_->shared.push_back(array); }
  void begin_iteration(const OuterIndices& outer);
  // The same for each stamp up to this one. See OrderSummary::last.
  void skip_to(Stamp now) {
    top_->iterations += now - top_->own;
    top_->own = now;
    next_ = now + 1;
  }
  void end_loop();
  void enter_ordered() { top_->waited_in = top_->own; }

  void learn_number(Among among);
  void learn_from_other_thread();

  [[nodiscard]] OrderSummary summary() const;
  [[nodiscard]] Relation relation_to(Stamp earlier, const Whereabouts& where) const;
  // For two iterations of the loop that is `loops_out` around the innermost.
  [[nodiscard]] Relation relation_in_loop(unsigned loops_out) const;
  // Whether a member that knows its number has been the only one that ran.
  [[nodiscard]] bool has_run_alone() const { return has_run_alone_; }
  [[nodiscard]] bool has_loops_in_a_row() const { return has_loops_in_a_row_; }

 private:
  struct Level {
    RunningGroup group;
    Member member;
    unsigned entries = 0;
  };

  Level& add_level();
  void start_member(Member& member, RunningGroup& group, AnyAddress stack_top);
  [[nodiscard]] bool can_go_on(const Member& member) const {
    return member.place == Member::Place::in_iteration && next_ == member.own + 1 &&
           next_ != end_ && !member.knows_number.load(std::memory_order_relaxed);
  }
  void begin_stretch_of_iterations();
  void begin_outside_loop(Member& member);
  Stamp next_stamp();
  // Its later stamps are higher than all that any thread has so far.
  void skip_ahead(Stamp count = Stamps::kBlock);
  [[nodiscard]] const Member* current() const;
  [[nodiscard]] bool is_private(const Member& member, const Whereabouts& where, bool in_loop) const;
  [[nodiscard]] Relation earlier_in_member(const Member& member, Stamp earlier,
                                           ThreadId owner) const;
  [[nodiscard]] bool may_be_same_iteration(const Member& member, const Member::Stretch& stretch,
                                           Stamp earlier, ThreadId owner) const;
  [[nodiscard]] Relation repetition(const Member* from, const Whereabouts& where) const;

  Stamps& stamps_;
  ThreadId id_ = 0;
  Stamp next_ = 0;
  Stamp end_ = 0;
  Stamp block_size_ = 0;
  // All stamps from here up to `next_` are this thread's.
  Stamp own_since_ = 0;
  Stamp learnt_at_ = 0;
  bool stores_reduced_ = false;
  bool has_run_alone_ = false;
  bool has_loops_in_a_row_ = false;
  // Other threads point into it. Only the first `depth_` are in use.
  std::deque<Level> levels_;
  std::size_t depth_ = 0;
  Member* top_ = nullptr;
};

}  // namespace mapsan
