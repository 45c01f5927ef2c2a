#include "plugins/virtual/variable_use.h"

#include <algorithm>
#include <cstring>

#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

std::size_t distance_between(HostAddress one, HostAddress other) {
  return one < other ? other - one : one - other;
}

}  // namespace

void VariableUse::add(HostRange variable) {
  if (variable.empty()) return;
  variables_[variable.begin] = variable.size;
  kernels_.clear();
  for (std::size_t done = 0; done + sizeof(void*) <= variable.size; done += sizeof(void*)) {
    std::uintptr_t value = 0;
    std::memcpy(&value, (variable.begin + done).pointer(), sizeof value);
    if (value != 0 && module_holding(value)) initial_pointers_.emplace_back(value);
  }
}

void VariableUse::remove(HostRange storage) {
  for (Variables* each : {&variables_, &pointed_to_})
    each->erase(each->lower_bound(storage.begin), each->lower_bound(storage.end()));
  kernels_.clear();
}

void VariableUse::take(HostAddress address, Variables& into) const {
  for (auto each = variables_.upper_bound(address); each != variables_.begin();) {
    --each;
    if (address - each->first > each->second) return;
    into.insert(*each);
  }
}

bool VariableUse::take_base(HostAddress base, Variables& into) const {
  bool is_at_an_end = false;
  for (const auto& [begin, size] : variables_) {
    const std::size_t distance =
        std::min(distance_between(base, begin), distance_between(base, begin + size));
    is_at_an_end |= distance <= caps::kBaseNearEnd;
    if (distance <= std::max(size, caps::kShiftOfAddress)) into.emplace(begin, size);
  }
  return is_at_an_end;
}

void VariableUse::add_kernel(const void* kernel, const std::optional<KernelCode>& code) {
  if (kernels_.empty()) {
    for (const HostAddress each : initial_pointers_) point_to(each);
  }
  Kernel& known = kernels_[kernel];
  if (!code) return;
  known.may_store_addresses = code->may_store_addresses;
  Variables named;
  for (const HostAddress each : code->used) take(each, named);
  // A base is nearly always a few elements from an end of its variable, or a few rows from such a base. Any
  // other may have been shifted there from any variable.
  std::vector<HostAddress> at_ends;
  for (const HostAddress each : code->bases) {
    if (take_base(each, named)) at_ends.push_back(each);
  }
  const auto is_understood = [&](HostAddress base) {
    return std::ranges::any_of(at_ends, [&](HostAddress other) {
      return distance_between(base, other) <= caps::kShiftOfAddress;
    });
  };
  if (std::ranges::all_of(code->bases, is_understood)) known.named = std::move(named);
}

bool VariableUse::may_name(const void* kernel, HostAddress variable) const {
  const auto found = kernels_.find(kernel);
  if (found == kernels_.end()) return true;
  const std::optional<Variables>& named = found->second.named;
  return !named || named->contains(variable);
}

std::optional<std::vector<HostRange>> VariableUse::of_kernel(const void* kernel,
                                                             std::span<const HostAddress> given) {
  if (variables_.empty() && !has_unlisted_) return std::vector<HostRange>();
  const auto found = kernels_.find(kernel);
  const Kernel unknown;
  const Kernel& known = found == kernels_.end() ? unknown : found->second;
  if (has_unlisted_ || !known.named) {
    if (known.may_store_addresses && pointed_to_.size() < variables_.size())
      pointed_to_ = variables_;
    return {};
  }
  Variables used = *known.named;
  used.insert(pointed_to_.begin(), pointed_to_.end());
  for (const HostAddress each : given) take(each, used);
  if (known.may_store_addresses) pointed_to_ = used;
  std::vector<HostRange> ranges;
  for (const auto& [begin, size] : used) ranges.push_back({begin, size});
  return ranges;
}

}  // namespace mapsan
