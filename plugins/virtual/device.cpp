#include "plugins/virtual/device.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "observe/pages/closed_pages.h"
#include "process/modules.h"

namespace mapsan {
namespace {

constexpr std::size_t kAlignment = rebuilt::DeviceMemory::kAlignment;

void* aligned_memory(std::size_t size) {
  void* memory = nullptr;
  return posix_memalign(&memory, kAlignment, size) == 0 ? memory : nullptr;
}

void* pointer_at(const void* address) {
  void* value = nullptr;
  pages::move_bytes(AnyAddress(static_cast<void*>(&value)), {AnyAddress(address), sizeof value});
  return value;
}

bool is_shared(const Mapping& mapping) {
  return mapping.device.value() == mapping.host.begin.value();
}

}  // namespace

struct VirtualDevice::Block {
  Block(HostRange of_host, bool is_copied, const VirtualDevice& device)
      : host(of_host.begin), exact(device.memory_) {
    if (exact) begin = DeviceAddress(exact->allocate(of_host.size, host, !is_copied));
    if (begin) return;
    const std::size_t offset = host.value() % kAlignment;
    memory = aligned_memory(offset + of_host.size);
    if (!memory) throw std::bad_alloc();
    begin = DeviceAddress(memory) + offset;
  }
  ~Block() {
    if (exact) exact->release(begin.pointer());
    std::free(memory);
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  HostAddress host;
  DeviceAddress begin;
  rebuilt::DeviceMemory* exact;
  void* memory = nullptr;
};

void VirtualDevice::add_for_good(HostRange host, DeviceAddress copy, Origin origin) {
  auto made = std::make_unique<Mapping>();
  made->host = host;
  made->base = host.begin;
  made->counts.dynamic = Counts::kInfinite;
  made->origin = origin;
  made->serial = next_serial_++;
  table_.place(table_.insert(std::move(made)), copy);
}

void VirtualDevice::add_variable(HostRange variable, bool is_writable) {
  if (variable.empty() || shares_all() || table_.find(variable, false).mapping) return;
  const DeviceAddress copy = Exchanges::make_copy(variable);
  if (!copy) throw std::bad_alloc();
  add_for_good(variable, copy, Origin::global);
  if (is_writable) exchanges_.add(variable, copy, true);
}

void VirtualDevice::share_variable(HostRange variable) {
  if (variable.empty() || shares_all() || table_.find(variable, false).mapping) return;
  add_for_good(variable, DeviceAddress(variable.begin.value()), Origin::global);
}

void VirtualDevice::share_all() {
  environment_.unified_shared_memory = true;
  forget_variables({HostAddress(), PTRDIFF_MAX});
}

void VirtualDevice::forget_variables(HostRange storage) {
  exchanges_.remove(storage);
  linked_.remove(storage);
  shared_.remove(storage);
  for (Mapping* mapping : table_.overlapping(storage)) {
    if (mapping->origin != Origin::global) continue;
    release(*mapping);
    table_.remove(*mapping);
  }
  table_.free_unused();
}

void* VirtualDevice::in_kernel(const Mapping& mapping, HostAddress host) const {
  return mapping.origin == Origin::global || exchanges_.contains(mapping.host.begin)
             ? host.pointer()
             : mapping.on_device(host).pointer();
}

void* VirtualDevice::in_kernel(void* value) const {
  const HostAddress place = exchanges_.place_of(DeviceAddress(value));
  return place ? place.pointer() : value;
}

void VirtualDevice::place(Mapping& mapping, bool is_copied, std::shared_ptr<Block>& of_struct) {
  mapping.serial = next_serial_++;
  const HostRange host = mapping.host;
  const HostRange whole = mapping.members.siblings ? *mapping.members.siblings : host;
  const bool shared = shared_.covers(host);
  const bool linked = linked_.covers(host);
  if (shared) return table_.place(mapping, DeviceAddress(host.begin.value()));
  if (whole == host || !of_struct || of_struct->host != whole.begin)
    of_struct = std::make_shared<Block>(whole, is_copied && whole == host, *this);
  blocks_[&mapping] = of_struct;
  table_.place(mapping, of_struct->begin + (host.begin - whole.begin));
  if (linked) exchanges_.add(host, mapping.device);
}

void VirtualDevice::release(const Mapping& mapping) {
  const HostRange host = mapping.host;
  blocks_.erase(&mapping);
  exchanges_.remove(host);
  attached_.erase(attached_.lower_bound(host.begin), attached_.lower_bound(host.end()));
  shared_pointers_.erase(shared_pointers_.lower_bound(host.begin),
                         shared_pointers_.lower_bound(host.end()));
}

// As OpenMP requires, an attached pointer keeps its value on each side.
void VirtualDevice::copy(const Mapping& mapping, HostRange range, Copy direction) {
  if (is_shared(mapping)) return;
  range = range.intersection(mapping.host);
  const auto copy_part = [&](HostRange part) {
    const AnyRange host = any_side(part);
    const AnyRange device{AnyAddress(mapping.on_device(part.begin).value()), part.size};
    if (direction == Copy::to_device) {
      pages::move_bytes(device.begin, host);
    } else if (mapping.origin != Origin::global || exchanges_.contains(part.begin)) {
      // GCC has kernels copy back constants, which are in read-only memory.
      if (!is_constant(part.begin)) pages::move_bytes(host.begin, device);
    }
  };
  HostAddress next = range.begin;
  for (auto each = attached_.lower_bound(range.begin);
       each != attached_.end() && each->first < range.end(); ++each) {
    // A Fortran array that the host has deallocated is no longer attached.
    if (direction == Copy::to_device && !pointer_at(each->first.pointer())) continue;
    copy_part(HostRange::between(next, each->first));
    next = std::min(each->first + sizeof(void*), range.end());
  }
  copy_part(HostRange::between(next, range.end()));
}

const Mapping* VirtualDevice::target_of(const PointerItem& pointer) const {
  const HostAddress value(pointer_at(pointer.at.pointer()));
  return table_.find({value + pointer.bias, pointer.reach}, false).mapping;
}

void* VirtualDevice::value_of(const PointerItem& pointer) const {
  const HostAddress value(pointer_at(pointer.at.pointer()));
  if (!value) return nullptr;
  const Mapping* target = target_of(pointer);
  // An array of no elements may lie at the end of a mapping.
  if (!target && !pointer.may_be_null && pointer.when != PointerItem::When::attach)
    target = table_.find({value + pointer.bias - 1, 1}, false).mapping;
  if (target) return in_kernel(*target, value);
  const bool nulled = pointer.may_be_null && environment_.traits->nulls_unmapped_pointers;
  return nulled && !shares_all() ? nullptr : value.pointer();
}

void VirtualDevice::store(const Mapping& holder, HostAddress at, void* value) {
  if (!is_shared(holder)) {
    pages::move_bytes(AnyAddress(holder.on_device(at).value()),
                      {AnyAddress(static_cast<void*>(&value)), sizeof value});
    return;
  }
  exchanges_.remove({at, sizeof value});
  if (value != pointer_at(at.pointer()))
    exchanges_.add({at, sizeof value},
                   DeviceAddress(static_cast<void*>(&(shared_pointers_[at] = value))));
}

void VirtualDevice::set(const PointerItem& pointer, std::uint64_t first_new) {
  using When = PointerItem::When;
  const Hit hit = table_.find({pointer.at, sizeof(void*)}, false);
  if (!hit.contained) {
    const bool waits = pointer.when == When::attach && !pointer.descriptor.empty();
    if (const Mapping* array = waits ? target_of(pointer) : nullptr)
      unattached_[pointer.at] = {pointer.descriptor.size, array->serial};
    return;
  }
  const Mapping& holder = *hit.mapping;
  if (pointer.detaches()) {
    const auto count = attached_.find(pointer.at);
    if (count == attached_.end() || (--count->second > 0 && pointer.when == When::detach)) return;
    attached_.erase(count);
    return store(holder, pointer.at, pointer_at(pointer.at.pointer()));
  }
  if (pointer.when == When::is_new && holder.serial < first_new) {
    const bool is_unset = pointer.follows_host || holder.origin == Origin::global ||
                          is_shared(holder) || !pointer_at(holder.on_device(pointer.at).pointer());
    if (pointer.descriptor.empty() || !is_unset || !pointer_at(pointer.at.pointer())) return;
    copy(holder, pointer.descriptor, Copy::to_device);
  }
  // Attaching sends the bounds too, and follows a pointer that the host has given another target.
  if (pointer.when != When::is_new && holder.host.contains(pointer.descriptor))
    copy(holder, pointer.descriptor, Copy::to_device);
  unsigned& count = attached_[pointer.at];
  count = pointer.when == When::attach ? count + 1 : kForGood;
  if (count == 1 || count >= kForGood || !pointer.descriptor.empty())
    store(holder, pointer.at, value_of(pointer));
}

std::optional<std::vector<Hold>> VirtualDevice::enter(const Construct& construct,
                                                      std::span<const PointerItem> pointers,
                                                      std::span<void*> arguments) {
  Plan plan(construct);
  gomp_enter(environment_, table_, plan);
  const std::uint64_t first_new = next_serial_;
  std::shared_ptr<Block> of_struct;
  for (const Step& step : plan.steps) {
    const Item& item = *step.item;
    if (step.action == Action::create) place(*step.mapping, step.copies(), of_struct);
    if (step.copies()) copy(*step.mapping, step.range, step.copy);
    if (item.held_pointer || item.is_added) continue;
    void*& argument = arguments[item.argument];
    if (step.mapping && item.returns_address) {
      argument = step.mapping->on_device(item.range.begin).pointer();
    } else if (step.mapping) {
      argument = in_kernel(*step.mapping, item.range.begin);
    } else if (item.empty_section && step.action == Action::absent &&
               environment_.traits->nulls_unmapped_pointers &&
               !shared_.covers({item.range.begin, 1})) {
      argument = nullptr;
    }
  }
  if (plan.fatal()) return {};
  for (const PointerItem& pointer : pointers) set(pointer, first_new);
  return holds_of(plan);
}

bool VirtualDevice::exit(const Construct& construct, std::span<const PointerItem> pointers) {
  for (const PointerItem& pointer : pointers) set(pointer, next_serial_);
  Plan plan(construct);
  gomp_exit(environment_, table_, plan);
  for (const Step& step : plan.steps) {
    if (step.copies()) copy(*step.mapping, step.range, step.copy);
    if (step.action == Action::remove) release(*step.mapping);
  }
  table_.free_unused();
  return !plan.fatal();
}

bool VirtualDevice::update(const Construct& construct) {
  Plan plan(construct);
  map_update(environment_, table_, plan);
  for (const Step& step : plan.steps) {
    if (step.copies()) copy(*step.mapping, step.range, step.copy);
  }
  return !plan.fatal();
}

DeviceAddress VirtualDevice::address_of(HostAddress host) const {
  const Mapping* mapping = table_.find({host, 1}, false).mapping;
  return mapping ? mapping->on_device(host) : DeviceAddress();
}

VirtualDevices::Found VirtualDevice::find(HostRange host) const {
  const Mapping* mapping = table_.find(host, false).mapping;
  const HostRange mapped = mapping ? mapping->host : HostRange();
  return {
      .mapped = mapped,
      .is_descriptor = mapping && mapping->descriptor,
      .is_by_allocation = mapping && mapping->is_by_allocation,
      .has_attachments = attached_.lower_bound(mapped.begin) != attached_.lower_bound(mapped.end()),
      .is_shared = shared_.covers(host)};
}

std::size_t VirtualDevice::bytes_in_use() const {
  std::size_t bytes = 0;
  for (const auto& [mapping, block] : blocks_) bytes += mapping->host.size;
  for (const auto& [block, size] : allocated_) bytes += size;
  return bytes;
}

std::vector<HostRange> VirtualDevice::unattached_in(HostRange object) {
  std::vector<HostRange> found;
  for (auto each = unattached_.lower_bound(object.begin);
       each != unattached_.end() && each->first + each->second.size <= object.end();) {
    const Mapping* array = target_of({.at = each->first});
    if (!array || array->serial != each->second.serial) {
      each = unattached_.erase(each);
      continue;
    }
    if (!address_of(each->first)) found.push_back({each->first, each->second.size});
    ++each;
  }
  return found;
}

void VirtualDevice::drop(HostAddress host) {
  Mapping* mapping = table_.starting_at(host);
  if (!mapping) return;
  release(*mapping);
  table_.remove(*mapping);
  table_.free_unused();
}

HostAddress VirtualDevice::host_address_of(DeviceAddress address) const {
  // The table does not index its associations by their device addresses.
  for (const Mapping* mapping : table_.all()) {
    if (DeviceRange{mapping->device, mapping->host.size}.contains(address))
      return mapping->on_host(address);
  }
  return {};
}

void* VirtualDevice::allocate(std::size_t size) {
  void* block = size > 0 && memory_ ? memory_->allocate(size, HostAddress(), true) : nullptr;
  if (size > 0 && !block) block = aligned_memory(size);
  if (block) allocated_[DeviceAddress(block)] = size;
  return block;
}

void VirtualDevice::free(void* block) {
  if (allocated_.erase(DeviceAddress(block)) > 0 && !(memory_ && memory_->release(block)))
    std::free(block);
}

bool VirtualDevice::owns(DeviceAddress address) const {
  const auto after = allocated_.upper_bound(address);
  return table_.copy_holding(address) ||
         (after != allocated_.begin() &&
          address - std::prev(after)->first < std::prev(after)->second);
}

bool VirtualDevice::associate(HostRange host, DeviceAddress copy) {
  const Hit hit = table_.find(host, false);
  if (hit.mapping) return hit.contained && hit.mapping->device == copy;
  if (!host.empty()) add_for_good(host, copy, Origin::association);
  return true;
}

bool VirtualDevice::disassociate(HostAddress host) {
  const Mapping* mapping = table_.starting_at(host);
  if (!mapping || mapping->origin != Origin::association) return false;
  drop(host);
  return true;
}

}  // namespace mapsan
