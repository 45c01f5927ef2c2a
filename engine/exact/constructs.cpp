// What constructs do to the record of words.
#include <algorithm>
#include <bit>

#include "checks/data/checks.h"
#include "engine/dispatch.h"
#include "engine/exact/exact_check.h"
#include "engine/faulty.h"
#include "observe/rebuilt/thread.h"
#include "process/heap.h"
#include "process/inside_hook.h"
#include "process/own_memory.h"

namespace mapsan {
namespace {

HostRange as_host(AnyRange range) { return {HostAddress(range.begin.value()), range.size}; }

AnyRange device_copy_of(const Mapping& mapping) {
  const HostRange storage = mapping.storage();
  return {AnyAddress(mapping.on_device(storage.begin).value()), storage.size};
}

CopyHistory& history_of(Mapping& mapping) {
  if (!mapping.history) mapping.history = std::make_unique<CopyHistory>();
  return *mapping.history;
}

bool is_array(const Name* name) {
  return name && (name->is_owner || name->expression.find_first_of("[(") != std::string::npos ||
                  (name->layout && !name->layout->dimensions.empty()));
}

// A program may map addresses that it has only reserved, as a name for an array on the device.
bool can_be_read(Dispatch& dispatch, HostRange storage) {
  const std::optional<heap::Block> block = heap::block_holding(storage.begin);
  if (block ? !block->pages
            : dispatch.state.process.stacks.stack_holding(storage.begin).has_value())
    return true;
  return std::ranges::all_of(std::array{storage.begin, storage.end() - 1}, [&](HostAddress end) {
    std::byte byte{};
    return (pages::are_in_use() && pages::any_is_closed(any_side(HostRange{end, 1}))) ||
           read_own_memory(end.value(), {&byte, 1});
  });
}

bool can_be_followed(const Mapping& mapping) {
  return !mapping.doubt.about_contents() && !mapping.storage_released() && !mapping.descriptor &&
         mapping.origin != Origin::pointer && !(mapping.lifetime && mapping.lifetime->device_freed);
}

// A kernel's own mappings have just been compared, unless it copies or removes them at its end.
bool needs_comparison(const Plan& plan, const Step& step) {
  const Mapping* mapping = step.mapping;
  if (!mapping || step.action == Action::overlap || step.action == Action::create ||
      !can_be_followed(*mapping) || plan.shares(*mapping) ||
      (mapping->lifetime && mapping->lifetime->outlived_frame))
    return false;
  return step.action == Action::remove || step.copies() ||
         (step.copy != Copy::not_asked && plan.construct.kind != ConstructKind::kernel);
}

// A kernel that maps an array for itself, with from, copies all of it back.
bool is_copied_back_whole(const Plan& plan, const Mapping& mapping) {
  return plan.construct.kind == ConstructKind::kernel && !plan.construct.is_nowait &&
         std::ranges::any_of(plan.steps_on(&mapping), [&](const Step& step) {
           return step.action == Action::create && step.item->from && step.item->list == 0 &&
                  !step.item->heads_struct && step.range.contains(mapping.storage());
         });
}

// With `unnamed`, also those that the kernel can reach without naming them.
std::vector<Mapping*> mappings_of(const Model& model, const ConstructRun& kernel, bool unnamed) {
  return unnamed ? model.reachable_by(kernel.plan, kernel.variables) : kernel.plan.mappings();
}

// With --transfers: those of which it matters whether the kernel uses them, even through a pointer.
std::vector<Mapping*> awaited_mappings(const Dispatch& dispatch, const ConstructRun& kernel) {
  std::vector<Mapping*> awaited;
  for (Mapping* each : dispatch.model.shadow.table(kernel.plan.construct.device).all()) {
    if (dispatch.model.ledger.awaits_use(*each)) awaited.push_back(each);
  }
  return awaited;
}

void note_skip(const Plan& plan, const Step& step, CopyPair& pair) {
  const Item& item = *step.item;
  if (item.implicit || item.descriptor) return;
  const Skip skip{plan.construct.site, item.name, step.range, item.to && item.from,
                  !plan.construct.opens_region && !plan.ends_region()};
  const bool is_copy_back = step.copy == Copy::skipped_still_referenced;
  CopyHistory& history = history_of(*step.mapping);
  std::optional<Skip>& kept = is_copy_back ? history.skipped_from : history.skipped_to;
  // A to or a from says more than a tofrom, as long as it explains all that is stale.
  const bool has_stored = pair.has_stored.at(is_copy_back ? 1 : 0).exchange(false);
  if (has_stored || !kept || kept->both_ways || !skip.both_ways) kept = skip;
}

void name_blocks_and_associations(Dispatch& dispatch, const Plan& plan) {
  const auto give = [&](const Name*& name, const Name& other, bool replaces) {
    if (is_variable(name) && name->is_owner) {
      if (!name->in_allocator) dispatch.state.owners.add_other_name(*name, other.expression);
    } else if (replaces || !is_variable(name)) {
      name = &other;
    }
  };
  for (const Step& step : plan.steps) {
    if (step.mapping && step.mapping->origin == Origin::association && step.item->name)
      give(step.mapping->name, *step.item->name, false);
  }
  for (const Item& item : plan.construct.items) {
    const bool is_pointer = item.parameter && item.name && (item.literal || item.range.empty());
    Allocation* block =
        is_pointer ? dispatch.model.allocations.holding(DeviceAddress(item.base.value())) : nullptr;
    if (block && block->range.begin.value() == item.base.value())
      give(block->name, *item.name, true);
  }
}

// A copy of a[n] may have been meant for a[:n].
void note_single_element(const Plan& plan, const Step& step) {
  const bool is_single = step.range.size <= kLongestScalar && !with_colon(step.item->name).empty();
  if (!is_single && !step.mapping->history) return;
  history_of(*step.mapping).single_element.at(step.copy == Copy::to_host ? 1 : 0) =
      is_single ? std::optional(Skip{plan.construct.site, step.item->name, step.range})
                : std::nullopt;
}

// A kernel gets one array by the name under which another of its arrays was mapped.
void note_swaps(const Plan& kernel) {
  const auto variable = [](const Name* name) {
    return is_variable(name) ? without_trailing_subscripts(name->expression) : "";
  };
  for (const Step& step : kernel.steps) {
    if (!step.mapping || step.mapping->members.kind != MemberKind::none ||
        step.item->name == step.mapping->name ||
        (step.mapping->name && step.mapping->name->is_owner) ||
        (step.mapping->history && step.mapping->history->swapped_with))
      continue;
    const std::string_view now = variable(step.item->name);
    if (now.empty() || now == variable(step.mapping->name)) continue;
    if (std::ranges::any_of(kernel.steps, [&](const Step& other) {
          return other.mapping && variable(other.mapping->name) == now;
        }))
      history_of(*step.mapping).swapped_with = step.item->name;
  }
}

}  // namespace

void ExactCheck::start(rebuilt::Observer& observer, Model& model) {
  observer_ = &observer;
  model.words = &observer.words;
  model_ = &model;
  for (const Global& global : model.shadow.globals()) variable_registered(global.range);
}

bool ExactCheck::is_rebuilt(const Site& site) {
  if (!observer()) return false;
  const auto [known, is_new] = rebuilt_sites_.try_emplace(&site);
  if (is_new) known->second = observer()->functions.has_made_call(site.pc);
  return known->second;
}

CopyPair* ExactCheck::pair_of(const Mapping& mapping) const {
  if (!mapping.device) return nullptr;
  const AnyAddress host(mapping.storage().begin.value());
  const AnyAddress copy = device_copy_of(mapping).begin;
  const rebuilt::Busy busy;
  CopyPair* pair = words().pairs.find(copy, true).pair;
  if (pair) return pair->places[0] == host ? pair : nullptr;
  pair = mapping.origin == Origin::global ? words().pairs.find(host, true).pair : nullptr;
  return pair && pair->places[0] == copy ? pair : nullptr;
}

WordTransfers ExactCheck::transfers(Dispatch& dispatch, CopyPair& pair, const Mapping& mapping,
                                    const Site* site, bool sends_no_change) {
  return {words(), pair,
          [this, &dispatch, &mapping, site, sends_no_change](Copied how, const BadBytes& source) {
            const Access access{.operation = Access::Operation::copy,
                                .by_kernel = source.state.on_device(),
                                .size = source.range.size,
                                .bytes = source.range,
                                .state = source.state,
                                .cause = source.cause};
            const Cause number = words().number_of(
                reinterpret_cast<std::uintptr_t>(site) + static_cast<unsigned>(how), source);
            WordFacts facts = facts_of(dispatch, access, &mapping);
            facts.sends_no_change = sends_no_change;
            note_first_copy(number, {how, site, access, std::move(facts)});
            return number;
          }};
}

// `made_by` is null for a mapping that has been there for a while.
CopyPair* ExactCheck::add_pair(Dispatch& dispatch, Mapping& mapping, const Plan* made_by) {
  const AnyRange host = any_side(mapping.storage());
  const AnyRange copy = device_copy_of(mapping);
  if (!mapping.device || host.empty() || host.begin == copy.begin) return nullptr;
  WordStates& states = words().states;
  const bool has_bounds = observer()->device_memory.holds(copy.begin);
  if (!can_be_followed(mapping) || !can_be_read(dispatch, mapping.storage())) {
    if (made_by && has_bounds) states.set(copy, on_device(Value::current));
    return nullptr;
  }
  if (made_by && !has_bounds) {
    states.set(copy, on_device(Value::current));
    dispatch.results.unchecked.push_back(
        cap_reached("the bounds and the unset data of some device copies",
                    "the runtime has not taken their memory from mapsan, or mapsan had no more"));
  }
  // The runtime may have removed a mapping of which mapsan was unsure.
  for (const bool on_device : {false, true}) {
    for (CopyPair* old : words().pairs.overlapping(on_device ? copy : host, on_device)) {
      if (old->device == mapping.device_number) remove_pair(*old);
    }
  }
  CopyPair& pair = words().pairs.add(
      host, copy.begin, mapping.device_number,
      mapping.site ? reinterpret_cast<std::uintptr_t>(mapping.site) + mapping.item_number
                   : host.begin.value());
  if (pages::are_in_use()) {
    pages::allow(host);
    pair.has_unguarded_copy = !has_bounds || dispatch.model.shadow.is_exchanged(mapping.host.begin);
    pair.has_changed = true;
    pair.is_scalar =
        host.size <= sizeof(double) && std::has_single_bit(host.size) && !is_array(mapping.name);
  }
  if (made_by) {
    pair.is_copied_back = is_copied_back_whole(*made_by, mapping);
  } else if (mapping.origin == Origin::global && !mapping.contents_began) {
    mapping.contents_began = true;
    transfers(pair).start_variable();
  } else {
    transfers(dispatch, pair, mapping, mapping.site).start_association(earlier_associations_);
  }
  return &pair;
}

// Nothing more is known of which side is current.
void ExactCheck::remove_pair(CopyPair& pair) {
  transfers(pair).leave_alone(pair.range(false));
  watches_.forget(pair.range(false));
  forget_pair(pair);
}

void ExactCheck::forget_pair(CopyPair& pair) {
  if (pair.has_unguarded_copy) watches_.forget(pair.range(true));
  written_pages_.erase(&pair);
  words().pairs.remove(pair);
}

// A benchmark or a search sends the same input again and again, over what kernels have made of it. That is not
// what is meant where the program has changed a part of it, or has fetched the device's values at other times.
bool ExactCheck::is_reset(const Model& model, const Mapping& mapping, CopyPair& pair,
                          HostRange range, const Site* site) {
  if (fetched_items_.contains(pair.item)) return false;
  const DroppedArrays::Array* dropped = model.dropped.in(range);
  if (dropped && dropped->serial != mapping.serial)
    return dropped->mapped.site == mapping.site || dropped->missing.unmapped == site;
  return mapping.origin == Origin::global ||
         (mapping.history && mapping.history->sent.contains(range));
}

// Where the host may have stored its old values again unseen, it is taken to mean them.
AnyRange ExactCheck::send(WordTransfers& moved, AnyRange range, bool is_reset) {
  if (!pages::are_in_use() || pages::are_guarded(range)) return moved.to_device(range, is_reset);
  AnyRange lost;
  const auto send_part = [&](AnyRange part, bool is_meant) {
    const AnyRange more = moved.to_device(part, is_meant);
    if (!more.empty()) lost = lost.empty() ? more : lost.hull(more);
  };
  const std::vector<AnyRange> guarded = guarded_parts(range, range.begin);
  for (const AnyRange part : without(range, guarded)) {
    words().states.for_each_run(part, [&](AnyRange run, WordState state) {
      if (state.value() == Value::copy_of_stale) words().states.set(run, WordState());
    });
    send_part(part, true);
  }
  for (const AnyRange part : guarded) send_part(part, is_reset);
  return lost;
}

void ExactCheck::copy(Dispatch& dispatch, Mapping& mapping, HostRange range, Copy direction,
                      const Site* site, bool is_update) {
  CopyPair* pair = pair_of(mapping);
  if (!pair) return;
  range = range.intersection(mapping.storage());
  const bool to_host = direction == Copy::to_host;
  const bool sends_change = !to_host && transfers(*pair).host_has_changes(any_side(range));
  if (sends_change) {
    fetched_items_.erase(pair->item);
    pair->may_be_wiped = false;
  }
  WordTransfers moved = transfers(dispatch, *pair, mapping, site, is_update && !sends_change);
  if (to_host) find_unset_results(dispatch, mapping, *pair, range, site);
  const HostRange lost = as_host(
      to_host ? moved.to_host(any_side(range), words().number_of(Store{.construct = site}))
              : send(moved, any_side(range),
                     !sends_change && is_reset(dispatch.model, mapping, *pair, range, site)));
  pair->has_changed = true;
  if (to_host) {
    fetched_items_.insert(pair->item);
  } else if (!pair->is_copied_back) {
    HostRange& sent = history_of(mapping).sent;
    sent = sent.empty() ? range : sent.hull(range);
  }
  if (mapping.attachments) {
    for (auto each = mapping.attachments->lower_bound(range.begin);
         each != mapping.attachments->end() && each->first < range.end(); ++each)
      moved.leave_alone(any_side(HostRange{each->first, each->second}));
  }
  const std::optional<Skip> skipped_back =
      mapping.history ? mapping.history->skipped_from : std::nullopt;
  if (mapping.history) {
    for (std::optional<Skip>* skip :
         {&mapping.history->skipped_to, &mapping.history->skipped_from}) {
      if (*skip && range.contains((*skip)->range)) skip->reset();
    }
  }
  if (lost.empty()) return;
  if (to_host)
    return note_overwritten_host_write(dispatch.context, Mapped(mapping), site, lost,
                                       dispatch.results);
  if (is_update || skipped_back) {
    check_lost_changes(dispatch.context, Mapped(mapping), skipped_back, site, lost, false,
                       dispatch.results);
  }
  dispatch.model.dropped.add(
      lost, {Mapped(mapping),
             mapping.serial,
             {.writer = mapping.last_user, .overwritten_at = site, .overwritten = lost}});
  overwritten_.push_back(lost);
}

void ExactCheck::unmap(Dispatch& dispatch, Mapping& mapping, const Site* site) {
  CopyPair* pair = pair_of(mapping);
  if (!pair) return;
  const std::optional<Frame> frame = mapping.lifetime ? mapping.lifetime->frame : std::nullopt;
  if ((frame && dispatch.facts.has_returned(*frame, false)) ||
      may_end_unseen(dispatch, mapping.storage()))
    return remove_pair(*pair);
  const std::optional<Skip> skip =
      mapping.history && !mapping.history->is_reported && !pair->has_stored[1]
          ? mapping.history->skipped_from
          : std::nullopt;
  const bool block_stays = mapping.origin == Origin::association;
  if (block_stays) earlier_associations_.add(pair->range(true), pair->places[0]);
  const HostRange lost = as_host(transfers(*pair).unmap(block_stays));
  forget_pair(*pair);
  if (lost.empty()) return;
  check_lost_changes(dispatch.context, Mapped(mapping), skip, site, lost, true, dispatch.results);
  dispatch.model.dropped.add(lost, {Mapped(mapping),
                                    mapping.serial,
                                    {.writer = mapping.last_user, .skip = skip, .unmapped = site},
                                    dispatch.facts.frame_holding(mapping.storage().begin)});
}

void ExactCheck::before_copies(Dispatch& dispatch, ConstructRun& run) {
  const Plan& plan = run.plan;
  const Site* site = plan.construct.site;
  // All of it comes first, since the record follows a copy before its bytes have moved.
  for (const Step& step : plan.latest()) {
    const bool leaves = step.action == Action::remove;
    if (needs_comparison(plan, step))
      compare_both_sides(dispatch, *step.mapping, leaves ? step.mapping->storage() : step.range);
  }
  for (const Step& step : plan.latest()) {
    Mapping* mapping = step.mapping;
    if (!mapping || step.action == Action::overlap) continue;
    if (step.action == Action::create) {
      run.new_blocks.push_back({step.range.size + mapping->device_padding, !step.copies()});
      continue;
    }
    if (!can_be_followed(*mapping)) {
      if (CopyPair* pair = pair_of(*mapping)) remove_pair(*pair);
      if (mapping->doubt.about_counts()) {
        dispatch.results.unchecked.push_back(
            cap_reached("the accesses to some mappings",
                        mapping->doubt.has(Doubt::Reason::unseen_mappings)
                            ? "mapsan has not seen whether they have a device copy of their own"
                            : "several threads have mapped or unmapped them at the same time"));
      }
    } else if (step.copies()) {
      if (mapping->origin == Origin::global && !plan.shares(*mapping) && !pair_of(*mapping))
        add_pair(dispatch, *mapping, nullptr);
      copy(dispatch, *mapping, step.range, step.copy, site, step.phase == Phase::update);
      note_single_element(plan, step);
    } else if (step.copy == Copy::skipped_already_present ||
               step.copy == Copy::skipped_still_referenced) {
      if (CopyPair* pair = pair_of(*mapping)) note_skip(plan, step, *pair);
    }
  }
  // The members of a struct may be copied back after the step that removes it.
  for (const Step& step : plan.latest()) {
    if (step.action != Action::remove) continue;
    if (step.mapping->device) dispatch.model.unmapped.add(*step.mapping, site);
    unmap(dispatch, *step.mapping, site);
  }
  if (plan.latest_begin == 0) rebuilt::DeviceMemory::expect_blocks(run.new_blocks);
}

// Only now is it known where the new device copies are.
void ExactCheck::after_copies(Dispatch& dispatch, ConstructRun& run) {
  const Plan& plan = run.plan;
  rebuilt::DeviceMemory::expect_blocks({});
  const std::uint64_t first_new = run.first_new_mapping;
  for (const Step& step : plan.latest()) {
    Mapping* mapping = step.mapping;
    if (!mapping || mapping->removed || step.action == Action::overlap) continue;
    const bool is_created = step.action == Action::create;
    CopyPair* pair = is_created ? nullptr : pair_of(*mapping);
    if (!pair && (is_created || !plan.shares(*mapping)))
      pair = add_pair(dispatch, *mapping, is_created ? &plan : nullptr);
    if (!pair) continue;
    if (step.copies() && mapping->serial >= first_new && mapping->origin != Origin::global)
      copy(dispatch, *mapping, step.range, step.copy, plan.construct.site, false);
    if (is_created && !step.copies() && plan.construct.kind != ConstructKind::kernel &&
        !pages::are_in_use())
      transfers(*pair).watch_host_stores();
    if (pair->is_copied_back && !pages::are_in_use()) transfers(*pair).let_kernel_store();
    if (step.copy == Copy::skipped_already_present &&
        !(mapping->history && mapping->history->skipped_to))
      note_skip(plan, step, *pair);
  }
  for (const Step& step : plan.latest()) {
    // A scalar that the compiler maps by itself looks like the bound of a dummy argument.
    const bool is_descriptor =
        step.item->descriptor && !step.item->implicit && step.range.size != sizeof(void*);
    for (const HostRange pointer : {step.item->pointer, is_descriptor ? step.range : HostRange()}) {
      const Mapping* holder =
          pointer.empty() ? nullptr
                          : dispatch.model.shadow.holder(plan.construct.device, pointer.begin);
      if (CopyPair* pair = holder ? pair_of(*holder) : nullptr)
        transfers(*pair).leave_alone(any_side(pointer));
    }
  }
}

// The runtime copies these from the host. The program's own code loads a scalar, and may never use it.
void ExactCheck::judge_firstprivate(Dispatch& dispatch, const Construct& kernel) {
  for (const Item& item : kernel.items) {
    if (!item.is_private ||
        (item.range.size <= kLongestScalar && !(item.implicit && is_openacc(kernel.site))) ||
        kernel.unknown_map_bits != 0)
      continue;
    buffer_passed(dispatch, {.use = Buffer::Use::sent,
                             .routine = "firstprivate",
                             .ranges = {&item.range, 1},
                             .pc = kernel.site->pc});
  }
}

void ExactCheck::construct_begins(Dispatch& dispatch, ConstructRun& run, const PlanFaults& faults) {
  if (dispatch.context.unified()) return observer()->stop_for_unified_memory();
  const rebuilt::Busy busy;
  const Plan& plan = run.plan;
  observer()->start_afresh();
  doubt_faulty_mappings(dispatch, run, faults);
  name_blocks_and_associations(dispatch, plan);
  if (plan.construct.kind == ConstructKind::exit_data) {
    for (const Item& item : plan.construct.items) {
      const Mapping* mapping = item.returns_address ? dispatch.model.shadow.holder(
                                                          plan.construct.device, item.range.begin)
                                                    : nullptr;
      if (mapping && mapping->history && mapping->history->regions_with_address > 0)
        --mapping->history->regions_with_address;
    }
    // The region may be over, so the host could now read what a library has changed.
    for (const DeviceAddress given : std::exchange(addresses_given_, {})) {
      const Mapping* mapping = dispatch.model.copy_holding(given);
      if (CopyPair* pair = mapping && kernels_.empty() ? pair_of(*mapping) : nullptr;
          pair && !pair->is_copied_back) {
        compare(dispatch, *pair, pair->range(true), true,
                words().number_of(Store{.construct = mapping->last_user}));
        if (pair->has_changed) review_watches(*mapping, *pair);
      }
    }
  }
  if (plan.construct.kind == ConstructKind::kernel) {
    // An update in the wrong direction looks like one that resets an array, unless the host reads it now.
    for (const HostRange range : std::exchange(overwritten_, {})) {
      words().states.for_each_run(any_side(range), [&](AnyRange part, WordState state) {
        if (state.value() == Value::dropped) words().states.set(part, on_host(Value::equal));
      });
      watches_.forget(any_side(range));
      for (CopyPair* pair : words().pairs.overlapping(any_side(range), false))
        pair->has_changed = true;
    }
    find_unseen_stores(dispatch, run, plan.mappings(), nullptr);
    note_swaps(plan);
    judge_firstprivate(dispatch, plan.construct);
  }
  before_copies(dispatch, run);
}

void ExactCheck::tell_observer_of_kernels() {
  watches_.note_kernels(!kernels_.empty());
  observer()->set_kernels(
      kernels_.size() == 1 ? kernels_.front().run->plan.construct.site : nullptr,
      std::ranges::any_of(kernels_, [](const RunningKernel& each) {
        return each.run->notes_uses || each.run->has_seen_uses;
      }));
}

void ExactCheck::kernel_starts(Dispatch& dispatch, ConstructRun& run,
                               std::span<const Probe> probes) {
  const rebuilt::Busy busy;
  const Plan& plan = run.plan;
  run.kernel_started = true;
  after_copies(dispatch, run);
  for (const Probe& probe : probes) {
    Mapping* variable = dispatch.model.shadow.table(plan.construct.device).starting_at(probe.host);
    if (!probe.mapping && variable && !pair_of(*variable)) add_pair(dispatch, *variable, nullptr);
  }
  const std::vector<Mapping*> reachable = mappings_of(dispatch.model, run, !run.is_rebuilt);
  find_unseen_stores(dispatch, run, std::span(reachable).subspan(plan.mappings().size()), nullptr);
  review_watches(reachable);
  HostPointers pointers =
      check_host_pointers(dispatch.context, plan, pages::are_in_use(), dispatch.results);
  for (Mapping* mapping : pointers.without_any) mapping->lacks_host_pointers = true;
  run.host_pointers = std::move(pointers.unattached);
  watches_.watch_pointees(std::move(pointers.pointees));
  for (const Mapping* mapping : run.notes_uses ? mappings_of(dispatch.model, run, kernels_.empty())
                                               : std::vector<Mapping*>()) {
    if (const CopyPair* pair = plan.shares(*mapping) ? nullptr : pair_of(*mapping))
      observer()->uses.forget(*pair);
  }
  run.has_seen_uses &= run.is_rebuilt && kernels_.empty();
  for (const Mapping* mapping :
       run.has_seen_uses ? awaited_mappings(dispatch, run) : std::vector<Mapping*>()) {
    if (const CopyPair* pair = pair_of(*mapping)) observer()->uses.forget(*pair);
  }
  for (RunningKernel& other : kernels_) other.had_company = true;
  kernels_.push_back({&run, std::this_thread::get_id(), !kernels_.empty()});
  rebuilt::this_thread.kernel = plan.construct.site;
  rebuilt::this_thread.kernel_stack = AnyAddress(&run);
  if (!pages::are_in_use()) observer()->races.kernel_starts(AnyAddress(&run));
  tell_observer_of_kernels();
}

void ExactCheck::take_awaited_uses(Dispatch& dispatch, ConstructRun& run) {
  for (const Mapping* mapping : awaited_mappings(dispatch, run)) {
    CopyPair* pair = pair_of(*mapping);
    if (!pair) {
      dispatch.model.ledger.note_used(*mapping);
      continue;
    }
    const auto taken = std::ranges::find(run.uses, mapping->storage(),
                                         [](const auto& each) { return each->read.storage(); });
    run.awaited_uses.emplace_back(mapping,
                                  taken != run.uses.end() ? *taken : observer()->uses.take(*pair));
  }
}

void ExactCheck::kernel_ends(Dispatch& dispatch, ConstructRun& run) {
  const rebuilt::Busy busy;
  const auto own = std::ranges::find(kernels_, &run, &RunningKernel::run);
  if (own == kernels_.end()) {
    return dispatch.results.unchecked.push_back(missed_part_of_run(
        "the accesses of some kernels", "mapsan cannot see this runtime start a kernel"));
  }
  const bool was_alone = !own->had_company;
  kernels_.erase(own);
  if (!pages::are_in_use()) judge_races(dispatch, run);
  const ConstructRun* outer = run.outer && run.outer->kernel_started ? run.outer : nullptr;
  rebuilt::this_thread.kernel = outer ? outer->plan.construct.site : nullptr;
  rebuilt::this_thread.kernel_stack = AnyAddress(outer);
  tell_observer_of_kernels();
  for (Mapping* mapping : run.plan.mappings()) {
    mapping->last_user = run.plan.construct.site;
    if (CopyPair* pair = pair_of(*mapping)) pair->may_be_wiped = false;
  }
  // Of the uses that kernels beside each other have made, only those of its own mappings are surely its own.
  for (const Mapping* mapping :
       run.notes_uses ? mappings_of(dispatch.model, run, was_alone) : std::vector<Mapping*>()) {
    CopyPair* pair = pair_of(*mapping);
    if (auto uses = pair ? observer()->uses.take(*pair) : nullptr)
      run.uses.push_back(std::move(uses));
  }
  run.has_seen_uses &= was_alone;
  if (run.has_seen_uses) take_awaited_uses(dispatch, run);
  if (kernels_.empty()) observer()->uses.clear();
  const std::vector<Mapping*> reachable = mappings_of(dispatch.model, run, !run.is_rebuilt);
  find_unseen_stores(dispatch, run, reachable, run.plan.construct.site);
  if (!pages::are_in_use()) return;
  if (kernels_.empty()) end_watches();
  if (kernels_.empty()) pages::guard_again(true);
  // Another thread could be on its way to a system call.
  if (!program_has_threads && dispatch.is_only_thread() && !rebuilt::this_thread.kernel)
    pages::guard_again(false);
  doubt_unguarded_copies(reachable);
  review_watches(reachable);
}

void ExactCheck::kernel_left(Dispatch& dispatch, ConstructRun& run) {
  const rebuilt::Busy busy;
  before_copies(dispatch, run);
}

void ExactCheck::construct_ends(Dispatch& dispatch, ConstructRun& run) {
  const rebuilt::Busy busy;
  const Construct& construct = run.plan.construct;
  construct.kind == ConstructKind::kernel ? rebuilt::DeviceMemory::expect_blocks({})
                                          : after_copies(dispatch, run);
  if (pages::are_in_use()) review_watches(run.plan.mappings());
  for (const Step& step : run.plan.steps) {
    if (step.action == Action::remove) watch_storage(dispatch, any_side(step.mapping->storage()));
  }
  for (const Step& step : run.plan.steps) {
    Mapping* mapping = step.mapping;
    if (!mapping || !step.item->returns_address || construct.kind != ConstructKind::enter_data)
      continue;
    ++history_of(*mapping).regions_with_address;
    history_of(*mapping).address_given_at = mapping->last_user = construct.site;
    if (std::ranges::count(addresses_given_, mapping->device) == 0)
      addresses_given_.push_back(mapping->device);
  }
}

void ExactCheck::after_fork_in_child() {
  observer()->after_fork_in_child();
  watches_.after_fork_in_child();
  std::erase_if(kernels_, [](const RunningKernel& each) {
    return each.thread != std::this_thread::get_id();
  });
  for (KnownCopy& each : copies_) each.is_reported = true;
}

}  // namespace mapsan
