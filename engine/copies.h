#pragma once

#include <chrono>
#include <map>

#include "engine/construct_run.h"
#include "shadow/api_call.h"

namespace mapsan {

class Dispatch;
struct EngineState;

// What the advice on copies remembers, apart from the model's ledger.
class CopiesState {
 public:
  void note_mapping(const Mapping& mapping) {
    globals_have_pointers_ |= mapping.origin == Origin::global && mapping.attachments;
  }
  // If a declare-target variable has an attached pointer, any kernel may reach any mapping.
  [[nodiscard]] bool globals_have_pointers() const { return globals_have_pointers_; }

  // The copies back that the host has not been seen to read, by their first bytes. They do not overlap.
  std::map<HostAddress, Fetched> unread;

 private:
  bool globals_have_pointers_ = false;
};

}  // namespace mapsan

// With --transfers: counts and times each copy and allocation, and finds out which are needless.
namespace mapsan::copies {

// For the plan's latest steps, just before the runtime carries them out. Without `can_compare` the bytes
// are only counted.
void begin(Dispatch& dispatch, ConstructRun& run, bool can_compare);
// The runtime has made them. Needs no lock.
void end(EngineState& state, ConstructRun& run);
// At level access: the kernel's first read of what was sent is caught.
void kernel_starts(Dispatch& dispatch, ConstructRun& run);
// Before the kernel's mappings are released in the model.
void kernel_ends(Dispatch& dispatch, const ConstructRun& run);
// At level access: from now on the host's first read of what was copied back is caught.
void construct_ends(Dispatch& dispatch, const ConstructRun& run);
// The range is about to be overwritten or freed or, with `is_used`, to serve a purpose.
void stop_awaiting_read(Dispatch& dispatch, HostRange range, bool is_used);

void routine_ends(EngineState& state, const ApiCall& call, std::chrono::nanoseconds taken);
void program_ends(Dispatch& dispatch);

}  // namespace mapsan::copies
