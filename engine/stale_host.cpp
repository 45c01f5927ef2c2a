#include "engine/stale_host.h"

#include "process/heap.h"
#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan::stale_host {
namespace {

using Array = StaleHostData::Array;

ByteMarks stale_bytes_of(Dispatch& dispatch, const Mapping& mapping) {
  ByteMarks stale(mapping.storage());
  dispatch.both_sides.mark_differences(mapping, Difference::stale_on_host, stale);
  return stale;
}

// The mapping is about to go, and its contents have just been compared.
void remember_dropped_changes(Dispatch& dispatch, const Plan& plan, const Mapping& mapping) {
  StaleHostData& all = dispatch.model.stale_host;
  const HostRange storage = mapping.storage();
  const std::vector<HostRange> returning = plan.copied_back(mapping);
  if (without(storage, returning).empty()) return;
  Array made{{Mapped(mapping), mapping.serial, missing_copy_of(mapping),
              dispatch.facts.frame_holding(storage.begin)},
             stale_bytes_of(dispatch, mapping)};
  made.missing.unmapped = plan.construct.site;
  for (const HostRange range : returning) made.marks.clear(range);
  // The end of any other storage would go unnoticed.
  if (!made.marks.any() || (!made.frame && !heap::block_holding(storage.begin) &&
                            !module_holding(storage.begin.value())))
    return;
  for (const Array* old : all.overlapping(storage)) all.remove(*old);
  dispatch.state.tallies.note_stale_array(mapping);
  if (all.size() >= caps::kMostStaleArrays) {
    return dispatch.results.unchecked.push_back(
        {"whether some unmapped arrays go to MPI or to a file with old values",
         "mapsan follows " + caps::number(caps::kMostStaleArrays) + " of them at a time"});
  }
  dispatch.state.mapped_pages.add(storage);
  all.add(std::move(made));
}

// A copy may end in the middle of a granule. Its change must not pass for a store of the program's, which would
// make the rest of the granule fresh.
void read_again(Dispatch& dispatch, Array& array, HostAddress byte) {
  const HostRange granule = array.contents ? array.contents->widen({byte, 1}) : HostRange();
  if (!array.marks.any_in(granule)) return;
  std::vector<std::byte> bytes(granule.size);
  if (dispatch.bytes.read_host(granule.begin, bytes))
    array.contents->note_host_bytes(granule.begin, bytes);
}

}  // namespace

void before_step(Dispatch& dispatch, ConstructRun& run, const Step& step) {
  const Mapping& mapping = *step.mapping;
  const bool leaves = step.action == Action::remove;
  if (step.copy == Copy::to_host) forget(dispatch, step.range);
  if (pages::are_in_use()) {
    if (step.copies()) run.held.emplace_back(any_side(step.range));
    dispatch.state.exact.follow_step_on_gpu(dispatch, run.plan, step);
  } else if (leaves && run.can_compare && mapping.contents &&
             mapping.contents->in(step.range).device_is_newer) {
    remember_dropped_changes(dispatch, run.plan, mapping);
  }
}

void keep_dropped_contents(Dispatch& dispatch, const Plan& plan) {
  if (dispatch.model.stale_host.empty()) return;
  for (const Step& step : plan.latest()) {
    Array* array =
        step.action == Action::remove ? dispatch.model.stale_host.of(*step.mapping) : nullptr;
    if (!array) continue;
    array->contents = std::move(step.mapping->contents);
    for (const HostRange copied : plan.copied_back(*step.mapping)) {
      for (const HostAddress edge : {copied.begin, copied.end() - 1})
        read_again(dispatch, *array, edge);
    }
  }
}

void forget(Dispatch& dispatch, HostRange range) {
  StaleHostData& all = dispatch.model.stale_host;
  for (Array* array : all.overlapping(range)) {
    if (array->marks.clear(range) && !array->marks.any()) all.remove(*array);
  }
}

void guard_changes(Dispatch& dispatch, const Plan& plan, Mapping& mapping, const Site* kernel) {
  ContentsTracker contents = dispatch.contents();
  if (!contents.follow(mapping, plan.shares(mapping)) ||
      !contents.compare(mapping, mapping.storage()))
    return;
  mapping.contents->writer = kernel;
  dispatch.state.exact.mark_stale_on_gpu(dispatch, mapping, stale_bytes_of(dispatch, mapping));
}

}  // namespace mapsan::stale_host
