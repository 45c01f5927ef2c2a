// Buffers that the program hands to MPI or to the operating system.
#include "checks/data/checks.h"
#include "engine/handlers.h"
#include "engine/stale_host.h"

namespace mapsan {
namespace {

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
void check_device_buffer(Dispatch& dispatch, const event::BufferPassed& event) {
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
  for (const HostRange range : buffer.ranges) stale_host::forget(dispatch, range);
  // What the kernels have changed so far must not later pass for newer than these bytes.
  for (const Mapping* mapping : compare_mappings(dispatch, hull)) {
    for (const HostRange range : buffer.ranges) mapping->contents->note_host_write(range);
  }
}

}  // namespace

void handle(EngineState& state, const event::BufferPassed& event) {
  const Buffer& buffer = event.buffer;
  if (buffer.ranges.empty() || std::ranges::any_of(buffer.ranges, &HostRange::wraps)) return;
  HostRange hull = buffer.ranges.front();
  for (const HostRange range : buffer.ranges) hull = hull.hull(range);
  Dispatch::run(state, [&](Dispatch& dispatch) {
    const bool goes_out = buffer.use != Buffer::Use::received;
    if (goes_out) check_device_buffer(dispatch, event);
    if (state.exact.is_on()) state.exact.buffer_passed(dispatch, buffer);
    if (!state.contents.are_compared()) return;
    if (!goes_out) return note_incoming(dispatch, buffer, hull);
    if (!state.exact.is_on()) check_outgoing(dispatch, buffer, hull);
  });
}

}  // namespace mapsan
