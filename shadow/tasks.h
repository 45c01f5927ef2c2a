#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

// The order that a program guarantees among its tasks, whatever order a run happens to take.
//
// Each task carries its Past: the constructs that are sure to have been created, and to have finished,
// before the point that the task has reached. A new task starts with its parent's. A task hands its past
// to wait points when it ends, and takes on that of a wait point when it has waited there.
//
// This file says which wait points those are. That needs no lock, since only the thread that runs a task
// uses it. The pasts themselves are merged under the lock of the model, by Operations.
namespace mapsan {

// Counts from 1 on.
using OperationId = std::uint64_t;

struct Past;
// Null if it is empty. A past never changes, so equal pointers show that there is nothing to merge.
using SharedPast = std::shared_ptr<const Past>;

// What a taskwait, the end of a taskgroup, a barrier, a dependence or a join waits for.
struct WaitPoint {
  SharedPast past;
  // The same, to be compared without the lock.
  std::atomic<const Past*> latest = nullptr;
  // For a dependence: the unfinished tasks that run the program's own code, or wait for such a task.
  std::atomic<int> held_by_host = 0;
  // Of those that are to reach it.
  std::atomic<int> unfinished_constructs = 0;
};
using SharedWaitPoint = std::shared_ptr<WaitPoint>;
using WaitPoints = absl::InlinedVector<SharedWaitPoint, 4>;

// A task with mutexinoutset, or one of its descendants, never runs beside another member of its set.
struct Exclusion {
  SharedWaitPoint set;
  std::uint64_t member;
};
using Exclusions = std::vector<Exclusion>;

struct Dependence {
  // `out` stands for inout too.
  enum class Kind : std::uint8_t { in, out, mutexinoutset, inoutset, all_memory };

  std::uintptr_t address = 0;
  Kind kind = Kind::out;
};
using Dependences = absl::InlinedVector<Dependence, 6>;

// The dependences among the children of one task.
class Siblings {
 public:
  // What a task with these dependences has to wait for.
  [[nodiscard]] WaitPoints predecessors(std::span<const Dependence> dependences) const;
  // Adds such a task. It must reach the points in `ends`.
  void add(std::span<const Dependence> dependences, WaitPoints& ends, Exclusions& exclusive);

 private:
  // Consecutive tasks with the same kind of dependence on one address do not wait for each other,
  // unless it is `out`.
  struct Group {
    Dependence::Kind kind = Dependence::Kind::out;
    SharedWaitPoint members;
    SharedWaitPoint before;
  };

  void drop_spent_groups();

  boost::unordered_flat_map<std::uintptr_t, Group> latest_;
  std::size_t size_after_dropping_ = 0;
  std::uint64_t count_ = 0;
  SharedWaitPoint any_dependent_ = std::make_shared<WaitPoint>();
  SharedWaitPoint all_memory_;
};

// The threads of a parallel region. Its barriers use the two points in turn, so that a thread that has
// gone ahead cannot add to the one that others are still leaving.
struct Team : std::enable_shared_from_this<Team> {
  std::array<WaitPoint, 2> barriers;
};

class Task {
 public:
  struct Clauses {
    std::span<const Dependence> dependences;
    // The task of a nowait construct, which runs none of the host's code.
    bool is_target = false;
    bool is_undeferred = false;
    bool is_final = false;
    // The runtime may run it later even if its parent is final.
    bool escapes_final = false;
  };

  // The initial task of a thread.
  explicit Task(SharedPast inherited = {}) : past(std::move(inherited)) {}
  // An implicit task of the parallel region that `encountering` has begun, and is suspended for.
  Task(const Task& encountering, Team& team);
  // An explicit task.
  static std::unique_ptr<Task> child_of(Task& parent, const Clauses& clauses);
  // The work that `parent` puts on one of OpenACC's queues. No wait of OpenMP's waits for it.
  static std::unique_ptr<Task> on_queue(const Task& parent, const SharedWaitPoint& queue,
                                        WaitPoints other_queues);
  // Another task like this one, which has not started: for the tasks of a taskloop.
  [[nodiscard]] std::unique_ptr<Task> clone() const;
  ~Task();
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  // What the task waits for before it starts, and what waits for its end.
  [[nodiscard]] WaitPoints take_predecessors() { return std::move(predecessors_); }
  [[nodiscard]] const WaitPoints& ends() const { return ends_; }
  // Once it has reached those.
  void finish();

  // Each of these is called after the runtime has done the waiting, and returns what was waited for.

  [[nodiscard]] SharedWaitPoint end_taskwait();
  [[nodiscard]] WaitPoints end_taskwait(std::span<const Dependence> dependences) const;
  [[nodiscard]] SharedWaitPoint end_taskgroup();
  // For a barrier outside any parallel region.
  [[nodiscard]] const WaitPoints& all_descendants() const { return groups_; }

  void begin_taskgroup();
  // Keeps the pattern of a taskloop until this task has waited for the loop. If it never does, the pattern
  // stays for good.
  void keep_until_waited_for(std::unique_ptr<Task> pattern);
  // Null outside a parallel region. The task reaches this point before the barrier, and waits for it.
  [[nodiscard]] WaitPoint* next_barrier() const;
  void pass_barrier();

  // Whether it is a thread's initial task, and all tasks that it has made have finished.
  [[nodiscard]] bool is_alone() const;
  [[nodiscard]] bool is_initial() const { return !is_explicit_ && level_ == 0; }
  [[nodiscard]] bool has_children() const { return children_ != nullptr; }
  // For an undeferred task: its parent, which is suspended until it ends. Otherwise null.
  [[nodiscard]] Task* suspended_parent() const { return suspended_parent_; }
  // The runtime has deferred it after all, so its parent has gone on, and may have ended.
  void forget_parent() { suspended_parent_ = nullptr; }
  [[nodiscard]] bool is_final() const { return is_final_; }
  [[nodiscard]] bool is_target() const { return is_target_; }
  // Whether it can start only after some task of the host has run.
  [[nodiscard]] bool is_held_by_host() const { return is_held_by_host_; }
  // The number of parallel regions around it.
  [[nodiscard]] int level() const { return level_; }
  [[nodiscard]] const Exclusions& exclusive() const { return exclusive_; }

  SharedPast past;
  // Of its nowait construct, or 0.
  OperationId operation = 0;
  // It has asked for its copy of a task reduction, which the runtime may share among tasks.
  bool takes_part_in_reduction = false;

 private:
  struct Kept {
    std::size_t group;
    std::unique_ptr<Task> pattern;
  };

  void inherit(const Task& from);

  WaitPoints predecessors_;
  WaitPoints ends_;
  // The first so many of `ends_` count this task in `held_by_host`.
  std::size_t holds_ = 0;
  Exclusions exclusive_;
  SharedWaitPoint children_;
  std::unique_ptr<Siblings> siblings_;
  // So many of `groups_` hold all of the children in `siblings_`.
  std::size_t groups_around_siblings_ = 0;
  // The first is the taskgroup in which the task was created, or stands for the initial task's region.
  WaitPoints groups_;
  std::vector<Kept> kept_;
  Task* suspended_parent_ = nullptr;
  Team* team_ = nullptr;
  int level_ = 0;
  std::uint8_t barrier_ = 0;
  bool is_explicit_ = false;
  bool is_target_ = false;
  bool is_final_ = false;
  bool is_held_by_host_ = false;
};

}  // namespace mapsan
