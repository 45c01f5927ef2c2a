#pragma once

#include <cstdint>
#include <vector>

#include "checks/checks.h"
#include "interpose/process_facts.h"

namespace mapsan {

// Keeps the model informed of when the host storage of mappings dies. Used under the session's lock.
class Lifetimes {
 public:
  Lifetimes(Model& model, ProcessFacts& facts) : model_(model), facts_(facts) {}

  // Starts watching the storage of new mappings, and notices frames that have returned since the
  // old ones were made.
  void follow(const Plan& plan);
  void follow_association(int device, HostAddress host);

  // With `survives`, the storage is given up but has stayed where it was.
  void released(const Death& death, bool survives, bool tasks_unfinished, Verdict& verdict);
  // An unfinished task may be about to unmap what was freed, so the warning waits for this call.
  void report_deferred(Verdict& verdict);

 private:
  struct Deferred {
    int device;
    HostAddress host;
    std::uint64_t serial;
    Finding finding;
  };

  void watch(Mapping& mapping, bool outlives_construct);
  void notice_return(Mapping& mapping, Counts counts, bool walk);

  Model& model_;
  ProcessFacts& facts_;
  std::vector<Deferred> deferred_;
};

}  // namespace mapsan
