#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>

#include "checks/checks.h"
#include "interpose/contents/content_checks.h"
#include "interpose/lifetimes.h"
#include "interpose/naming.h"
#include "interpose/process_facts.h"
#include "interpose/publisher.h"
#include "interpose/repeats.h"
#include "interpose/runtime.h"
#include "interpose/short_lock.h"
#include "interpose/timeline.h"
#include "interpose/visit.h"

namespace mapsan {

// The one way through: each event is applied to the model under one lock, the checks read the
// result, and their findings are published after the lock is released. No lock is ever held across
// a call into the runtime.
class Session final : public DriverObserver {
 public:
  Session(Runtime& runtime, const Options& options, Symbols& symbols);

  // Around the forwarding of a construct. `begin` returns false if it does not concern a device, and
  // then `finish` is not due. `bases` are the call's base addresses as the runtime left them.
  bool begin(Visit& visit);
  void finish(Visit& visit, std::span<void* const> bases);
  // In place of `begin`, and of decoding. Null if this thread has no lease on the launch.
  Visit* repeat(Signature signature);
  [[nodiscard]] bool grants_leases() const {
    return options_.level != Level::access && !options_.exhaustive && !options_.trace &&
           !options_.timeline;
  }
  std::optional<Launch> launch() override;
  void kernel_starts(const void* code) override;
  void kernel_ends() override;
  void driver_did(const DriverEvent& event) override;
  void driver_unseen(const char* why) override;

  // Around the forwarding of a routine. `finish` takes what `begin` returned.
  std::uint64_t begin(const ApiCall& call);
  void finish(const ApiCall& call, std::uint64_t ticket);

  // With `survives`, the storage is given up but has stayed where it was.
  void storage_released(Death death, bool survives);
  // `caller_stack` is the stack pointer of the function that creates it.
  Task task_created(HostAddress caller_stack);
  void task_finished();
  void thread_exits();
  // Publishes what signal handlers have caught, when the process is about to die.
  void report_accesses();

  // For events that only change the model: registration and requirements.
  template <typename Change>
  void change_shadow(const Change& change) {
    const std::scoped_lock held(mutex_);
    make_way(nullptr);
    change(model_.shadow);
  }
  void add_global(const Global& global);
  // Turns levels data and access on. Null without a CPU device; a GPU's plugin is found when it is used.
  void use_plugin(Plugin* cpu);
  // The last library is about to be unregistered, and device memory with it.
  void runtime_stopping();
  // The runtime has shut down and dropped its tables; it may be started again.
  void runtime_stopped();
  void unchecked(Unchecked gap);
  // Kernels run unseen, so the two sides cannot be told apart any more.
  void lose_sight_of_contents(const char* what, const char* why);
  // Without a device the routine answers as for the host, and the program may act on that.
  void answer_differs(const ApiCall& call);

  Naming& naming() { return naming_; }
  Symbols& symbols() { return symbols_; }

  // At exit. Returns the exit status for a program that has itself succeeded.
  int end();

  void before_fork();
  void after_fork(bool in_child);

 private:
  // Runs `work` under the lock and publishes what it found.
  template <typename Work>
  void judge(const Work& work, Visit* visit = nullptr);
  void make_way(const Visit* visit);
  void consider_lease(const Visit& visit, const Verdict& verdict);
  void meet_thread();
  void meet_device(int device);
  bool find_driver(int device);
  void start_plugin(Plugin& plugin);
  void kernel_died(Visit& visit);
  void program_called_driver(const DriverEvent& event, Verdict& verdict);
  void count(Tally::Of what);
  void trace(const Plan& plan);
  void check_arguments(Visit& visit, const Context& context, Verdict& verdict);
  void leave_kernel(Visit& visit, bool before_copies, const Context& context, Verdict& verdict);
  void ask_runtime(int device, Probes& probes);

  Runtime& runtime_;
  const Options options_;
  Symbols& symbols_;
  Publisher publisher_;
  Naming naming_;
  std::array<std::atomic<Counter*>, 4> tallies_{};
  std::atomic<bool> said_unchecked_ = false;
  std::atomic<int> host_device_ = 0;
  const bool sees_heap_;
  std::mutex meeting_;
  std::array<std::atomic<bool>, 256> met_devices_{};
  std::atomic<Traps*> traps_ = nullptr;
  // Kernels that the program has launched itself may be running.
  std::atomic<bool> foreign_kernels_ = false;
  std::atomic<bool> kernel_has_died_ = false;

  ShortLock mutex_;
  Model model_;
  ProcessFacts facts_;
  Lifetimes lifetimes_;
  ContentChecks contents_;
  Timeline timeline_;
  Repeats repeats_;
  Inherited inherited_;
  int unfinished_tasks_ = 0;
  // Events that change the tables: how many have begun, and how many of those have finished.
  std::uint64_t changes_begun_ = 0;
  std::uint64_t changes_finished_ = 0;
};

template <typename Work>
void Session::judge(const Work& work, Visit* visit) {
  Verdict verdict;
  {
    const std::scoped_lock held(mutex_);
    meet_thread();
    model_.host_device = host_device_.load(std::memory_order_relaxed);
    make_way(visit);
    work(Context{model_, model_.shadow, facts_}, verdict);
  }
  if (visit && !verdict.findings.empty()) visit->signature = 0;
  publisher_.publish(verdict);
}

}  // namespace mapsan
