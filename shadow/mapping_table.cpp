#include "shadow/mapping_table.h"

#include <algorithm>
#include <cassert>
#include <iterator>
#include <utility>

#include "shadow/caps.h"

namespace mapsan {

Hit MappingTable::find(HostRange range, bool zero_length_finds_base) const {
  const auto upper = live_.upper_bound(range.begin);
  Mapping* before = upper == live_.begin() ? nullptr : std::prev(upper)->second.get();
  Mapping* after = upper == live_.end() ? nullptr : upper->second.get();
  if (before && range.begin < before->host.end()) {
    return {before, range.end() <= before->host.end()};
  }
  if (range.empty() && zero_length_finds_base) {
    if (before && range.begin < before->base) return {before, true};
    if (after && range.begin >= after->base) return {after, true};
  }
  if (after && range.end() > after->host.begin) return {after, false};
  return {};
}

Mapping* MappingTable::starting_at(HostAddress begin) const {
  const auto found = live_.find(begin);
  return found == live_.end() ? nullptr : found->second.get();
}

std::vector<Mapping*> MappingTable::overlapping(HostRange range) const {
  std::vector<Mapping*> found;
  auto next = live_.upper_bound(range.begin);
  if (next != live_.begin()) --next;
  for (; next != live_.end() && next->first < range.end(); ++next) {
    if (next->second->host.overlaps(range)) found.push_back(next->second.get());
  }
  return found;
}

std::vector<const Mapping*> MappingTable::with_base(HostAddress base, HostAddress inside) const {
  std::vector<const Mapping*> found;
  auto next = live_.lower_bound(inside);
  int behind = 0;
  for (; behind < caps::kNeighboursWithSameBase && next != live_.begin() &&
         std::prev(next)->second->host.end() > base;
       ++behind) {
    --next;
  }
  for (int left = behind + caps::kNeighboursWithSameBase; left > 0 && next != live_.end();
       --left, ++next) {
    if (next->second->base == base) {
      found.push_back(next->second.get());
    } else if (next->first > inside) {
      break;
    }
  }
  return found;
}

Mapping& MappingTable::insert(std::unique_ptr<Mapping> mapping) {
  mapping->removed = false;
  mapping->device_number = device_;
  const HostAddress begin = mapping->host.begin;
  assert(!live_.contains(begin));
  empty_.erase(begin);
  return *live_.try_emplace(begin, std::move(mapping)).first->second;
}

const Mapping* MappingTable::copy_holding(DeviceAddress address) const {
  const auto after = by_device_.upper_bound(address);
  if (after == by_device_.begin()) return nullptr;
  const Mapping* mapping = std::prev(after)->second;
  return DeviceRange{mapping->device, mapping->host.size}.contains(address) ? mapping : nullptr;
}

void MappingTable::place(Mapping& mapping, DeviceAddress device) {
  unplace(mapping);
  mapping.device = device;
  if (device && mapping.origin != Origin::association)
    by_device_.insert_or_assign(device, &mapping);
}

void MappingTable::unplace(const Mapping& mapping) {
  if (!mapping.device) return;
  const auto found = by_device_.find(mapping.device);
  if (found != by_device_.end() && found->second == &mapping) by_device_.erase(found);
}

void MappingTable::remove(Mapping& mapping) {
  unplace(mapping);
  const auto found = live_.find(mapping.host.begin);
  assert(found != live_.end() && found->second.get() == &mapping);
  mapping.removed = true;
  leaving_.push_back(std::move(found->second));
  live_.erase(found);
}

Mapping* MappingTable::leaving(HostRange range) const {
  range.size = std::max<std::size_t>(range.size, 1);
  const auto found = std::ranges::find_if(leaving_, [&](const auto& mapping) {
    return mapping->users > 0 && mapping->host.overlaps(range);
  });
  return found == leaving_.end() ? nullptr : found->get();
}

void MappingTable::reinstate(const Mapping& mapping) {
  const auto found = std::ranges::find(leaving_, &mapping, &std::unique_ptr<Mapping>::get);
  insert(std::move(*found));
  leaving_.erase(found);
}

void MappingTable::free_unused() {
  std::erase_if(leaving_, [](const auto& mapping) { return mapping->users == 0; });
}

}  // namespace mapsan
