#pragma once

#include <atomic>
#include <vector>

#include "checks/access/checks.h"
#include "engine/construct_run.h"
#include "plugins/loader.h"

namespace mapsan {

class Dispatch;

// Level access: tells the traps what to catch, and takes what they have caught to the model and the
// checks. Until it has traps, each call does nothing.
class Trapping {
 public:
  void use(const PluginLoader::Started& traps);
  [[nodiscard]] HostTraps* host() const { return host_.load(std::memory_order_acquire); }
  [[nodiscard]] bool is_on() const { return host() != nullptr; }
  // Needs no lock.
  [[nodiscard]] bool has_accesses() const {
    return is_on() && (host()->has_accesses() || (device() && device()->has_accesses()));
  }

  // See DeviceTraps.
  void open_for_system(DeviceRange range) const {
    if (device()) device()->open_for_system(range);
  }

  // For the plan's latest steps, before the runtime carries them out.
  void before_copies(Dispatch& dispatch, ConstructRun& run);
  void kernel_starts(Dispatch& dispatch, ConstructRun& run, const void* code,
                     std::vector<SuspectPointer> suspects);
  // Before the kernel's mappings are released in the model.
  void kernel_ends(Dispatch& dispatch, ConstructRun& run);
  void construct_ends();
  // After any change of the stale host data.
  void place_watches(const Model& model);
  void after_fork_in_child(const Model& model);

  void report_accesses(Dispatch& dispatch) {
    if (has_accesses()) report_accesses_and_limits(dispatch, nullptr);
  }
  // `kernel` is the site of the kernel that this thread has just run, if any.
  void report_accesses_and_limits(Dispatch& dispatch, const Site* kernel);

 private:
  // The kernel that is running, or has just ended.
  struct WatchedKernel {
    const Site* site = nullptr;
    std::vector<SuspectPointer> suspects;
  };

  void report(Dispatch& dispatch, const TrappedAccess& trapped, const Site* kernel) const;
  void record_stale_words(Dispatch& dispatch, const ConstructRun& run, const Mapping& mapping,
                          bool is_compared, Armed& block);
  void forget_stale_words(const Model& model, const ConstructRun& run);
  void trap_variables(const Dispatch& dispatch, const ConstructRun& run);

  [[nodiscard]] DeviceTraps* device() const { return device_.load(std::memory_order_acquire); }

  std::atomic<HostTraps*> host_ = nullptr;
  std::atomic<DeviceTraps*> device_ = nullptr;
  // The latest kernel that is running, and a stale byte of each declare-target variable that it may read.
  WatchedKernel kernel_;
  std::vector<Watch> stale_globals_;
  bool has_watches_ = false;
  // The device copies whose stale words are in the record, each with the running kernel that has put them there.
  std::vector<std::pair<DeviceRange, const ConstructRun*>> recorded_;
};

}  // namespace mapsan
