#include "engine/stale_host.h"

#include <algorithm>

#include "engine/word_record.h"
#include "process/heap.h"
#include "process/modules.h"
#include "shadow/caps.h"
#include "shadow/unset_data.h"

namespace mapsan::stale_host {
namespace {

using Array = StaleHostData::Array;

constexpr HostRange kEverywhere{HostAddress(), PTRDIFF_MAX};

void remove(Dispatch& dispatch, const Array& array) {
  if (array.unread && !array.marks->may_be_read && !array.marks->any())
    dispatch.state.sink.charge({*array.unread, Figure::never_read, array.mapped.storage.size}, {});
  if (HostTraps* traps = dispatch.state.trapping.host()) traps->unguard(array.mapped.storage.begin);
  word_record::forget(array.marks->states(), any_side(array.mapped.storage));
  dispatch.model.stale_host.remove(array);
}

bool is_writable_global(HostRange storage) {
  return std::ranges::any_of(loaded_modules(), [&](const LoadedModule& module) {
    // A library could be unloaded with its pages closed.
    return *module.path == '\0' && module.contains(storage.begin.value()) &&
           storage.begin.value() >= module.data_begin;
  });
}

// Returns false if the end of the storage would go unnoticed, or its pages may not be writable.
bool find_pages(Dispatch& dispatch, Array& array) {
  const HostRange storage = array.mapped.storage;
  if (dispatch.state.process.stacks.stack_holding(storage.begin)) {
    array.frame = dispatch.facts.frame_holding(storage.begin);
    array.may_close_shared_pages =
        array.frame && dispatch.state.trapping.is_on() &&
        std::ranges::none_of(loaded_modules(), &LoadedModule::runs_code_on_stack);
    return array.frame.has_value();
  }
  if (const std::optional<heap::Block> block = heap::block_holding(storage.begin)) {
    if (!block->pages && block->range.contains(storage))
      array.own_pages = block->own_pages
                            ? pages_around(storage)
                            : pages_inside(block->range).intersection(pages_around(storage));
    return true;
  }
  if (dispatch.state.trapping.is_on() && is_writable_global(storage)) {
    array.own_pages = pages_inside(storage);
    array.may_close_shared_pages = true;
  }
  return module_holding(storage.begin.value()).has_value();
}

void guard(Dispatch& dispatch, const Array& array) {
  if (HostTraps* traps = dispatch.state.trapping.host()) {
    traps->guard({array.marks, array.own_pages, array.may_close_shared_pages, array.frame});
  }
}

// Null if the record has no room for the storage.
std::shared_ptr<HostMarks> marks_for(Dispatch& dispatch, HostRange storage) {
  std::shared_ptr<HostMarks> marks;
  word_record::try_to_change(dispatch.results, [&] {
    marks = std::make_shared<HostMarks>(word_record::states_of(dispatch.model), storage);
  });
  return marks;
}

// Makes the mapping's array, which is about to get marks on these bytes. Null if it cannot be followed.
Array* add_array(Dispatch& dispatch, const Mapping& mapping, const ByteMarks& bytes) {
  StaleHostData& all = dispatch.model.stale_host;
  for (const Array* old : all.overlapping(mapping.storage())) {
    // What the last copy back has brought is all out of date now, so the host has no more use for it.
    if (old->unread && bytes.unmarked_bytes(old->mapped.storage) == 0) old->marks->clear_all();
    remove(dispatch, *old);
  }
  if (all.all().size() >= caps::kMostStaleArrays) {
    dispatch.results.unchecked.push_back(
        {"the host's reads of some stale arrays",
         "mapsan follows " + caps::number(caps::kMostStaleArrays) + " of them at a time"});
    return nullptr;
  }
  Array made{{Mapped(mapping), mapping.serial}};
  made.is_exchanged = dispatch.model.shadow.is_exchanged(mapping.host.begin);
  // Watchpoints see every store, so they are safe on any storage.
  if (!find_pages(dispatch, made) && !dispatch.state.trapping.is_on()) return nullptr;
  made.marks = marks_for(dispatch, mapping.storage());
  if (!made.marks) return nullptr;
  dispatch.state.mapped_pages.add(mapping.storage());
  return &all.add(std::move(made));
}

// The array's marks are up to date with the mapping, whatever has happened to the earlier ones.
void guard_anew(Dispatch& dispatch, const Mapping& mapping, Array& array) {
  array.marks->cleared_by_trap = array.marks->may_be_read = false;
  array.contents.reset();
  if (mapping.contents) array.missing = missing_copy_of(mapping);
  guard(dispatch, array);
}

void clear(Dispatch& dispatch, Array& array, HostRange range) {
  if (!array.marks->clear(range)) return;
  if (!array.marks->any()) return remove(dispatch, array);
  if (HostTraps* traps = dispatch.state.trapping.host()) traps->suspend(array.mapped.storage);
}

// An update in the wrong direction looks like one that resets an array. The difference shows if the host
// uses the bytes before the next kernel, so their marks stay until then. That takes traps, which must have seen
// all of the host's stores.
bool stays_stale(Dispatch& dispatch, const ConstructRun& run, const Step& step, Array& array) {
  const Contents* contents = step.mapping->contents.get();
  if (step.phase != Phase::update || step.item->piece || !run.within_budget || !contents ||
      !dispatch.state.trapping.is_on() || array.copied_unset || array.missing.overwritten_at ||
      array.marks->may_be_read || !array.marks->any_in(step.range) ||
      contents->in(step.range).host_changed)
    return false;
  array.missing.overwritten_at = run.plan.construct.site;
  array.missing.overwritten = step.range;
  array.contents = contents->clone();
  dispatch.model.stale_host.any_overwritten = true;
  return true;
}

// A copy of bytes or short numbers may end in the middle of a word. Its change must not pass for a store
// of the program's, which would make the rest of the word fresh.
void read_again(Dispatch& dispatch, Array& array, HostAddress byte) {
  const HostRange word = array.contents ? array.contents->widen({byte, 1}) : HostRange();
  if (!array.marks->any_in(word)) return;
  std::vector<std::byte> bytes(word.size);
  if (dispatch.bytes.read_host(word.begin, bytes))
    array.contents->note_host_bytes(word.begin, bytes);
}

}  // namespace

void mark(Dispatch& dispatch, Mapping& mapping) {
  Array* array = dispatch.model.stale_host.of(mapping);
  ByteMarks stale(mapping.storage());
  dispatch.both_sides.mark_differences(mapping, Difference::stale_on_host, stale);
  std::optional<ByteMarks> unset;
  if (array && array->copied_unset)
    find_unset(dispatch.bytes, mapping.storage(), unset.emplace(mapping.storage()));
  if (!stale.any() && !(unset && unset->any())) {
    if (array) remove(dispatch, *array);
    return;
  }
  if (!array) array = add_array(dispatch, mapping, stale);
  if (!array) return;
  array->marks->clear_all();
  array->marks->mark(stale, Value::stale);
  if (unset) array->marks->mark(*unset, Value::copy_of_unset);
  guard_anew(dispatch, mapping, *array);
}

void before_step(Dispatch& dispatch, const ConstructRun& run, const Step& step) {
  Mapping& mapping = *step.mapping;
  StaleHostData& all = dispatch.model.stale_host;
  const bool leaves = step.action == Action::remove;
  if (step.copies() && !all.empty()) {
    if (HostTraps* traps = dispatch.state.trapping.host()) traps->suspend(step.range);
    for (Array* array : all.overlapping(step.range)) {
      // A copy to the device leaves the host without the changes that were dropped earlier.
      if (step.copy == Copy::to_host ||
          (array == all.of(mapping) && !stays_stale(dispatch, run, step, *array)))
        clear(dispatch, *array, step.range);
    }
  }
  if (leaves && run.within_budget && mapping.contents &&
      mapping.contents->in(step.range).device_is_newer) {
    const std::vector<HostRange> returning = run.plan.copied_back(mapping);
    if (!without(mapping.storage(), returning).empty()) mark(dispatch, mapping);
    for (const HostRange range : returning) {
      if (Array* array = all.of(mapping)) clear(dispatch, *array, range);
    }
    if (all.of(mapping)) dispatch.state.tallies.note_stale_array(mapping);
  }
  if (Array* array = all.empty() ? nullptr : all.of(mapping)) {
    if (mapping.contents) array->missing.skip = mapping.contents->skipped_from;
    if (!leaves) return;
    array->missing.unmapped = run.plan.construct.site;
    array->marks->change(Value::stale, Value::dropped);
  }
}

void before_kernel(Dispatch& dispatch) {
  StaleHostData& all = dispatch.model.stale_host;
  if (!std::exchange(all.any_overwritten, false)) return;
  for (Array* array : all.overlapping(kEverywhere)) {
    if (!std::exchange(array->missing.overwritten_at, nullptr)) continue;
    if (!array->missing.unmapped) array->contents.reset();
    clear(dispatch, *array, std::exchange(array->missing.overwritten, {}));
  }
}

void after_copy_back(Dispatch& dispatch, const Plan& plan, const Step& step) {
  Model& model = dispatch.model;
  const Mapping& mapping = *step.mapping;
  const bool after_load = model.unset_load && mapping.serial < model.unset_load->next_serial;
  if ((!mapping.poisoned && !after_load) || mapping.serial < model.unset_reported_below ||
      !step.certain())
    return;
  Array* array = model.stale_host.of(mapping);
  // A strided update has a step for each piece.
  if (array && array->copied_unset == plan.construct.site && step.item->piece) return;
  ByteMarks poisoned(mapping.storage());
  const UnsetData unset = find_unset(dispatch.bytes, step.range, poisoned);
  // In a mapping that was filled from the host, only a kernel can have put the poison.
  const std::optional<HostAddress> result = unset.computed     ? unset.computed
                                            : mapping.poisoned ? std::nullopt
                                                               : poisoned.first_in(step.range);
  if (result && after_load) {
    check_unset_result(dispatch.context, plan, step, *result, dispatch.results);
    model.unset_reported_below = model.shadow.next_serial();
  } else if (poisoned.any()) {
    if (!array) array = add_array(dispatch, mapping, poisoned);
    if (!array) return;
    array->marks->mark(poisoned, Value::copy_of_unset);
    array->copied_unset = plan.construct.site;
    guard_anew(dispatch, mapping, *array);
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
  for (Array* array : dispatch.model.stale_host.overlapping(range)) clear(dispatch, *array, range);
}

void mark_not_awaited(Dispatch& dispatch, const Mapped& mapped, const ByteMarks& copied,
                      OperationId operation) {
  StaleHostData& all = dispatch.model.stale_host;
  if (!copied.any() || copied.storage() != mapped.storage ||
      !all.overlapping(mapped.storage).empty())
    return;
  Array made{{mapped, UINT64_MAX}, marks_for(dispatch, mapped.storage)};
  if (!made.marks) return;
  made.marks->mark(copied, Value::not_awaited);
  made.not_awaited = operation;
  find_pages(dispatch, made);
  dispatch.state.mapped_pages.add(mapped.storage);
  guard(dispatch, all.add(std::move(made)));
}

void forget_not_awaited(Dispatch& dispatch, HostRange range, OperationId operation) {
  for (const Array* array : dispatch.model.stale_host.overlapping(range)) {
    if (array->not_awaited == operation) remove(dispatch, *array);
  }
}

void mark_unread(Dispatch& dispatch, Mapped mapped, HostRange range, const Account& copy) {
  StaleHostData& all = dispatch.model.stale_host;
  if (all.all().size() >= caps::kMostStaleArrays / 2 || !all.overlapping(range).empty()) return;
  mapped.storage = range;
  Array made{{mapped, UINT64_MAX}};
  // A read in a page that holds other things too could go unseen.
  if (!heap::block_holding(range.begin) || !find_pages(dispatch, made) ||
      !made.own_pages.contains(range))
    return;
  made.marks = marks_for(dispatch, range);
  if (!made.marks) return;
  ByteMarks brought(range);
  brought.set_all();
  made.marks->mark(brought, Value::equal);
  made.unread = copy;
  dispatch.state.mapped_pages.add(range);
  guard(dispatch, all.add(std::move(made)));
}

void note_read(Dispatch& dispatch, HostRange range) {
  if (!dispatch.state.options.transfers) return;
  for (const Array* array : dispatch.model.stale_host.overlapping(range)) {
    if (!array->unread || !array->marks->any_in(range)) continue;
    array->marks->may_be_read = true;
    remove(dispatch, *array);
  }
}

void close_unread(Dispatch& dispatch) {
  for (Array* array : dispatch.model.stale_host.overlapping(kEverywhere)) {
    if (array->unread) clear(dispatch, *array, array->mapped.storage);
  }
}

void take_in_stores(Dispatch& dispatch) {
  std::vector<const Array*> emptied;
  for (const auto& [begin, array] : dispatch.model.stale_host.all()) {
    if (!array.marks->cleared_by_trap.exchange(false)) continue;
    if (!array.marks->any()) emptied.push_back(&array);
    const Mapping* mapping = dispatch.model.shadow.holder(array.mapped.device, begin);
    if (!mapping || mapping->serial != array.serial || !mapping->contents) continue;
    Contents& contents = *mapping->contents;
    const HostRange storage = mapping->storage();
    for (HostAddress at = storage.begin; at < storage.end();) {
      const std::optional<HostAddress> marked =
          array.marks->first_in(HostRange::between(at, storage.end()));
      const HostRange kept = marked ? contents.widen({*marked, 1}) : HostRange{storage.end(), 0};
      contents.note_host_write(HostRange::between(at, kept.begin));
      at = kept.end();
    }
  }
  for (const Array* array : emptied) remove(dispatch, *array);
}

}  // namespace mapsan::stale_host
