#pragma once

#include <pthread.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "engine/event.h"
#include "interpose/hook.h"

// What the hooks on tasks and waits do for either runtime. While no construct can race with another,
// none of this takes a lock or emits an event.
namespace mapsan::tasks {

[[gnu::tls_model("initial-exec")]] inline thread_local Task* running = nullptr;
// Whether a task may let another one run on its thread, and so wait for that one unseen.
inline constinit std::atomic<bool> program_yields = false;

Task& start_initial_task(SharedPast inherited = {});
inline Task& current() { return running ? *running : start_initial_task(); }
// Whether other threads may be running the program's code.
bool has_company(const Task& task);

void wait_for(Task& task, WaitPoint* point, bool before_start = false);
void wait_for(Task& task, const WaitPoints& points, bool before_start = false);
void reach(Task& task, WaitPoint& point);
void leave_barrier(Task& task, WaitPoint& point);

// Makes a task the thread's current one for a while.
class Switch {
 public:
  explicit Switch(Task& task) : outer_(std::exchange(running, &task)) {}
  ~Switch() { running = outer_; }
  Switch(const Switch&) = delete;
  Switch& operator=(const Switch&) = delete;

 private:
  Task* outer_;
};

// For an explicit task.
void start(Task& task);
void finish(std::unique_ptr<Task> task);

// What a nowait construct's hook knows when it creates the task. See event::NowaitCreated.
struct Nowait {
  const Site* site;
  HostAddress caller_stack;
  bool runs_by_itself;
  const Construct* construct = nullptr;
};
// Returns whether the task had best run at once. If so, `submitted` must follow.
bool create_nowait(Task& task, const Nowait& nowait);
void submitted(OperationId operation, const Site* site);

// A detached task ends only when its event is fulfilled too, so the task that does that comes before
// whatever waits for the detached one.
void detach(std::uintptr_t event, const WaitPoints& ends);
void fulfil(std::uintptr_t event);

void order_unseen(std::string_view how);
constexpr std::string_view kDeferredInFinalTask =
    "the runtime defers them inside a final task, which is its own fault";
void join_reduction();

// The rest wrap the runtime's own call.

class ParallelRegion {
 public:
  ParallelRegion() = default;
  ~ParallelRegion();
  ParallelRegion(const ParallelRegion&) = delete;
  ParallelRegion& operator=(const ParallelRegion&) = delete;

  // One thread's part of it.
  class Member {
   public:
    explicit Member(const ParallelRegion& region) : task_(region.encountering_, *region.team_) {}
    ~Member();
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

   private:
    Task task_;
    Switch switch_{task_};
  };

 private:
  Task& encountering_ = current();
  std::shared_ptr<Team> team_ = std::make_shared<Team>();
};

class Barrier {
 public:
  Barrier() {
    if (point_ && task_.past && task_.past.get() != point_->latest) reach(task_, *point_);
  }
  ~Barrier() {
    task_.pass_barrier();
    if (!point_) {
      wait_for(task_, task_.all_descendants());
    } else if (point_->latest != task_.past.get() || point_->unfinished_constructs > 0) {
      leave_barrier(task_, *point_);
    }
  }
  Barrier(const Barrier&) = delete;
  Barrier& operator=(const Barrier&) = delete;

 private:
  Task& task_ = current();
  WaitPoint* point_ = task_.next_barrier();
};

// For the hooks on threads.
void thread_joined(pthread_t thread);

}  // namespace mapsan::tasks
