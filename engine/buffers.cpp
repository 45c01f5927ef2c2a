// Buffers that the program hands to MPI or to the operating system.
#include "engine/buffers.h"

#include <bit>

#include "engine/handlers.h"
#include "engine/stale_host.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// The first calls from each place are checked, and after those the powers of two.
bool within_budget(EngineState& state, const Buffer& buffer) {
  const std::uint64_t call = state.buffers.count_call(buffer.pc);
  return state.options.exhaustive || call <= caps::kCheckedBufferCalls || std::has_single_bit(call);
}

// The live mappings, on any device, that a kernel may have changed in this range.
std::vector<Mapping*> mappings_in(const Dispatch& dispatch, HostRange range) {
  std::vector<Mapping*> found;
  for (const int device : dispatch.model.shadow.devices()) {
    for (Mapping* mapping : dispatch.model.shadow.table(device).overlapping(range)) {
      if (mapping->contents && mapping->users == 0 &&
          (dispatch.state.devices.is_in_process(device) || dispatch.is_only_thread()))
        found.push_back(mapping);
    }
  }
  return found;
}

std::vector<Mapping*> compare_mappings(Dispatch& dispatch, HostRange range) {
  for (const Mapping* mapping : mappings_in(dispatch, range)) dispatch.bytes.want(*mapping, range);
  dispatch.fetch();
  std::vector<Mapping*> mappings = mappings_in(dispatch, range);
  std::erase_if(mappings,
                [&](Mapping* mapping) { return !dispatch.contents().follow(*mapping, false); });
  for (Mapping* mapping : mappings) dispatch.contents().compare(*mapping, range);
  return mappings;
}

void check_outgoing(Dispatch& dispatch, const Buffer& buffer, HostRange hull) {
  if (!within_budget(dispatch.state, buffer)) {
    dispatch.results.unchecked.push_back(
        {"stale data in some calls of MPI or of output",
         "after " + caps::number(caps::kCheckedBufferCalls) +
             " calls from one place, ever fewer are checked; --exhaustive lifts that limit"});
    return;
  }
  for (const Mapping* mapping : compare_mappings(dispatch, hull)) {
    if (!check_buffer(dispatch.context, buffer, *mapping, dispatch.results)) continue;
    // The call itself may read the bytes, which is no second mistake.
    mapping->contents->skipped_from.reset();
    stale_host::forget(dispatch, hull);
  }
  for (const StaleHostData::Array* array : dispatch.model.stale_host.overlapping(hull)) {
    if (check_buffer(dispatch.context, buffer, *array, dispatch.results))
      stale_host::forget(dispatch, array->mapped.storage);
  }
}

// A device address is legal, but not while the construct that fills its memory may still be under way.
void check_device_buffer(Dispatch& dispatch, const event::BufferLent& event) {
  if (dispatch.model.operations.empty()) return;
  for (const HostRange range : event.buffer.ranges) {
    const DeviceAddress address(range.begin.value());
    const Mapping* copy = dispatch.model.copy_holding(address);
    if (!copy) continue;
    const HostRange part{copy->on_host(address), range.size};
    for (Operation& each : dispatch.model.operations.begun()) {
      if (has_finished(event.past, each.id) ||
          !check_device_buffer(dispatch.context, event.buffer, *copy, part, each, dispatch.results))
        continue;
      each.is_reported = true;
      return;
    }
  }
}

void note_incoming(Dispatch& dispatch, const Buffer& buffer, HostRange hull) {
  constexpr std::size_t kCalls = 24;
  for (const HostRange range : buffer.ranges) stale_host::forget(dispatch, range);
  if (!within_budget(dispatch.state, buffer)) return dispatch.contents().forget(hull);
  // What the kernels have changed so far must not later pass for newer than these bytes.
  for (const Mapping* mapping : compare_mappings(dispatch, hull)) {
    for (const HostRange range : buffer.ranges) mapping->contents->note_host_write(range);
    if (!dispatch.state.trapping.is_on()) continue;
    std::vector<Receipt>& received = mapping->contents->received;
    if (received.size() == caps::kRememberedReceives) received.erase(received.begin());
    received.push_back({hull, buffer.routine, dispatch.state.process.calls(kCalls)});
  }
}

}  // namespace

void handle(EngineState& state, const event::BufferLent& event) {
  const Buffer& buffer = event.buffer;
  if (buffer.ranges.empty() || std::ranges::any_of(buffer.ranges, &HostRange::wraps)) return;
  HostRange hull = buffer.ranges.front();
  for (const HostRange range : buffer.ranges) hull = hull.hull(range);
  Dispatch::run(state, [&](Dispatch& dispatch) {
    if (state.exact.is_on()) {
      if (buffer.use == Buffer::Use::sent || buffer.use == Buffer::Use::written_to_file)
        check_device_buffer(dispatch, event);
      state.exact.buffer_passed(dispatch, buffer);
    }
    if (!state.contents.are_compared()) return;
    state.trapping.report_accesses(dispatch);
    if (buffer.use != Buffer::Use::received) stale_host::note_read(dispatch, hull);
    if (buffer.use == Buffer::Use::received) {
      note_incoming(dispatch, buffer, hull);
    } else if (buffer.use != Buffer::Use::lent) {
      check_device_buffer(dispatch, event);
      check_outgoing(dispatch, buffer, hull);
    }
    HostTraps* traps = state.trapping.host();
    if (!traps) return;
    traps->lend(event.loan = state.buffers.next_number(), buffer.ranges);
    state.trapping.place_watches(state.model);
  });
}

void handle(EngineState& state, const event::LoanEnds& event) {
  Dispatch::run(state, [&](Dispatch& /*dispatch*/) {
    if (HostTraps* traps = state.trapping.host()) traps->end_loan(event.loan);
  });
}

}  // namespace mapsan
