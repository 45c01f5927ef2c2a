#pragma once

#include <optional>

#include "cli/options.h"
#include "interpose/contents/access_tracker.h"
#include "interpose/contents/data_tracker.h"
#include "interpose/contents/markers.h"
#include "shadow/budget.h"

namespace mapsan {

// What levels data and access keep of a construct while it runs.
struct ContentVisit {
  // Whether the budget admits it.
  bool due = false;
  bool kernel_seen = false;
  Trapping trapping;
};

// Levels data and access, as the session sees them: the moments of a construct, in order. Used under
// the session's lock. Without a reader, or at level map, each of these does nothing.
class ContentChecks {
 public:
  ContentChecks(const Options& options, const Model& model, Program& program,
                const Devices& devices)
      : level_(options.level),
        exhaustive_(options.exhaustive),
        model_(model),
        program_(program),
        devices_(devices),
        data_(sides_, program, options.level == Level::access),
        markers_(devices, model, program) {}

  // `traps` is null unless level access is asked for and the plugin has it.
  void use(Sides::DeviceReader reader, Traps* traps);
  [[nodiscard]] bool active() const { return level_ != Level::map && sides_.read_device; }
  void note_global(HostRange global);

  // Returns false if the budget leaves the construct out.
  bool begin(const Plan& plan, ContentVisit& visit, Verdict& verdict);
  void kernel_starts(const Context& context, const Plan& plan, const void* code,
                     ContentVisit& visit, Verdict& verdict);
  // Before the exit half is applied, and after.
  void kernel_ends(const Plan& plan, ContentVisit& visit, Verdict& verdict);
  void kernel_left(const Plan& plan, ContentVisit& visit, bool before_copies, Verdict& verdict);
  void finish(const Plan& plan, const ContentVisit& visit, Verdict& verdict);

  // For the launches that are repeated without these calls.
  Budget& budget() { return budget_; }
  void kernels_ran() { data_.kernel_event(); }

  // Before a routine of the API is forwarded.
  void call(const ApiCall& call, Verdict& verdict);
  // The program has called the driver itself.
  void driver_did(const DriverEvent& event, Verdict& verdict);
  void storage_released(const Death& death, Verdict& verdict);
  [[nodiscard]] bool has_accesses() const { return access_ && access_->has_accesses(); }
  void report_accesses(Verdict& verdict);
  void at_exit(std::uint64_t first_own, Verdict& verdict);

 private:
  void written_by_hand(std::optional<int> on_device, HostRange written, Verdict& verdict);
  std::vector<Suspect> find_host_pointers(const Context& context, const Plan& plan,
                                          Verdict& verdict);

  Level level_;
  bool exhaustive_;
  const Model& model_;
  Program& program_;
  const Devices& devices_;
  Budget budget_;
  Sides sides_;
  DataTracker data_;
  Markers markers_;
  std::optional<AccessTracker> access_;
};

}  // namespace mapsan
