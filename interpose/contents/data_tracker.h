#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "checks/checks.h"
#include "checks/contents.h"
#include "interpose/contents/sides.h"

namespace mapsan {

// Level data: follows the contents of mappings across constructs. Used under the session's lock.
// `due` says whether the budget admits the construct; if not, what it copies is forgotten.
class DataTracker {
 public:
  DataTracker(Sides& sides, Program& program, bool fine)
      : sides_(sides), program_(program), fine_(fine) {}

  // A declare-target variable starts out equal on both sides, long before any construct.
  void note_initial(HostRange global);

  // For the plan's latest steps: before the runtime carries them out, and after.
  void before(const Plan& plan, bool due, Verdict& verdict);
  void after(const Plan& plan, bool due);

  void kernel_event() { ++kernel_events_; }
  [[nodiscard]] std::uint64_t kernel_events() const { return kernel_events_; }
  // Judges the copies that were skipped for the kernel that has just ended.
  void after_kernel(const Plan& plan, Verdict& verdict);
  // At exit, what is still mapped is dropped.
  // Mappings with a serial number below `first_own` are left to the parent process.
  void at_exit(const Shadow& shadow, std::uint64_t first_own, Verdict& verdict);

  // Makes sure that the mapping has contents. False if it cannot be followed, by the plan or at all.
  bool follow(Mapping& mapping, std::uint32_t own_uses);
  void observe(Mapping& mapping, HostRange range);

 private:
  void judge_copy_back(const Plan& plan, const Step& step, Verdict& verdict);
  void judge_dropped(const Plan& plan, Mapping& mapping, HostRange range, bool unmapped,
                     Verdict& verdict);
  void judge_skipped_to(Mapping& mapping, int device, Verdict& verdict);
  void note_skip(const Plan& plan, const Step& step, bool due);
  [[nodiscard]] std::size_t granule(std::size_t size) const;
  [[nodiscard]] bool is_worth_following(const Plan& plan, const Step& created) const;

  Sides& sides_;
  Program& program_;
  bool fine_;
  std::uint64_t kernel_events_ = 0;
  absl::btree_map<HostAddress, std::unique_ptr<Contents>> initial_;
};

}  // namespace mapsan
