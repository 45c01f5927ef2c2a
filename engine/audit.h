#pragma once

#include <cstdint>

#include "shadow/api_call.h"
#include "shadow/plan.h"

namespace mapsan {

class Dispatch;

// Tells whether an answer of the runtime's can be held against the model.
class AuditState {
 public:
  // Counts the events that change the mapping tables.
  struct TableChanges {
    std::uint64_t begun = 0;
    std::uint64_t finished = 0;

    bool operator==(const TableChanges&) const = default;
  };

  void change_begins() { ++changes_.begun; }
  void change_ends() { ++changes_.finished; }
  [[nodiscard]] TableChanges changes() const { return changes_; }

  // A runtime that has confirmed a mapping has not chosen zero-copy.
  void note_confirmed_mapping() { runtime_keeps_mappings_ = true; }
  [[nodiscard]] bool runtime_keeps_mappings() const { return runtime_keeps_mappings_; }

 private:
  TableChanges changes_;
  bool runtime_keeps_mappings_ = false;
};

}  // namespace mapsan

// On a runtime that the test suite does not run, the shadow's rules come from reading its source, or
// from a neighbouring version. So the runtime is asked whether the storage that a construct names is
// present, before and after the construct. Where it disagrees, that storage is in doubt for good.
//
// All but `latest_steps` may let go of the lock of the model.
namespace mapsan::audit {

// Before the plan is applied. On any runtime, this also deals with map types that are not known.
void before_construct(Dispatch& dispatch, const Plan& plan);
// Before the checks read those steps.
void latest_steps(Dispatch& dispatch, const Plan& plan);
// Before the plan is settled.
void after_construct(Dispatch& dispatch, const Plan& plan);
void before_routine(Dispatch& dispatch, const ApiCall& call);

}  // namespace mapsan::audit
