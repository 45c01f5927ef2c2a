#include "engine/audit.h"

#include <algorithm>

#include "engine/dispatch.h"

namespace mapsan::audit {
namespace {

bool is_needed(const Shadow& shadow) {
  return !shadow.traits().tested && !shadow.environment().simulated &&
         !shadow.environment().is_virtual;
}

void distrust(Dispatch& dispatch, const Plan& plan, const std::vector<HostRange>& storage) {
  for (const HostRange range : storage)
    dispatch.model.shadow.distrust(plan.construct.device, range);
}

// Empty if another thread has changed the tables meanwhile.
PresenceQuestions ask_runtime(Dispatch& dispatch, const Plan& plan) {
  EngineState& state = dispatch.state;
  PresenceQuestions questions = presence_questions(dispatch.model.shadow, plan);
  if (questions.empty()) return {};
  const AuditState::TableChanges changes = state.audit.changes();
  dispatch.unlocked([&] {
    for (PresenceQuestion& each : questions) {
      each.runtime_has_it =
          static_cast<bool>(state.runtime.device_address(plan.construct.device, each.address));
    }
  });
  if (changes != state.audit.changes()) return {};
  const auto confirms_clause = [&](const PresenceQuestion& each) {
    const Mapping* mapping = dispatch.model.shadow.holder(plan.construct.device, each.address);
    return each.runtime_has_it && mapping && !mapping->counts.infinite() && !mapping->close;
  };
  if (std::ranges::any_of(questions, confirms_clause)) state.audit.note_confirmed_mapping();
  return questions;
}

void compare(Dispatch& dispatch, const Plan& plan, const PresenceQuestions& answered) {
  distrust(dispatch, plan,
           disputed_storage(dispatch.model.shadow, plan, answered,
                            dispatch.state.tasks.has_unfinished_nowait(), dispatch.results));
}

}  // namespace

void before_construct(Dispatch& dispatch, const Plan& plan) {
  const Shadow& shadow = dispatch.model.shadow;
  distrust(dispatch, plan, storage_of_unknown_types(shadow, plan.construct, dispatch.results));
  if (is_needed(shadow)) compare(dispatch, plan, ask_runtime(dispatch, plan));
}

void latest_steps(Dispatch& dispatch, const Plan& plan) {
  const Shadow& shadow = dispatch.model.shadow;
  distrust(dispatch, plan, storage_of_doubtful_abort(shadow, plan));
  distrust(dispatch, plan, storage_that_order_decides(shadow, plan, dispatch.results));
}

void after_construct(Dispatch& dispatch, const Plan& plan) {
  if (!is_needed(dispatch.model.shadow)) return;
  PresenceQuestions answered = ask_runtime(dispatch, plan);
  // A runtime that has never kept a mapping may have chosen zero-copy, which has its own check.
  if (!dispatch.state.audit.runtime_keeps_mappings())
    std::erase_if(answered, [](const PresenceQuestion& each) { return !each.runtime_has_it; });
  compare(dispatch, plan, answered);
}

void before_routine(Dispatch& dispatch, const ApiCall& call) {
  const bool uses_table =
      call.routine == Routine::is_present || call.routine == Routine::mapped_pointer ||
      call.routine == Routine::associate || call.routine == Routine::disassociate;
  const int device = call.target.device;
  if (!uses_table || !is_needed(dispatch.model.shadow) || device < 0 ||
      device >= dispatch.model.host_device)
    return;
  const Construct about{.device = device,
                        .items = {Item{.range = {HostAddress(call.target.address), 1}}}};
  const Plan plan(about);
  compare(dispatch, plan, ask_runtime(dispatch, plan));
}

}  // namespace mapsan::audit
