#pragma once

#include <chrono>
#include <functional>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <map>
#include <memory>
#include <utility>

#include "checks/map/waits.h"
#include "engine/construct_run.h"
#include "shadow/byte_marks.h"

namespace mapsan {

class Dispatch;

// What the search for races between constructs remembers.
class RaceState {
 public:
  // Counts a run of the directive. For the first runs mapsan finds out what they change, and does not let
  // them run beside the constructs that they could race with.
  bool examines_run_of(const Site* site);
  // Waiting has taken too long, so the directive is not held up again.
  void give_up_waiting(const Site* site) { given_up_.insert(site); }
  [[nodiscard]] bool may_wait(const Site* site) const { return !given_up_.contains(site); }

  // Counts the constructs that are waiting for others to finish.
  void wait_begins() { ++held_up_; }
  void wait_ends() { --held_up_; }
  [[nodiscard]] int held_up() const { return held_up_; }

  // For a run that was examined: remembers what its kernel has changed in the storage of one item.
  void note_changes(const Site* site, const StorageUse& use);
  // For a run that is not examined: takes it to change what the earlier runs have changed repeatedly.
  void assume_changes(Operation& operation) const;

  void set_thread_habits(const ThreadHabits& habits) { thread_habits_ = habits; }
  [[nodiscard]] const ThreadHabits& thread_habits() const { return thread_habits_; }

  void after_fork_in_child() { held_up_ = 0; }

 private:
  struct UsualChanges {
    std::shared_ptr<const ByteMarks> latest;
    // The run before the latest changed some of the same bytes.
    bool recur = false;
  };

  boost::unordered_flat_map<const Site*, int> examined_runs_;
  boost::unordered_flat_set<const Site*> given_up_;
  int held_up_ = 0;
  // By directive and item.
  std::map<std::pair<const Site*, std::uint32_t>, UsualChanges> usual_changes_;
  ThreadHabits thread_habits_;
};

}  // namespace mapsan

// Holds each construct against the others that the program does not order it with.
namespace mapsan::races {

// Before the plan is applied. The first runs of a directive take turns with the constructs that they
// could race with, in the order of their creation. That order is one that the program allows, and it
// shows which of them changes what.
void take_turn(Dispatch& dispatch, ConstructRun& run);
// After the plan has been applied, and before it is checked.
void construct_begins(Dispatch& dispatch, ConstructRun& run);
// Before the plan is settled.
void construct_ends(Dispatch& dispatch, ConstructRun& run);

// Lets go of the lock until `is_over` holds. Returns false if that has taken too long, or if no construct
// has been running for a while, so that the runtime seems to have no thread to spare.
bool wait_until(Dispatch& dispatch, std::chrono::seconds patience,
                const std::function<bool()>& is_over);

}  // namespace mapsan::races
