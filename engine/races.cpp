#include "engine/races.h"

#include <algorithm>
#include <thread>

#include "engine/dispatch.h"
#include "engine/not_awaited.h"
#include "shadow/caps.h"

namespace mapsan {

bool RaceState::examines_run_of(const Site* site) {
  int& runs = examined_runs_[site];
  if (runs >= caps::kExaminedRuns) return false;
  ++runs;
  return true;
}

void RaceState::note_changes(const Site* site, const StorageUse& use) {
  UsualChanges& usual = usual_changes_[{site, use.item.argument}];
  usual = {use.changed, usual.latest && usual.latest->first_shared_with(*use.changed)};
}

void RaceState::assume_changes(Operation& operation) const {
  for (StorageUse& use : operation.uses) {
    const auto usual = usual_changes_.find({operation.site, use.item.argument});
    if (usual == usual_changes_.end() || !usual->second.recur ||
        usual->second.latest->storage() != use.range)
      continue;
    use.changed = usual->second.latest;
    use.changes_are_assumed = true;
  }
}

}  // namespace mapsan

namespace mapsan::races {
namespace {

using Stage = Operation::Stage;

// What the items name, and all of the mappings that they lie in.
std::vector<HostRange> storage_of(const Shadow& shadow, const Construct& construct) {
  std::vector<HostRange> storage;
  for (const Item& item : construct.items | std::views::take(caps::kComparedItems)) {
    if (!item.maps() || item.descriptor || item.range.wraps()) continue;
    const Mapping* mapping = shadow.holder(construct.device, item.range.begin);
    const HostRange named{item.range.begin, std::max<std::size_t>(item.range.size, 1)};
    storage.push_back(mapping ? named.hull(mapping->storage()) : named);
  }
  return storage;
}

bool overlaps_any(HostRange range, std::span<const HostRange> storage) {
  return std::ranges::any_of(storage, [&](HostRange each) { return each.overlaps(range); });
}

bool uses_any(const Operation& operation, std::span<const HostRange> storage) {
  return std::ranges::any_of(
      operation.uses, [&](const StorageUse& use) { return overlaps_any(use.range, storage); });
}

// If two constructs ran at once, their changes could not be told apart, and neither could be shown to race
// with an earlier nowait construct.
bool either_may_race(const Operation& running, const Task& task, std::span<const HostRange> storage,
                     const Operations& operations) {
  return std::ranges::any_of(operations.begun(), [&](const Operation& each) {
    return each.is_nowait && uses_any(each, storage) &&
           (order_of(each, running) != Order::safe || !has_finished(task.past, each.id));
  });
}

bool comes_first(const Operation& other, const Operation& own, const Task& task,
                 std::span<const HostRange> storage, const Operations& operations) {
  if (&other == &own || other.stage == Stage::finished || !other.order_is_known) return false;
  if (other.stage == Stage::running) {
    return other.runs_on != std::this_thread::get_id() && uses_any(other, storage) &&
           (own.is_nowait || other.is_nowait || either_may_race(other, task, storage, operations));
  }
  const auto is_shared = [&](HostRange range) { return overlaps_any(range, storage); };
  return other.runs_by_itself && has_created(task.past, other.id) && other.id < own.id &&
         (!other.expected || std::ranges::any_of(*other.expected, is_shared));
}

void wait_for_turn(Dispatch& dispatch, const Construct& construct, const Operation& own) {
  EngineState& state = dispatch.state;
  const Operations& operations = dispatch.model.operations;
  const bool waits_for_unstarted = !own.is_nowait || state.races.held_up() < caps::kMostHeldUp;
  const auto is_turn = [&] {
    const std::vector<HostRange> storage = storage_of(dispatch.model.shadow, construct);
    const auto is_ahead = [&](const Operation& other) {
      return comes_first(other, own, *construct.task, storage, operations);
    };
    return std::ranges::none_of(operations.begun(), is_ahead) &&
           std::ranges::none_of(
               operations.waiting() |
                   std::views::take(waits_for_unstarted ? caps::kMostConstructsAhead : 0),
               is_ahead);
  };
  state.races.wait_begins();
  if (!wait_until(dispatch, caps::kWaitForEarlierConstructs, is_turn))
    state.races.give_up_waiting(construct.site);
  state.races.wait_ends();
}

// An update of the host changes nothing that a kernel without copies works on.
bool may_disturb(const StorageUse& one, const StorageUse& other) {
  return one.kind != Use::update_from || other.kind != Use::kernel || other.copies();
}

// From now on neither of two constructs that run at once can be sure which changes are its own.
void note_company(Operation& own, const Operations& operations) {
  for (Operation& other : operations.begun()) {
    if (&other == &own) continue;
    for (StorageUse& others : other.uses) {
      for (StorageUse& use : own.uses) {
        if (!use.range.overlaps(others.range)) continue;
        if (use.copies_to_host()) others.host_hash.reset();
        if (other.stage != Stage::running) continue;
        use.changes_are_mixed |= may_disturb(others, use);
        others.changes_are_mixed |= may_disturb(use, others);
        own.overlapped.push_back(other.id);
        other.overlapped.push_back(own.id);
      }
    }
  }
}

bool read(Dispatch& dispatch, const Mapping* copy, HostRange range, std::vector<std::byte>& into) {
  into.resize(range.size);
  if (!copy) return dispatch.bytes.read_host(range.begin, into);
  return dispatch.bytes.read_device(*copy, range.begin, into);
}

void keep_bytes(Dispatch& dispatch, ConstructRun& run, const Operation& operation) {
  const Plan& plan = run.plan;
  const bool on_host = dispatch.context.simulated();
  for (std::size_t index = 0; index < operation.uses.size(); ++index) {
    const StorageUse& use = operation.uses[index];
    const Mapping* mapping = dispatch.model.shadow.holder(operation.device, use.range.begin);
    // Without a device the kernel works on the host's storage, which other threads may write too.
    const bool in_place = use.kind == Use::kernel && on_host && mapping && !run.has_company;
    const bool stays = use.kind == Use::kernel && !on_host && !use.is_noted &&
                       use.is_kept_present() && !use.copies() && mapping && mapping->device &&
                       mapping->certain() && mapping->storage().contains(use.range) &&
                       dispatch.stays_mapped(plan, *mapping);
    if (!in_place && !stays && (on_host || !use.copies_to_host())) continue;
    if (use.range.size > caps::kLargestExaminedSection &&
        dispatch.state.options.level == Level::map) {
      dispatch.results.unchecked.push_back(
          {"races between kernels on sections of more than " +
               caps::bytes(caps::kLargestExaminedSection),
           "at level map, mapsan finds out what a kernel has changed only in smaller ones"});
      continue;
    }
    if (stays) dispatch.bytes.want(*mapping, use.range);
    run.bytes_before.push_back({index, stays ? mapping : nullptr});
  }
  dispatch.fetch();
  std::erase_if(run.bytes_before, [&](BytesBefore& each) {
    return !read(dispatch, each.copy, operation.uses[each.use].range, each.bytes);
  });
}

void find_changes(Dispatch& dispatch, ConstructRun& run, Operation& operation) {
  std::erase_if(run.bytes_before,
                [](const BytesBefore& each) { return each.copy && each.copy->removed; });
  for (const BytesBefore& each : run.bytes_before) {
    if (each.copy) dispatch.bytes.want(*each.copy, operation.uses[each.use].range);
  }
  dispatch.fetch();
  std::vector<std::byte> now;
  std::size_t output = 0;
  for (const BytesBefore& each : std::exchange(run.bytes_before, {})) {
    StorageUse& use = operation.uses[each.use];
    if (!read(dispatch, each.copy, use.range, now)) continue;
    auto changed = std::make_shared<ByteMarks>(use.range);
    changed->mark_differences(each.bytes, now);
    // The runtime writes attached pointers itself.
    if (each.copy && each.copy->attachments) {
      for (const auto& [begin, size] : *each.copy->attachments) changed->clear({begin, size});
    }
    output += use.range.size - changed->unmarked_bytes(use.range);
    use.changed = std::move(changed);
    if (use.kind == Use::kernel && !use.changes_are_mixed)
      dispatch.state.races.note_changes(operation.site, use);
  }
  for (StorageUse& use : operation.uses) use.output_of_kernel = output;
}

// Noting each access of a kernel is slow, so it is left out where nothing can run beside the kernel.
void choose_noting(const Dispatch& dispatch, ConstructRun& run, Operation& own) {
  const auto may_race = [&](const Operation& other) {
    return &other != &own && other.is_nowait && order_of(other, own) != Order::safe;
  };
  const Operations& operations = dispatch.model.operations;
  run.notes_uses =
      run.is_rebuilt && run.plan.construct.kind == ConstructKind::kernel &&
      (own.is_nowait || (run.has_company && dispatch.state.tasks.has_nowait()) ||
       !operations.waiting().empty() || std::ranges::any_of(operations.begun(), may_race));
  for (StorageUse& use : own.uses) use.is_noted = run.notes_uses && use.serial != 0;
}

// A kernel may use more of a mapping than its item names, and mappings that no item names.
void take_noted_uses(const Dispatch& dispatch, ConstructRun& run, Operation& operation) {
  for (std::shared_ptr<const KernelUses>& noted : std::exchange(run.uses, {})) {
    const HostRange storage = noted->read.storage();
    const auto is_of_it = [&](const StorageUse& use) {
      return use.is_noted && use.range.overlaps(storage);
    };
    const Mapping* mapping = dispatch.model.shadow.holder(operation.device, storage.begin);
    if (mapping && std::ranges::none_of(operation.uses, is_of_it)) {
      StorageUse& unnamed = operation.uses.emplace_back();
      unnamed.range = storage;
      unnamed.item = {.range = {storage.begin, 0}, .name = mapping->name};
      unnamed.serial = mapping->serial;
      unnamed.old_references = 1;
      unnamed.counts_are_settled = is_openacc(operation.site);
      unnamed.is_noted = true;
    }
    for (StorageUse& use : operation.uses | std::views::filter(is_of_it)) {
      use.noted = noted;
      if (!use.is_kept_present() || use.copies()) continue;
      use.range = storage;
      use.changed = std::shared_ptr<const ByteMarks>(
          noted, noted->written.any() ? &noted->written : &noted->updated);
    }
  }
}

// What follows from a race is no new mistake.
void doubt_storage(Dispatch& dispatch, Plan& plan, const Race& race) {
  Shadow& shadow = dispatch.model.shadow;
  if (race.decides_presence) shadow.distrust(plan.construct.device, race.storage);
  for (Mapping* mapping : shadow.table(plan.construct.device).overlapping(race.storage))
    mapping->doubt.add(race.decides_presence ? Doubt::Reason::unknown_order
                                             : Doubt::Reason::faulty_construct);
  for (Step& step : plan.steps) {
    if (!race.storage.overlaps({step.range.begin, std::max<std::size_t>(step.range.size, 1)}))
      continue;
    if (step.mapping) step.mapping->doubt.add(Doubt::Reason::faulty_construct);
    if (race.decides_presence) step.doubt.add(Doubt::Reason::unknown_order);
  }
}

void find_races(Dispatch& dispatch, ConstructRun& run, Operation& operation) {
  const EngineState& state = dispatch.state;
  for (const Race& race :
       check_races(dispatch.context, operation, run.races, state.races.thread_habits(),
                   state.options.level != Level::map, dispatch.results)) {
    run.races.push_back(race);
    operation.is_reported = true;
    Operation* other = dispatch.model.operations.find(race.other);
    if (other) other->is_reported = true;
    // If neither copies the storage, the exact check knows in any order which side has the newer values.
    const auto copies_it = [&](const StorageUse& use) {
      return use.copies() && use.range.overlaps(race.storage);
    };
    const bool stays_known = run.is_rebuilt && !race.decides_presence && other &&
                             std::ranges::none_of(other->uses, copies_it) &&
                             std::ranges::none_of(operation.uses, copies_it);
    if (!stays_known) doubt_storage(dispatch, run.plan, race);
  }
}

}  // namespace

bool wait_until(Dispatch& dispatch, std::chrono::seconds patience,
                const std::function<bool()>& is_over) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kPause(100);
  const Clock::time_point began = Clock::now();
  for (Clock::time_point busy = began; !is_over();) {
    const Clock::time_point now = Clock::now();
    if (std::ranges::count(dispatch.model.operations.begun(), Stage::running, &Operation::stage) >
        0)
      busy = now;
    if (now - began > patience || now - busy > caps::kWaitWhileNothingRuns) return false;
    dispatch.unlocked([&] {
      now - began < kPause ? std::this_thread::yield() : std::this_thread::sleep_for(kPause);
    });
  }
  return true;
}

void take_turn(Dispatch& dispatch, ConstructRun& run) {
  const Construct& construct = run.plan.construct;
  EngineState& state = dispatch.state;
  Operations& operations = dispatch.model.operations;
  if (!construct.task) return;
  Operation* own = construct.is_nowait ? operations.find(construct.task->operation) : nullptr;
  if (!construct.is_nowait) {
    if (operations.empty() && !run.has_company && construct.task->is_alone()) return;
    const bool is_examined = state.options.exhaustive ||
                             (state.options.level != Level::map && state.tasks.has_nowait()) ||
                             state.races.examines_run_of(construct.site);
    if (!is_examined && !state.tasks.has_nowait()) return;
    own = &operations.create(*construct.task);
    own->is_examined = is_examined;
  }
  if (!own) return;
  run.operation = own->id;
  if (own->is_examined && state.tasks.has_nowait() && state.races.may_wait(construct.site))
    wait_for_turn(dispatch, construct, *own);
}

void construct_begins(Dispatch& dispatch, ConstructRun& run) {
  Operations& operations = dispatch.model.operations;
  Operation* own = run.operation == 0 ? nullptr : operations.find(run.operation);
  if (!own) return;
  const Construct& construct = run.plan.construct;
  own->site = construct.site;
  own->device = construct.device;
  own->runs_on = std::this_thread::get_id();
  if (!operations.begin(*own, *construct.task)) {
    dispatch.results.unchecked.push_back(
        {"races with some nowait constructs", "mapsan remembers the last " +
                                                  caps::number(caps::kRememberedConstructs) +
                                                  " that nothing has waited for"});
  }
  if (own->is_nowait && dispatch.context.unified()) {
    dispatch.results.unchecked.push_back(
        {"races between nowait constructs",
         "under unified memory the map clauses do not show what they use"});
  }
  if (!describe_uses(run.plan, *own, operations)) {
    dispatch.results.unchecked.push_back(
        {"races on some items of very long constructs",
         "mapsan compares the first " + caps::number(caps::kComparedItems) + " items of each"});
  }
  run.storage_released = not_awaited::storage_is_gone(dispatch, *own);
  if (run.storage_released) return;
  if (!own->is_examined) dispatch.state.races.assume_changes(*own);
  if (dispatch.state.exact.is_on()) choose_noting(dispatch, run, *own);
  note_company(*own, operations);
  find_races(dispatch, run, *own);
  take_references(*own, operations);
  // On a GPU, a nowait construct may still be under way when its call returns.
  if (own->is_examined && !run.plan.fatal() && (run.runs_here || !construct.is_nowait))
    keep_bytes(dispatch, run, *own);
}

void construct_ends(Dispatch& dispatch, ConstructRun& run) {
  Operations& operations = dispatch.model.operations;
  Operation* own = run.operation == 0 ? nullptr : operations.find(run.operation);
  if (!own) return;
  if (!run.bytes_before.empty() || run.notes_uses) {
    find_changes(dispatch, run, *own);
    take_noted_uses(dispatch, run, *own);
    find_races(dispatch, run, *own);
  }
  if (own->is_nowait) return;
  operations.finish(*own, *run.plan.construct.task);
  if (!run.has_company) operations.retire(*run.plan.construct.task);
}

}  // namespace mapsan::races
