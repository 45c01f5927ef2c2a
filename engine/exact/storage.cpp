// What routines, buffers and the end of storage do to the record of words.
#include <algorithm>

#include "checks/data/checks.h"
#include "engine/dispatch.h"
#include "engine/exact/exact_check.h"
#include "observe/rebuilt/thread.h"
#include "process/modules.h"

namespace mapsan {
namespace {

// Where on the host the routine that this thread is in puts its bytes.
thread_local constinit AnyRange copied_by_routine;

AnyRange range_of(const Operand& operand) {
  return {AnyAddress(operand.address + operand.offset), operand.size};
}

Mapping* mapping_at(const Model& model, int device, AnyAddress host) {
  return model.shadow.table(device).find({HostAddress(host.value()), 1}, false).mapping;
}

}  // namespace

void ExactCheck::variable_registered(HostRange variable) {
  const rebuilt::Busy busy;
  words().states.set(any_side(variable), on_host(Value::equal));
}

void ExactCheck::routine_begins(Dispatch& dispatch, const ApiCall& call) {
  Model& model = dispatch.model;
  const rebuilt::Busy busy;
  observer()->start_afresh();
  const AnyRange target = range_of(call.target);
  if (call.routine == Routine::allocate && call.kind == MemoryKind::device &&
      call.target.device != model.host_device) {
    static thread_local constinit rebuilt::DeviceMemory::Request request{};
    request = {target.size, true};
    return rebuilt::DeviceMemory::expect_blocks({&request, 1});
  }
  if (call.routine == Routine::disassociate) {
    Mapping* mapping = mapping_at(model, call.target.device, target.begin);
    if (!mapping || mapping->origin != Origin::association) return;
    compare_both_sides(dispatch, *mapping, mapping->storage());
    unmap(dispatch, *mapping, call.site);
    return watch_storage(dispatch, any_side(mapping->storage()));
  }
  if (call.routine == Routine::free) {
    const Allocation* block = model.allocations.holding(DeviceAddress(target.begin.value()));
    if (!block || block->freed || block->range.begin.value() != target.begin.value()) return;
    for (CopyPair* slice : words().pairs.overlapping(any_side(block->range), true))
      remove_pair(*slice);
    earlier_associations_.forget(any_side(block->range));
  }
  if (!dispatch.results.findings.empty() || target.wraps() || target.empty()) return;
  CopyPairs::Cache cache;
  WordAccesses accesses(words(), cache, 0);
  if (call.routine == Routine::set) {
    const Cause cause = words().number_of(Store{call.site->pc});
    words().states.for_each_run(
        target, [&](AnyRange run, WordState state) { accesses.store(run, state, cause); });
  }
  if (call.routine != Routine::copy) return;
  if (call.name.starts_with("omp_") && call.name.ends_with("_async")) {
    // What it stores shows in the values, as a library's stores do.
    return dispatch.results.unchecked.push_back(
        {"whether " + std::string(call.name) + " copies stale or unset data",
         "mapsan does not see when it moves its bytes"});
  }
  const bool to_host = call.target.device == model.host_device;
  for (std::size_t row = 0;; ++row) {
    const std::optional<std::size_t> to_offset = call.target.row_offset(row);
    const std::optional<std::size_t> from_offset = call.source.row_offset(row);
    if (!to_offset || !from_offset) return;
    const AnyRange to{target.begin + *to_offset, call.target.row_size()};
    const AnyRange from{range_of(call.source).begin + *from_offset, call.source.row_size()};
    // A copy between the two sides of one mapping is an update.
    const auto [host, on_device] = to_host ? std::pair(to, from) : std::pair(from, to);
    const CopyPair* pair = accesses.pair_at(on_device.begin, true).pair;
    Mapping* mapping = pair ? mapping_at(model, pair->device, host.begin) : nullptr;
    if (mapping && pair->other_side(on_device, true) == host) {
      const HostRange part{HostAddress(host.begin.value()), host.size};
      compare_both_sides(dispatch, *mapping, part);
      copy(dispatch, *mapping, part, to_host ? Copy::to_host : Copy::to_device, call.site, true);
    } else {
      doubt_unguarded(from);
      if (pages::are_in_use()) pages::allow(to);
      observer()->copy(to.begin, from, call.site->pc);
      take_queued(dispatch, call.site);
      if (pages::are_in_use() && to_host)
        copied_by_routine = copied_by_routine.empty() ? to : copied_by_routine.hull(to);
    }
  }
}

void ExactCheck::routine_ends(Dispatch& dispatch, const ApiCall& call) {
  const rebuilt::Busy busy;
  rebuilt::DeviceMemory::expect_blocks({});
  // A watch can be set only once the bytes have arrived.
  watch_copied(dispatch, std::exchange(copied_by_routine, {}));
  if (call.routine != Routine::associate || call.result != 0) return;
  Mapping* mapping =
      mapping_at(dispatch.model, call.target.device, AnyAddress(call.target.address));
  if (!mapping || !dispatch.results.findings.empty() || pair_of(*mapping)) return;
  // The host may read it before any construct has named it again.
  if (const DroppedArrays::Array* earlier = dispatch.model.dropped.in(mapping->host))
    mapping->name = earlier->mapped.name;
  add_pair(dispatch, *mapping, nullptr);
}

void ExactCheck::buffer_passed(Dispatch& dispatch, const Buffer& buffer) {
  if (buffer.use == Buffer::Use::lent) return;
  const rebuilt::Busy busy;
  CopyPairs::Cache cache;
  WordAccesses accesses(words(), cache, 0);
  // Programs often send the unused end of a buffer along, so only one that begins unset counts as a whole.
  constexpr std::size_t kTellingStart = 256;
  std::vector<Cause> judged;
  const auto read = [&](AnyRange range, AnyRange run, WordState state) {
    for (AnyRange rest = state.load_matters() ? run : AnyRange(); !rest.empty();) {
      const std::optional<BadBytes> bad = accesses.first_bad(rest, state);
      if (!bad) return;
      rest = after(bad->range, rest);
      const bool is_telling =
          range.begin == any_side(buffer.ranges.front()).begin &&
          bad->range.contains({range.begin, std::min(range.size, kTellingStart)});
      if ((state.is_unset() && !is_telling) || std::ranges::count(judged, bad->cause) > 0 ||
          accesses.excuse(*bad))
        continue;
      judged.push_back(bad->cause);
      Access access{.size = bad->range.size,
                    .bytes = {bad->home, bad->range.size},
                    .state = state,
                    .cause = bad->cause,
                    .calls = {buffer.pc},
                    .routine = buffer.routine,
                    .use = buffer.use};
      std::vector<std::uintptr_t> calls = dispatch.state.process.calls(2 * access.calls.size());
      calls.erase(calls.begin(), std::ranges::find(calls, buffer.pc));
      std::copy_n(calls.begin(), std::min(calls.size(), access.calls.size()), access.calls.begin());
      take(dispatch, access);
    }
  };
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is a string literal.
  const Store store{.pc = buffer.pc, .routine = buffer.routine.data()};
  for (const HostRange range : buffer.ranges) {
    accesses.keep_hosts_pointers(any_side(range));
    words().states.for_each_run(any_side(range), [&](AnyRange run, WordState state) {
      if (buffer.use != Buffer::Use::received) return read(any_side(range), run, state);
      if (state.store_matters()) accesses.store(run, state, words().number_of(store));
    });
  }
}

void ExactCheck::storage_released(Dispatch& dispatch, HostRange storage) {
  const rebuilt::Busy busy;
  if (observer()->device_memory.holds(any_side(storage).begin)) return;
  for (CopyPair* pair : words().pairs.overlapping(any_side(storage), false)) remove_pair(*pair);
  words().states.forget(any_side(storage));
  watches_.forget(any_side(storage));
  dispatch.model.dropped.remove(storage);
}

void ExactCheck::releases_unseen(Dispatch& dispatch) {
  releases_are_unseen_ = true;
  while (const std::optional<HostRange> range = dispatch.model.dropped.first_range()) {
    forget_stale_on_gpu(*range);
    dispatch.model.dropped.remove(*range);
  }
}

bool ExactCheck::may_end_unseen(Dispatch& dispatch, HostRange storage) const {
  return releases_are_unseen_ && !module_holding(storage.begin.value()) &&
         !dispatch.facts.frame_holding(storage.begin);
}

void ExactCheck::runtime_stopping(Dispatch& dispatch) {
  const rebuilt::Busy busy;
  for (const int device : dispatch.model.shadow.devices()) {
    for (Mapping* mapping : dispatch.model.shadow.table(device).all()) {
      CopyPair* pair = pair_of(*mapping);
      const std::optional<Skip> skip =
          mapping->history ? std::exchange(mapping->history->skipped_from, {}) : std::nullopt;
      if (!pair || pair->is_exchanged || !skip || mapping->history->is_reported) continue;
      const AnyRange lost = mapping->serial >= dispatch.state.inherited.mappings
                                ? transfers(*pair).newer_on_device(any_side(skip->range))
                                : AnyRange();
      if (!lost.empty()) {
        check_lost_changes(dispatch.context, Mapped(*mapping), skip, nullptr,
                           {HostAddress(lost.begin.value()), lost.size}, true, dispatch.results);
      }
    }
  }
  report_unused_copies(dispatch);
}

// A pair whose variable is gone, on either side, must not be read any more.
void ExactCheck::library_unloaded(Dispatch& dispatch) {
  const rebuilt::Busy busy;
  rebuilt_sites_.clear();
  for (CopyPair* pair : words().pairs.overlapping({AnyAddress(), PTRDIFF_MAX}, true)) {
    const Mapping* mapping = mapping_at(dispatch.model, pair->device, pair->places[0]);
    if (mapping && pair_of(*mapping) == pair &&
        (mapping->origin != Origin::global || dispatch.model.shadow.is_global(mapping->host.begin)))
      continue;
    const AnyRange copy = pair->range(true);
    remove_pair(*pair);
    words().states.forget(copy);
  }
}

void ExactCheck::mark_not_awaited(const ByteMarks& copied) {
  const rebuilt::Busy busy;
  const HostRange storage = copied.storage();
  for (std::optional<HostAddress> byte = copied.first_in(storage); byte;) {
    HostRange changed = copied.word_of(*byte);
    while (changed.end() < storage.end() && copied.any_in(copied.word_of(changed.end())))
      changed = changed.hull(copied.word_of(changed.end()));
    words().states.for_each_run(any_side(changed), [&](AnyRange run, WordState state) {
      if (state.load_matters()) return;
      words().keep_values(run.begin, run);
      words().states.set_cause(run, state, 0);
      words().states.set(run, on_host(Value::not_awaited));
    });
    byte = copied.first_in(HostRange::between(changed.end(), storage.end()));
  }
  if (!pages::are_in_use()) return;
  pages::allow(any_side(storage));
  watches_.review(words(), {any_side(storage), any_side(storage).begin, false, true});
}

void ExactCheck::forget_not_awaited(HostRange range) {
  const rebuilt::Busy busy;
  words().states.for_each_run(any_side(range), [&](AnyRange run, WordState state) {
    if (state.value() != Value::not_awaited) return;
    const bool is_mapped = !words().pairs.overlapping(run, false).empty();
    words().states.set(run, on_host(is_mapped ? Value::equal : Value::current));
  });
  if (pages::are_in_use()) watches_.review(words(), {any_side(range), any_side(range).begin});
}

}  // namespace mapsan
