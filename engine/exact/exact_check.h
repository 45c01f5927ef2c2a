#pragma once

#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "checks/map/checks.h"
#include "engine/construct_run.h"
#include "engine/exact/watches.h"
#include "observe/contents/written_pages.h"
#include "observe/rebuilt/observer.h"
#include "shadow/word_facts.h"

namespace mapsan {

class Dispatch;

// Level access, for a program that is rebuilt or not. It applies each event to the record of words, and takes the accesses
// that the observer reports to the checks. Unless they say otherwise, its functions are called only while
// it is on.
class ExactCheck {
 public:
  void start(rebuilt::Observer& observer, Model& model);
  // These three need no lock, and may be called while it is off.
  [[nodiscard]] rebuilt::Observer* observer() const {
    return observer_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool is_on() const { return observer() && !observer()->has_stopped(); }
  [[nodiscard]] bool has_queued_accesses() const {
    return observer() && (observer()->reporter.queued.pending() || observer()->has_lost_accesses);
  }

  // constructs.cpp. The first may be called while it is off.

  bool is_rebuilt(const Site& site);
  void construct_begins(Dispatch& dispatch, ConstructRun& run, const PlanFaults& faults);
  void kernel_starts(Dispatch& dispatch, ConstructRun& run, std::span<const Probe> probes);
  // Before the kernel's mappings are released in the model, and after.
  void kernel_ends(Dispatch& dispatch, ConstructRun& run);
  void kernel_left(Dispatch& dispatch, ConstructRun& run);
  void construct_ends(Dispatch& dispatch, ConstructRun& run);

  // storage.cpp

  void variable_registered(HostRange variable);
  // Before the call is forwarded, and after. A call that has a finding is not followed.
  void routine_begins(Dispatch& dispatch, const ApiCall& call);
  void routine_ends(Dispatch& dispatch, const ApiCall& call);
  void buffer_passed(Dispatch& dispatch, const Buffer& buffer);
  void storage_released(Dispatch& dispatch, HostRange storage);
  void releases_unseen(Dispatch& dispatch);
  // Whether the end of this storage would go unnoticed.
  [[nodiscard]] bool may_end_unseen(Dispatch& dispatch, HostRange storage) const;
  // The device's images are about to go.
  void runtime_stopping(Dispatch& dispatch);
  void library_unloaded(Dispatch& dispatch);
  // For the bytes that a nowait construct has copied back, until something waits for it.
  void mark_not_awaited(const ByteMarks& copied);
  void forget_not_awaited(HostRange range);

  // guards.cpp. These two begin and end each event, also while it is off.

  void catch_up(Dispatch& dispatch);
  void guard_words(Dispatch& dispatch);

  // gpus.cpp

  // `stale` are the bytes of the mapping that the device has changed last.
  void mark_stale_on_gpu(Dispatch& dispatch, const Mapping& mapping, const ByteMarks& stale);
  void forget_stale_on_gpu(HostRange range);
  // Before the runtime carries it out.
  void follow_step_on_gpu(Dispatch& dispatch, const Plan& plan, const Step& step);

  // accesses.cpp

  // One that the calling thread is making.
  rebuilt::Answer take_from_thread(Dispatch& dispatch, Access access);
  // Those that signal handlers have made, or that came while their thread was inside mapsan.
  void take_queued(Dispatch& dispatch, const Site* routine = nullptr);
  void report_unused_copies(Dispatch& dispatch);

  // concurrent_loops.cpp

  void concurrent_loop_ends(Dispatch& dispatch);

  void after_fork_in_child();

 private:
  struct RunningKernel {
    ConstructRun* run;
    std::thread::id thread;
    // Another kernel has run beside it.
    bool had_company = false;
  };
  struct KnownCopy {
    std::shared_ptr<const FirstCopy> first;
    bool is_reported = false;
  };

  [[nodiscard]] Words& words() const { return observer()->words; }
  // Null unless the mapping's words are followed.
  [[nodiscard]] CopyPair* pair_of(const Mapping& mapping) const;
  WordTransfers transfers(CopyPair& pair) const { return {words(), pair, {}}; }
  // For a transfer at `site`, which may copy bad bytes.
  WordTransfers transfers(Dispatch& dispatch, CopyPair& pair, const Mapping& mapping,
                          const Site* site, bool sends_no_change = false);

  // constructs.cpp
  CopyPair* add_pair(Dispatch& dispatch, Mapping& mapping, const Plan* made_by);
  void remove_pair(CopyPair& pair);
  void forget_pair(CopyPair& pair);
  void before_copies(Dispatch& dispatch, ConstructRun& run);
  void after_copies(Dispatch& dispatch, ConstructRun& run);
  bool is_reset(const Model& model, const Mapping& mapping, CopyPair& pair, HostRange range,
                const Site* site);
  AnyRange send(WordTransfers& moved, AnyRange range, bool is_reset);
  void copy(Dispatch& dispatch, Mapping& mapping, HostRange range, Copy direction, const Site* site,
            bool is_update);
  void unmap(Dispatch& dispatch, Mapping& mapping, const Site* site);
  void judge_firstprivate(Dispatch& dispatch, const Construct& kernel);
  void tell_observer_of_kernels();
  void take_awaited_uses(Dispatch& dispatch, ConstructRun& run);

  // comparing.cpp
  void compare(Dispatch& dispatch, CopyPair& pair, AnyRange range, bool on_device,
               std::optional<Cause> cause);
  void find_unseen_stores(Dispatch& dispatch, const ConstructRun& run,
                          std::span<Mapping* const> mappings, const Site* kernel);
  void compare_both_sides(Dispatch& dispatch, const Mapping& mapping, HostRange range);

  // guards.cpp
  void end_watches();
  void watch_storage(Dispatch& dispatch, AnyRange range);
  void watch_copied(Dispatch& dispatch, AnyRange range);
  void review_watches(const Mapping& mapping, CopyPair& pair);
  void review_watches(std::span<Mapping* const> mappings);
  [[nodiscard]] std::vector<AnyRange> guarded_parts(AnyRange range, AnyAddress place) const;
  void doubt_unguarded(AnyRange range);
  void doubt_unguarded_copies(std::span<Mapping* const> mappings);
  void find_unset_results(Dispatch& dispatch, const Mapping& mapping, CopyPair& pair,
                          HostRange range, const Site* site);

  // accesses.cpp
  rebuilt::Answer take(Dispatch& dispatch, const Access& access);
  [[nodiscard]] const RunningKernel* kernel_of(Dispatch& dispatch, const Access& access) const;
  // `known` is the mapping whose device copy has the bytes, where the model may have removed it already.
  WordFacts facts_of(Dispatch& dispatch, const Access& access, const Mapping* known = nullptr);
  const Mapping* slice_left(const Context& context, const Plan& kernel, const Allocation& pool,
                            DeviceAddress address);
  // For the place where a fix has to name the array. `calls` are the return addresses there.
  void add_local_name(Dispatch& dispatch, std::span<const std::uintptr_t> calls, bool is_store,
                      WordFacts& facts);
  static void add_component(Dispatch& dispatch, const Access& access, WordFacts& facts);
  void add_host_facts(Dispatch& dispatch, const Access& access, WordFacts& facts);
  void add_device_facts(Dispatch& dispatch, const Access& access, const Mapping* mapping,
                        WordFacts& facts);
  void add_facts_for_kernel(Dispatch& dispatch, const Access& access, WordFacts& facts);
  [[nodiscard]] bool is_hosts_stack(Dispatch& dispatch, HostAddress address, HostRange stack) const;
  void note_first_copy(Cause number, FirstCopy first);

  // concurrent_loops.cpp
  std::vector<const Mapping*> paired_mappings_at(Dispatch& dispatch, HostAddress address);
  void take_in_concurrent_loop(Dispatch& dispatch, const Access& access);
  void copy_newer(Dispatch& dispatch, const Mapping& mapping, Copy direction);

  // kernel_races.cpp
  void judge_races(Dispatch& dispatch, const ConstructRun& run);

  // pools.cpp
  bool has_pointer_into(const Context& context, const Plan& kernel, const Allocation& pool);

  std::atomic<rebuilt::Observer*> observer_ = nullptr;
  boost::unordered_flat_map<const Site*, bool> rebuilt_sites_;
  const Model* model_ = nullptr;
  // Of each side.
  std::map<const CopyPair*, std::array<WrittenPages, 2>> written_pages_;
  Watches watches_;
  bool releases_are_unseen_ = false;
  std::vector<RunningKernel> kernels_;
  // The device copies whose address a use_device_ptr or use_device_addr region has now.
  std::vector<DeviceAddress> addresses_given_;
  // As CopyPair::item: those of which the host has fetched values, and has sent no changes of its own since.
  boost::unordered_flat_set<std::uintptr_t> fetched_items_;
  // What an update has sent over the device's changes since the last kernel.
  std::vector<HostRange> overwritten_;
  // A byte of each mapping that has `has_concurrent_stores`.
  std::vector<HostAddress> stored_by_loops_;
  EarlierAssociations earlier_associations_;
  // The kernels that were found to have a pointer into a pool, and the serial number of that pool.
  boost::unordered_flat_set<std::pair<const Site*, std::uint64_t>> pools_with_pointers_;
  // What the code at a return address calls an array that was mapped under a name.
  boost::unordered_flat_map<std::pair<std::uintptr_t, const Name*>, LocalName> local_names_;
  // By their numbers.
  std::vector<KnownCopy> copies_;
  // For a device block that no construct has named: what the caller of a routine calls it. By the sites of
  // that call and of the allocation.
  std::map<std::pair<const Site*, const Site*>, Name> names_;
};

}  // namespace mapsan
