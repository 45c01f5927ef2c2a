// gfortran runs a DO CONCURRENT loop on the host, where NVIDIA's compiler may make a kernel of it. Nothing says
// which the program means. So the loop gets the newest values of an array, and both sides get what it stores.
#include "engine/dispatch.h"
#include "engine/exact/exact_check.h"
#include "engine/state.h"
#include "observe/rebuilt/thread.h"

namespace mapsan {

void ExactCheck::copy_newer(Dispatch& dispatch, const Mapping& mapping, Copy direction) {
  CopyPair* pair = pair_of(mapping);
  if (!pair || pair->is_exchanged) return;
  const bool to_host = direction == Copy::to_host;
  std::vector<AnyRange> runs;
  words().states.for_each_run(pair->range(false), [&](AnyRange run, WordState state) {
    const bool is_hosts = state.value() == Value::current || state.is_copy();
    if (to_host ? state.is_stale() : is_hosts) runs.push_back(run);
  });
  WordTransfers moved = transfers(dispatch, *pair, mapping, mapping.site);
  for (const AnyRange host : runs) {
    const AnyRange device = pair->other_side(host, false);
    to_host ? moved.to_host(host, 0) : moved.to_device(host, true);
    pages::move_bytes(to_host ? host.begin : device.begin, to_host ? device : host);
  }
}

// A declare-target variable has no pair until a construct uses it.
std::vector<const Mapping*> ExactCheck::paired_mappings_at(Dispatch& dispatch,
                                                           HostAddress address) {
  Shadow& shadow = dispatch.model.shadow;
  if (shadow.is_exchanged(address) && shadow.devices().empty()) shadow.load_globals(0);
  std::vector<const Mapping*> found;
  for (const int device : shadow.devices()) {
    Mapping* mapping = shadow.table(device).find({address, 1}, false).mapping;
    if (mapping && mapping->origin == Origin::global && shadow.is_exchanged(address) &&
        !pair_of(*mapping)) {
      Probe probe{.host = mapping->host.begin};
      dispatch.unlocked(
          [&] { probe.answer = dispatch.state.runtime.device_address(device, probe.host); });
      const Construct construct{.device = device};
      shadow.locate(Plan(construct), {&probe, 1});
      if (!pair_of(*mapping)) add_pair(dispatch, *mapping, nullptr);
    }
    if (mapping && pair_of(*mapping)) found.push_back(mapping);
  }
  return found;
}

void ExactCheck::take_in_concurrent_loop(Dispatch& dispatch, const Access& access) {
  const HostAddress address(access.bytes.begin.value());
  const std::vector<const Mapping*> mappings = paired_mappings_at(dispatch, address);
  if (mappings.empty()) return;
  for (const Mapping* mapping : mappings) {
    if (access.operation == Access::Operation::store) {
      pair_of(*mapping)->has_concurrent_stores = true;
      stored_by_loops_.push_back(address);
    } else {
      copy_newer(dispatch, *mapping, Copy::to_host);
    }
  }
  const Unchecked updates =
      cap_reached("missing updates of the mapped arrays that DO CONCURRENT loops use",
                  "such a loop may be meant for the host or for the device, so mapsan gives it the "
                  "newest values, and gives both sides what it stores");
  dispatch.results.unchecked.push_back(updates);
}

void ExactCheck::concurrent_loop_ends(Dispatch& dispatch) {
  const rebuilt::Busy busy;
  for (const HostAddress address : std::exchange(stored_by_loops_, {})) {
    for (const Mapping* mapping : paired_mappings_at(dispatch, address)) {
      pair_of(*mapping)->has_concurrent_stores = false;
      copy_newer(dispatch, *mapping, Copy::to_device);
    }
  }
}

}  // namespace mapsan
