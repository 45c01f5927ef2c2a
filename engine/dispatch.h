#pragma once

#include <algorithm>
#include <cassert>
#include <iterator>
#include <mutex>
#include <utility>

#include "checks/wording.h"
#include "engine/program_bytes.h"
#include "engine/program_facts.h"
#include "engine/state.h"
#include "observe/contents/contents_tracker.h"

namespace mapsan {

// One event's hold on the model.
//
// A runtime or a driver may block, or call back into mapsan, so it is never called under the lock.
// `check`, `fetch` and `unlocked` may let go of the lock for a while. Afterwards only the mappings of an
// unfinished plan are sure to exist still.
class Dispatch {
 public:
  // Runs `work` under the lock, and publishes what it has found once the lock is released.
  template <typename Work>
  static void run(EngineState& state, const Work& work) {
    Dispatch dispatch(state);
    {
      const std::scoped_lock held(lock_named(LockName::model));
      state.process.stacks.add_own();
      state.model.host_device = state.tallies.host_device();
      if (state.exact.observer()) state.exact.catch_up(dispatch);
      work(dispatch);
      if (pages::are_in_use()) state.exact.guard_words(dispatch);
      if (!dispatch.results.findings.empty())
        name_returned_locals(dispatch.context, state.lifetimes.returned_locals(), dispatch.results);
      for (Finding& finding : dispatch.results.findings) {
        std::ranges::copy(state.owners.other_names(finding.variable),
                          std::back_inserter(finding.other_names));
        explain_pointer_to_elements(finding);
      }
    }
    if (!dispatch.results.empty()) state.sink.publish(std::move(dispatch.results));
  }

  // Runs code that may ask about a driver's memory, and changes nothing but `results`. Questions
  // without an answer are put to the driver afterwards, and the code then runs again.
  template <typename Checks>
  auto check(const Checks& checks) {
    if (!state.devices.has_drivers()) return checks();
    while (true) {
      Results before = results;
      const auto outcome = [&] {
        if constexpr (std::is_void_v<decltype(checks())>) {
          return checks(), 0;
        } else {
          return checks();
        }
      }();
      if (!facts.has_questions()) return static_cast<decltype(checks())>(outcome);
      results = std::move(before);
      unlocked([&] { facts.ask_drivers(); });
    }
  }

  // Reads what `bytes.want` has listed from the devices.
  void fetch() {
    if (bytes.has_wishes()) unlocked([&] { bytes.fetch(); });
  }

  // The lock is held again afterwards, even if the call throws.
  template <typename Call>
  void unlocked(const Call& call) {
    const ReleasedLock released;
    assert(holds_no_lock());
    call();
  }

  // Whether no other thread has used the runtime and is still alive.
  [[nodiscard]] bool is_only_thread() const { return state.process.stacks.count() <= 1; }
  // Whether the mapping's device copy can be read with the lock released, and not be freed meanwhile.
  [[nodiscard]] bool stays_mapped(const Plan& plan, const Mapping& mapping) const {
    return is_only_thread() || mapping.origin == Origin::global || !plan.steps_on(&mapping).empty();
  }

  ContentsTracker contents() { return {model, both_sides}; }

  EngineState& state;
  Model& model;
  ProgramFacts facts;
  ProgramBytes bytes;
  Comparer both_sides;
  const Context context;
  Results results;

 private:
  struct ReleasedLock {
    ReleasedLock() { lock_named(LockName::model).unlock(); }
    ~ReleasedLock() { lock_named(LockName::model).lock(); }
    ReleasedLock(const ReleasedLock&) = delete;
    ReleasedLock& operator=(const ReleasedLock&) = delete;
  };

  explicit Dispatch(EngineState& of_engine)
      : state(of_engine),
        model(state.model),
        facts(state),
        bytes(state),
        both_sides(bytes),
        context{model, model.shadow, facts, bytes, both_sides} {}
};

}  // namespace mapsan
