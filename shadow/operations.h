#pragma once

#include <boost/icl/interval_set.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <thread>
#include <vector>

#include "shadow/host_storage.h"
#include "shadow/storage_use.h"
#include "shadow/tasks.h"

namespace mapsan {

// See tasks.h. It says nothing of operations that have been dropped.
struct Past {
  using Ids = boost::icl::interval_set<OperationId>;

  // Those with nowait only.
  Ids created;
  Ids finished;
};

// One run of a construct, kept for as long as a later one could race with it.
struct Operation {
  enum class Stage : std::uint8_t { created, running, finished };

  OperationId id = 0;
  const Site* site = nullptr;
  int device = 0;
  Stage stage = Stage::created;
  bool is_nowait = false;
  // False once the program has ordered its tasks in a way that mapsan could not follow.
  bool order_is_known = true;
  // One of the first runs of its directive, of which mapsan finds out more.
  bool is_examined = false;
  // Whether its task will run without the help of the thread that has created it.
  bool runs_by_itself = false;
  // Some task of the host has waited for it, and goes on.
  bool was_awaited = false;
  // Such a task may have told other threads so, through a lock or an atomic variable.
  bool may_be_announced = false;
  // It has a finding already.
  bool is_reported = false;
  // Its creator has waited for it to finish, so all that the host has done since came after it.
  bool ran_at_once = false;

  // The task that met the construct, only to be compared, and its thread.
  const void* creator = nullptr;
  std::thread::id thread;
  bool in_parallel_region = false;
  // The thread that carries it out.
  std::thread::id runs_on;
  // Its task's, when it began.
  SharedPast past;
  Exclusions exclusive;
  // The other constructs that have run at the same time, on some of the same storage.
  std::vector<OperationId> overlapped;
  std::vector<StorageUse> uses;

  // The items of a nowait construct are evaluated when its task is created, so storage that has died
  // since then is storage that they still name.

  // What it is going to map, unmap or update, if that is known before it runs.
  std::optional<std::vector<HostRange>> expected;
  // The count of the ReleaseLog.
  std::uint64_t releases_before = 0;
  // The innermost frames of the thread that created it, and those of them that have since returned.
  absl::InlinedVector<Frame, 4> frames;
  std::vector<Frame> returned;
};

// How a construct that is running stands to one that began before it.
enum class Order : std::uint8_t {
  // One waits for the other, or they exclude each other, or the order is not known.
  safe,
  // One is a nowait construct, and the other comes after its creation without waiting for it.
  not_awaited,
  // They are in different tasks or threads, which nothing orders that mapsan can see.
  unrelated,
};
Order order_of(const Operation& earlier, const Operation& later);
// Of two with the order `not_awaited`: the one that should have been waited for.
const Operation* not_awaited_of(const Operation& one, const Operation& other);

bool has_created(const SharedPast& past, OperationId id);
bool has_finished(const SharedPast& past, OperationId id);

// The operations that may still race, and the merging of pasts. Not thread-safe.
class Operations {
 public:
  // Both give the operation its number. For a nowait construct, `task` is its own.
  Operation& create_nowait(Task& parent, Task& task);
  Operation& create(const Task& task);
  // Returns false if there was no room, so that one that nothing has waited for had to be dropped.
  bool begin(Operation& operation, const Task& task);
  // The operation may be dropped here.
  void finish(Operation& operation, Task& task);

  void reach(Task& task, WaitPoint& point);
  // Returns the nowait operations whose end the task has learnt of only now.
  std::vector<Operation*> wait(Task& task, WaitPoint& point);
  // Drops what the task knows to have finished, if no other task is left that might not know it.
  void retire(Task& task);

  // The storage is gone, so whatever gets its address has nothing to do with the constructs that are over.
  void forget_storage(HostRange storage);
  // For the child of a fork, in which none of them goes on.
  void clear();
  [[nodiscard]] bool empty() const { return waiting_.empty() && begun_.empty(); }
  [[nodiscard]] Operation* find(OperationId id) const;
  // In the order in which they began.
  [[nodiscard]] auto begun() const {
    return begun_ | std::views::transform([](const auto& each) -> Operation& { return *each; });
  }
  // In the order of their creation.
  [[nodiscard]] auto waiting() const {
    return waiting_ |
           std::views::transform([](const auto& each) -> Operation& { return *each.second; });
  }
  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (Operation& each : begun()) visit(each);
    for (Operation& each : waiting()) visit(each);
  }

 private:
  SharedPast merged(const SharedPast& own, const SharedPast& incoming) const;
  SharedPast shortened(Past past) const;
  void shorten(Past::Ids& ids) const;

  std::map<OperationId, std::unique_ptr<Operation>> waiting_;
  std::vector<std::unique_ptr<Operation>> begun_;
  OperationId last_id_ = 0;
};

}  // namespace mapsan
