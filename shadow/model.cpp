#include "shadow/model.h"

#include <algorithm>

namespace mapsan {

void Model::apply_call(const ApiCall& call) {
  const int device = call.target.device;
  if (device >= 0 && device < host_device && shadow.traits().queries_load_globals) {
    shadow.load_globals(device);
  }
  if (call.routine != Routine::free && call.routine != Routine::unlock) return;
  Allocation* block = allocations.holding(DeviceAddress(call.target.address));
  if (!block || block->freed || block->range.begin.value() != call.target.address) return;
  if (block->kind == MemoryKind::locked) return allocations.forget(block->range.begin);
  if (call.routine == Routine::unlock) return;
  if (block->associated) {
    for (Mapping* mapping : shadow.table(block->device).all()) {
      if (mapping->origin == Origin::association && block->range.contains(mapping->device)) {
        mapping->lifetime_record().device_freed = call.site;
      }
    }
  }
  allocations.release(*block, call.site);
}

void Model::apply_result(const ApiCall& call) {
  const Operand& target = call.target;
  const HostAddress host(target.address);
  if ((call.routine == Routine::allocate || call.routine == Routine::lock) && call.result != 0) {
    allocations.add(
        {{DeviceAddress(call.result), target.size}, target.device, call.kind, call.site});
  } else if (call.routine == Routine::associate && call.result == 0) {
    const DeviceAddress address = DeviceAddress(call.source.address) + call.source.offset;
    shadow.associate(target.device, {host, target.size}, address, call.site);
    if (Allocation* block = allocations.holding(address)) block->associated = true;
  } else if (call.routine == Routine::disassociate && call.result == 0) {
    shadow.disassociate(target.device, host);
  } else if (call.routine == Routine::mapped_pointer) {
    if (Mapping* mapping = shadow.table(target.device).find({host, 1}, false).mapping) {
      mapping->address_given = true;
    }
  }
}

void Model::retire_copies(const Plan& plan) {
  for (const Step& step : plan.steps) {
    Mapping* mapping = step.mapping;
    if (!mapping) continue;
    mapping->address_given |= step.item->returns_address;
    if (step.action != Action::remove || !mapping->address_given || !mapping->device ||
        !step.certain() || allocations.live_in({mapping->device, mapping->host.size})) {
      continue;
    }
    allocations.add({.range = {mapping->device, mapping->host.size},
                     .device = plan.construct.device,
                     .made = mapping->site,
                     .freed = plan.construct.site});
  }
}

void Model::note_mapped_in_place(const Plan& plan) {
  if (!mapped_in_place) return;
  for (const Step& step : plan.steps) {
    if (step.action != Action::share || step.phase != Phase::enter || step.range.wraps()) continue;
    HostAddress begin = step.range.begin;
    HostAddress end = step.range.end();
    // Ranges that touch become one, so that a look-up needs only the nearest.
    auto after = mapped_in_place->upper_bound(end);
    while (after != mapped_in_place->begin() && std::prev(after)->second >= begin) {
      begin = std::min(begin, std::prev(after)->first);
      end = std::max(end, std::prev(after)->second);
      after = mapped_in_place->erase(std::prev(after));
    }
    mapped_in_place->emplace(begin, end);
  }
}

bool Model::was_mapped_in_place(HostAddress address) const {
  if (!mapped_in_place) return false;
  const auto after = mapped_in_place->upper_bound(address);
  return after != mapped_in_place->begin() && address <= std::prev(after)->second;
}

std::vector<Mapping*> Model::mappings_of(HostRange storage) const {
  std::vector<Mapping*> found;
  for (const int device : shadow.devices()) {
    for (Mapping* mapping : shadow.table(device).overlapping(storage)) {
      if (!mapping->leftover() && !mapping->descriptor && !mapping->storage_released() &&
          mapping->origin != Origin::global && mapping->storage().overlaps(storage)) {
        found.push_back(mapping);
      }
    }
  }
  return found;
}

bool Model::may_reach_unnamed_mappings(const Plan& kernel) const {
  // GCC passes numbers just as it does device pointers.
  const auto may_be_address = [&](const Item& item) {
    return item.literal && item.parameter &&
           (looks_like_address(item.base) || copy_holding(DeviceAddress(item.base.value())));
  };
  return std::ranges::any_of(kernel.construct.items, may_be_address) ||
         std::ranges::any_of(kernel.steps, [](const Step& step) {
           return step.mapping ? step.mapping->attachments != nullptr
                               : step.item->parameter && step.item->base;
         });
}

std::vector<Mapping*> Model::reachable_by(
    const Plan& kernel, std::optional<std::span<const HostRange>> variables) const {
  std::vector<Mapping*> mappings = kernel.mappings();
  const MappingTable& table = shadow.table(kernel.construct.device);
  const auto add = [&](Mapping* each) {
    if (each && each->users == 0) mappings.push_back(each);
  };
  bool by_pointer = may_reach_unnamed_mappings(kernel);
  const auto add_variable = [&](HostRange range) {
    Mapping* variable = table.starting_at(range.begin);
    add(variable);
    by_pointer |= variable && variable->attachments;
  };
  const std::size_t named = mappings.size();
  if (variables) {
    std::ranges::for_each(*variables, add_variable);
  } else {
    std::ranges::for_each(shadow.globals(), add_variable, &Global::range);
  }
  if (by_pointer) {
    mappings.resize(named);
    std::ranges::for_each(table.all(), add);
  }
  return mappings;
}

const Mapping* Model::copy_holding(DeviceAddress address) const {
  for (const int device : shadow.devices()) {
    if (const Mapping* mapping = shadow.table(device).copy_holding(address)) return mapping;
  }
  return nullptr;
}

void Model::apply_driver_call(const DriverEvent& event) {
  using Kind = DriverEvent::Kind;
  if (event.kind == Kind::launched) ++kernel_events;
  if (event.kind == Kind::allocated) allocations.forget_freed(event.device);
  const Allocation* block = allocations.holding(event.device.begin);
  if (event.kind == Kind::frees && block && !block->freed &&
      block->range.begin == event.device.begin)
    allocations.forget(event.device.begin);
}

void Model::thread_exits(HostRange stack) {
  for (Mapping* mapping : mappings_of(stack)) {
    const std::optional<Frame> frame = mapping->lifetime ? mapping->lifetime->frame : std::nullopt;
    if (frame) mark_released(*mapping, {stack, "", {frame->return_address}}, mapping->counts);
  }
}

void Model::note_descriptors(const Plan& plan) {
  const Construct& construct = plan.construct;
  if (construct.kind != ConstructKind::enter_data && construct.kind != ConstructKind::exit_data)
    return;
  for (const Item& item : construct.items) {
    if (item.attach) named_before_association.erase(item.pointer.begin);
    // gfortran names the arrays of a declare directive at the start of the main program.
    if (item.is_unassociated && construct.kind == ConstructKind::enter_data &&
        !shadow.is_global(item.pointer.begin))
      named_before_association[item.pointer.begin] = construct.site;
  }
  if (!shadow.environment().is_virtual || !is_openacc(construct.site)) return;
  for (const Step& step : plan.steps) {
    const HostRange descriptor = step.item->pointer;
    if (step.action != Action::create || descriptor.size <= sizeof(void*)) continue;
    const Mapping* holder = shadow.holder(construct.device, descriptor.begin);
    step.mapping->is_declared =
        holder && holder->origin == Origin::global && holder->host == descriptor;
  }
}

void Model::mark_released(Mapping& mapping, const StorageRelease& release, Counts counts) {
  Lifetime& lifetime = mapping.lifetime_record();
  lifetime.release = release;
  lifetime.stale_count = counts.total();
}

}  // namespace mapsan
