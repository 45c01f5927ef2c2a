// The routines of the OpenMP API.
#include "engine/audit.h"
#include "engine/contents.h"
#include "engine/copies.h"
#include "engine/handlers.h"
#include "engine/lifetimes.h"
#include "process/heap.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

bool changes_tables(const ApiCall& call) {
  return call.routine == Routine::associate || call.routine == Routine::disassociate;
}

// Blocks that the host can use can be mapped.
void release_host_block(Dispatch& dispatch, const ApiCall& call) {
  const Memory block =
      dispatch.check([&] { return dispatch.context.memory_at(call.target.address); });
  if (block.known() && !block.on_device())
    dispatch.state.lifetimes.release_storage(dispatch, {block.range, call.name, {call.site->pc}},
                                             false);
}

void note_written(Dispatch& dispatch, const Operand& target) {
  const std::uintptr_t address = target.address + target.offset;
  if (target.device == dispatch.model.host_device)
    return contents::program_writes(dispatch, HostRange{HostAddress(address), target.size});
  contents::program_writes(dispatch, DeviceRange{DeviceAddress(address), target.size});
}

}  // namespace

void handle(EngineState& state, const event::RoutineBegins& event) {
  const ApiCall& call = event.call;
  state.tallies.count(Tally::Of::api_calls);
  meet_device(state, call.target.device);
  if (call.routine == Routine::copy) meet_device(state, call.source.device);
  if (state.options.level == Level::access && (!state.exact.observer() || pages::are_in_use()))
    state.tallies.count_not_exact(call.site);
  Dispatch::run(state, [&](Dispatch& dispatch) {
    audit::before_routine(dispatch, call);
    event.table_changes = state.audit.changes().finished;
    if (changes_tables(call)) state.audit.change_begins();
    dispatch.check([&] { check_call(dispatch.context, call, dispatch.results); });
    if (call.routine == Routine::free && dispatch.results.findings.empty())
      release_host_block(dispatch, call);
    if (state.contents.are_compared() &&
        (call.routine == Routine::copy || call.routine == Routine::set))
      note_written(dispatch, call.target);
    if (state.exact.is_on()) state.exact.routine_begins(dispatch, call);
    const bool had_forgotten = state.model.allocations.has_forgotten();
    state.model.apply_call(call);
    if (!had_forgotten && state.model.allocations.has_forgotten()) {
      dispatch.results.unchecked.push_back(
          {"use-after-free and invalid-free for blocks that were freed long ago",
           "mapsan remembers the last " + caps::number(caps::kFreedDeviceBlocks) +
               " freed device blocks"});
    }
  });
}

void handle(EngineState& state, const event::RoutineEnds& event) {
  const ApiCall& call = event.call;
  if (state.options.transfers) copies::routine_ends(state, call, event.taken);
  state.sink.record(call);
  Dispatch::run(state, [&](Dispatch& dispatch) {
    const Context& context = dispatch.context;
    dispatch.check([&] {
      check_query_of_padding(context, call, dispatch.results);
      check_answer(context, call, state.audit.changes().begun == event.table_changes,
                   dispatch.results);
      if (context.unified()) check_allocation_is_separate(context, call, dispatch.results);
    });
    state.model.apply_result(call);
    if (changes_tables(call)) state.audit.change_ends();
    if (call.routine == Routine::associate && call.result == 0) {
      const MappingTable& table = context.shadow.table(call.target.device);
      if (Mapping* mapping = table.starting_at(HostAddress(call.target.address))) {
        state.lifetimes.watch_storage(*mapping, true);
        if (!mapping->name) mapping->name = state.owners.of_association(*call.site);
      }
    }
    if (Allocation* block = call.routine == Routine::allocate
                                ? state.model.allocations.holding(DeviceAddress(call.result))
                                : nullptr)
      block->name = state.owners.of_block(*call.site);
    if (state.exact.is_on()) state.exact.routine_ends(dispatch, call);
    // The CPU device's blocks come from malloc, so the program could give one to free.
    if (call.routine == Routine::allocate && call.result != 0)
      heap::watch_block(HostAddress(call.result));
  });
}

void handle(EngineState& state, const event::RoutineAnswersForHost& event) {
  const ApiCall& call = event.call;
  state.tallies.count(Tally::Of::api_calls);
  Dispatch::run(state, [&](Dispatch& dispatch) {
    Shadow& shadow = state.model.shadow;
    const HostAddress address(call.target.address);
    const bool asks =
        call.routine == Routine::is_present || call.routine == Routine::mapped_pointer;
    if (asks && shadow.holder(call.target.device, address)) return;
    const Memory object = dispatch.context.memory_at(address.value());
    const bool whole = object.kind == Memory::Kind::heap || !object.name.empty();
    shadow.allow_unseen_mappings(
        whole ? object.range : HostRange{address, std::max<std::size_t>(call.target.size, 1)});
    // The host has everything present, and the program may have asked on behalf of other storage too.
    if (!asks || !address || !shadow.knows_all_mappings()) return;
    shadow.allow_unseen_mappings();
    dispatch.results.unchecked.push_back(
        {"not-present and unmapped-pointer, after a query for absent storage",
         "with no device it passes for present, so the program may skip its maps"});
  });
}

}  // namespace mapsan
