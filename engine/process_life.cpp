// The life of the runtime and of the process.
#include "engine/contents.h"
#include "engine/copies.h"
#include "engine/handlers.h"
#include "engine/lifetimes.h"

namespace mapsan {

void handle(EngineState& state, const event::GlobalRegistered& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    dispatch.model.shadow.add_global(event.global);
    if (state.exact.is_on()) state.exact.variable_registered(event.global.range);
    // Level access on the CPU device has no use for fingerprints.
    if (state.options.level != Level::map &&
        (!state.exact.is_on() || state.contents.are_compared()))
      dispatch.contents().note_initial(event.global.range, dispatch.bytes);
  });
}

void handle(EngineState& state, const event::LibraryUnloaded& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    dispatch.model.shadow.drop_unloaded_globals(event.library);
    if (state.exact.is_on()) state.exact.library_unloaded(dispatch);
  });
}

void handle(EngineState& state, const event::UnifiedMemoryRequired& /*event*/) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    dispatch.model.shadow.require_unified_shared_memory();
    if (state.exact.is_on()) state.exact.observer()->stop_for_unified_memory();
  });
}

void handle(EngineState& state, const event::MappingsUnseen& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    dispatch.model.shadow.allow_unseen_mappings(event.storage);
  });
}

void handle(EngineState& state, const event::GlobalsUnseen& /*event*/) {
  Dispatch::run(state, [&](Dispatch& dispatch) { dispatch.model.shadow.allow_unseen_mappings(); });
}

void handle(EngineState& state, const event::RuntimeStopping& /*event*/) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    if (state.contents.are_compared()) contents::runtime_stopping(dispatch);
    if (state.exact.is_on()) state.exact.runtime_stopping(dispatch);
  });
}

void handle(EngineState& state, const event::RuntimeStopped& /*event*/) {
  const Environment environment = state.runtime.environment();
  Dispatch::run(state, [&](Dispatch& dispatch) {
    state.lifetimes.report_deferred(dispatch);
    copies::program_ends(dispatch);
    check_leaks(dispatch.context, state.inherited, dispatch.results);
    state.model.shadow.reset(environment);
    if (state.exact.is_on()) state.exact.library_unloaded(dispatch);
    state.model.allocations = {};
    state.model.mapped_in_place.reset();
    state.inherited = {};
  });
  state.drivers.runtime_stopped();
}

void handle(EngineState& state, const event::Forked& /*event*/) {
  state.tallies.after_fork_in_child();
  state.plugins.after_fork_in_child();
  if (state.model.words) state.model.words->after_fork_in_child();
  WrittenPages::after_fork_in_child();
  if (state.exact.observer()) state.exact.after_fork_in_child();
  // The child has one thread, so this needs no lock.
  state.model.operations.clear();
  state.model.ledger = {};
  state.tasks.after_fork_in_child();
  state.kernels.after_fork_in_child();
  state.races.after_fork_in_child();
  state.inherited = {state.model.shadow.next_serial(), state.model.allocations.next_serial()};
}

void handle(EngineState& state, const event::ProgramEnds& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    if (state.exact.is_on()) state.exact.report_unused_copies(dispatch);
    state.lifetimes.report_deferred(dispatch);
    copies::program_ends(dispatch);
    if (!event.inside_construct) check_leaks(dispatch.context, state.inherited, dispatch.results);
  });
}

}  // namespace mapsan
