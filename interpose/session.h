#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "checks/checks.h"
#include "interpose/process_facts.h"
#include "interpose/publisher.h"
#include "interpose/runtime.h"

namespace mapsan {

// The one way through: each event is applied to the model under one lock, the checks read the
// result, and their findings are published after the lock is released. No lock is ever held across
// a call into the runtime.
class Session {
 public:
  Session(Runtime& runtime, const Options& options, Symbols& symbols);

  // Around the forwarding of a construct. `begin` returns false if it does not concern a device, and
  // then `finish` is not due. `bases` are the call's base addresses as the runtime left them.
  bool begin(Plan& plan);
  void finish(Plan& plan, std::span<void* const> bases);

  // Around the forwarding of a routine.
  void begin(const ApiCall& call);
  void finish(const ApiCall& call);

  // For events that only change the model: registration and requirements.
  template <typename Change>
  void change_shadow(const Change& change) {
    const std::scoped_lock held(mutex_);
    change(shadow_);
  }
  // The runtime has shut down and dropped its tables; it may be started again.
  void runtime_stopped();
  void unchecked(Unchecked gap);

  // At exit. Returns the exit status for a program that has itself succeeded.
  int end();

  void before_fork();
  void after_fork(bool in_child);

 private:
  // Runs `work` under the lock and publishes what it found.
  template <typename Work>
  void judge(const Work& work);
  void count(Tally::Of what);
  void trace(const Plan& plan);
  [[nodiscard]] bool is_device(int number) const { return number >= 0 && number < host_device_; }

  Runtime& runtime_;
  const Options options_;
  Symbols& symbols_;
  Publisher publisher_;
  std::array<std::atomic<Counter*>, 2> tallies_{};
  std::atomic<int> host_device_ = 0;

  std::mutex mutex_;
  Shadow shadow_;
  Allocations allocations_;
  ProcessFacts program_;
  Inherited inherited_;
};

}  // namespace mapsan
