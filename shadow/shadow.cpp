#include "shadow/shadow.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "shadow/invariants.h"

namespace mapsan {
namespace {

using Reason = Doubt::Reason;

bool increments(const Step& step) {
  return step.action == Action::create || (step.action == Action::retain && step.counted);
}

void claim(std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (!step.mapping) continue;
    ++step.mapping->users;
    ++step.mapping->stamp;
  }
}

void unclaim(std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (!step.mapping) continue;
    assert(step.mapping->users > 0);
    --step.mapping->users;
  }
}

void confirm_increments(std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (!increments(step)) continue;
    assert(step.mapping->pending_increments > 0);
    --step.mapping->pending_increments;
  }
}

// Counts add up the same in any order. The extent is that of whichever item came first, and `delete`
// takes back only the counts that came before it.
bool order_decides_outcome(const Step& step, const Mapping& mapping) {
  if (step.item->deletes) return true;
  return (step.counted || step.action == Action::create) && step.range != mapping.host;
}

// A device would have ended the program at a misfit, so what follows from one is no new mistake.
void doubt_misfits(std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (step.mapping && step.action == Action::overlap && !step.mapping->counts.infinite())
      step.mapping->doubt.add(Reason::would_have_aborted);
  }
}

void settle_simulated(std::span<const Step> steps) {
  doubt_misfits(steps);
  for (const Step& step : steps) {
    if (step.mapping && step.mapping->users == 0)
      step.mapping->doubt.remove(Reason::concurrent_constructs);
  }
}

std::unique_ptr<Mapping> permanent_mapping(HostRange host, Origin origin) {
  auto mapping = std::make_unique<Mapping>();
  mapping->host = host;
  mapping->base = host.begin;
  mapping->counts.dynamic = Counts::kInfinite;
  mapping->origin = origin;
  return mapping;
}

}  // namespace

void Shadow::enter(MappingTable& table, Plan& plan) const {
  (traits().family == Family::gcc ? gomp_enter : map_enter)(environment_, table, plan);
}

void Shadow::exit(MappingTable& table, Plan& plan) const {
  (traits().family == Family::gcc ? gomp_exit : map_exit)(environment_, table, plan);
}

void Shadow::apply(Plan& plan) {
  assert(plan.steps.empty());
  ++unfinished_;
  load_globals(plan.construct.device);
  MappingTable& table = device_at(plan.construct.device).table;
  switch (plan.construct.kind) {
    case ConstructKind::enter_data:
    case ConstructKind::kernel:
      enter(table, plan);
      break;
    case ConstructKind::exit_data:
      exit(table, plan);
      break;
    case ConstructKind::update:
      map_update(environment_, table, plan);
      break;
  }
  note_races(table, plan);
  claim(plan.steps);
  assert(is_consistent(plan, table));
}

void Shadow::leave_kernel(Plan& plan) {
  assert(plan.construct.kind == ConstructKind::kernel && plan.latest_begin == 0);
  MappingTable& table = device_at(plan.construct.device).table;
  confirm_increments(plan.steps);
  unclaim(plan.steps);
  if (environment_.simulated) doubt_misfits(plan.steps);
  plan.latest_begin = plan.steps.size();
  // The runtime never gets here after a fatal step, unless the step was a race that went well.
  if (plan.fatal()) plan.steps.back().fatal = false;
  exit(table, plan);
  note_races(table, plan);
  claim(plan.steps);
  assert(is_consistent(plan, table));
}

// Runs before the plan claims its mappings, so that `users` counts other constructs only.
void Shadow::note_races(const MappingTable& table, Plan& plan) {
  const auto latest = std::span(plan.steps.data(), plan.steps.size()).subspan(plan.latest_begin);
  for (const Step& step : latest) {
    if (step.action == Action::create) step.mapping->serial = next_serial_++;
    if (increments(step)) ++step.mapping->pending_increments;
  }
  for (Step& step : latest) {
    if (unfinished_ == 1) break;
    Mapping* mapping = step.mapping;
    if (!mapping || step.action == Action::create) {
      // The runtime may not have removed this one yet.
      Mapping* leaving = table.leaving(step.range);
      if (leaving) step.doubt.add(Reason::concurrent_constructs);
      if (!leaving || !mapping) continue;
      leaving->doubt.add(Reason::concurrent_constructs);
      mapping->doubt.add(Reason::concurrent_constructs);
      if (leaving->doubt.about_counts_for_good() || order_decides_outcome(step, *leaving))
        mapping->doubt.add(Reason::unknown_order);
    } else if (mapping->users > 0 && !mapping->counts.infinite() &&
               (mapping->counts.total() <= mapping->pending_increments || step.item->deletes)) {
      step.doubt.add(Reason::concurrent_constructs);
      mapping->doubt.add(Reason::concurrent_constructs);
      if (order_decides_outcome(step, *mapping)) mapping->doubt.add(Reason::unknown_order);
    }
  }
  if (unseen_.empty()) return;
  for (Step& step : latest) {
    if (!may_have_unseen_mapping(step.range)) continue;
    step.doubt.add(Reason::unseen_mappings);
    // A real runtime may have found a mapping where the shadow has made one.
    if (step.action == Action::create && !environment_.simulated)
      step.mapping->doubt.add(Reason::unseen_mappings);
  }
}

void Shadow::distrust(int device, HostRange range) {
  if (range.empty() || range.wraps()) range.size = 1;
  allow_unseen_mappings(range);
  const MappingTable& table = device_at(device).table;
  std::vector<Mapping*> mappings = table.overlapping(range);
  if (Mapping* leaving = table.leaving(range)) mappings.push_back(leaving);
  for (Mapping* mapping : mappings) {
    mapping->doubt.add(Reason::unseen_mappings);
    allow_unseen_mappings(mapping->host);
  }
}

void Shadow::allow_unseen_mappings(HostRange range) {
  // The ranges are kept apart, so that a look-up needs only the nearest.
  while (!range.empty() && may_have_unseen_mapping(range)) {
    const auto met = std::prev(unseen_.lower_bound(range.end()));
    range = range.hull({met->first, met->second});
    unseen_.erase(met);
  }
  if (!range.empty()) unseen_[range.begin] = range.size;
}

bool Shadow::may_have_unseen_mapping(HostRange range) const {
  range.size = std::max<std::size_t>(range.size, 1);
  const auto after = unseen_.lower_bound(range.end());
  return after != unseen_.begin() &&
         range.overlaps({std::prev(after)->first, std::prev(after)->second});
}

Probes Shadow::probes(const Plan& plan) const {
  Probes probes;
  if (environment_.simulated) return probes;
  for (const Step& step : plan.steps) {
    Mapping* mapping = step.mapping;
    if (!mapping) continue;
    const bool unknown = mapping->removed ? mapping->doubt.about_counts_for_good() || mapping->close
                                          : !mapping->device || !mapping->certain();
    if (!unknown || (!mapping->certain() && plan.shares(*mapping))) continue;
    if (step.action != Action::create &&
        std::ranges::find(probes, mapping, &Probe::mapping) != probes.end()) {
      continue;
    }
    probes.push_back({mapping, mapping->stamp, mapping->host.begin});
  }
  return probes;
}

void Shadow::resynchronise(MappingTable& table, const Probe& probe) {
  Mapping& mapping = *probe.mapping;
  if (mapping.stamp != probe.stamp && !mapping.certain()) return;
  if (!mapping.removed) {
    table.place(mapping, probe.answer);
    mapping.doubt.remove(Reason::concurrent_constructs);
    if (!probe.answer) table.remove(mapping);
  } else if (probe.answer && mapping.doubt.about_counts_for_good() &&
             table.overlapping(mapping.host).empty()) {
    mapping.counts = {.dynamic = 1};
    table.place(mapping, probe.answer);
    table.reinstate(mapping);
  }
}

void Shadow::probe_globals(int device, Probes& probes) const {
  for (const Global& global : globals_) {
    const Mapping* mapping = table(device).starting_at(global.range.begin);
    if (mapping && !mapping->device) probes.push_back({.host = mapping->host.begin});
  }
}

void Shadow::locate(const Plan& plan, std::span<const Probe> answered) {
  for (const Probe& probe : answered) {
    MappingTable& table = device_at(plan.construct.device).table;
    Mapping* mapping = probe.mapping ? probe.mapping : table.starting_at(probe.host);
    if (mapping && mapping->certain() && !mapping->removed) table.place(*mapping, probe.answer);
  }
}

void Shadow::settle(Plan& plan, std::span<const Probe> answered) {
  MappingTable& table = device_at(plan.construct.device).table;
  if (plan.construct.kind == ConstructKind::enter_data) confirm_increments(plan.steps);
  for (const Probe& probe : answered) resynchronise(table, probe);
  unclaim(plan.steps);
  if (environment_.simulated) settle_simulated(plan.steps);
  // A kernel that stops at a fatal step need not be left, and its increments then stay pending.
  assert(plan.fatal() || is_consistent(plan, table));
  table.free_unused();
  plan.clear();
  assert(unfinished_ > 0);
  --unfinished_;
}

void Shadow::add_global(const Global& global) { globals_.push_back(global); }

void Shadow::drop_unloaded_globals(const void* library) {
  for (Global& global : globals_) {
    if (global.library != library) continue;
    const HostAddress begin = std::exchange(global.range, {}).begin;
    // A real runtime keeps its entries.
    if (!environment_.is_virtual) continue;
    for (const auto& [number, device] : devices_) {
      if (Mapping* mapping = device->table.starting_at(begin)) device->table.remove(*mapping);
      device->table.free_unused();
    }
  }
}

bool Shadow::is_global(HostAddress address) const {
  return std::ranges::any_of(globals_,
                             [&](const Global& each) { return each.range.contains(address); });
}

void Shadow::load_globals(int device) {
  Device& state = device_at(device);
  for (; state.globals_loaded < globals_.size(); ++state.globals_loaded) {
    const Global& global = globals_[state.globals_loaded];
    if (global.range.empty() || state.table.find(global.range, false).mapping) continue;
    Mapping& mapping = state.table.insert(permanent_mapping(global.range, Origin::global));
    mapping.name = global.name;
    if (may_have_unseen_mapping(global.range)) mapping.doubt.add(Reason::unseen_mappings);
  }
}

void Shadow::reset(const Environment& environment) {
  environment_ = environment;
  for (const auto& [number, state] : devices_) {
    const auto live = state->table.all();
    for (Mapping* mapping : std::vector(live.begin(), live.end())) {
      if (mapping->users == 0) state->table.remove(*mapping);
    }
    state->table.free_unused();
  }
}

bool Shadow::associate(int device, HostRange host, DeviceAddress address, const Site* site) {
  MappingTable& table = device_at(device).table;
  if (const Hit hit = table.find(host, false); hit.mapping && traits().association_checks_overlap) {
    return hit.contained && hit.mapping->device == address;
  }
  if (const Mapping* old = table.starting_at(host.begin)) {
    return old->host == host && old->device == address;
  }
  Mapping& mapping = table.insert(permanent_mapping(host, Origin::association));
  mapping.device = address;
  mapping.site = site;
  mapping.serial = next_serial_++;
  return true;
}

bool Shadow::disassociate(int device, HostAddress host) {
  MappingTable& table = device_at(device).table;
  Mapping* mapping = table.starting_at(host);
  if (!mapping || !mapping->counts.infinite() || mapping->counts.hold > 0) return false;
  drop(*mapping);
  return true;
}

void Shadow::drop(Mapping& mapping) {
  MappingTable& table = device_at(mapping.device_number).table;
  table.remove(mapping);
  table.free_unused();
}

const Mapping* Shadow::holder(int device, HostAddress address) const {
  return table(device).find({address, 1}, false).mapping;
}

const MappingTable& Shadow::table(int device) const {
  const auto found = devices_.find(device);
  return found == devices_.end() ? no_mappings_ : found->second->table;
}

std::vector<int> Shadow::devices() const {
  std::vector<int> numbers;
  numbers.reserve(devices_.size());
  for (const auto& [number, state] : devices_) numbers.push_back(number);
  return numbers;
}

Shadow::Device& Shadow::device_at(int number) {
  std::unique_ptr<Device>& state = devices_[number];
  if (!state) state = std::make_unique<Device>(Device{MappingTable(number)});
  return *state;
}

}  // namespace mapsan
