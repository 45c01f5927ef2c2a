#include "engine/markers.h"

#include <algorithm>
#include <vector>

#include "checks/access/checks.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// `first` is the address by which the pattern is aligned.
bool fill(Plugin& driver, DeviceRange range, std::uintptr_t first) {
  std::vector<std::byte> bytes(range.size);
  for (std::byte& byte : bytes) byte = poison_at(first++);
  return !range.empty() && driver.write(range.begin, bytes);
}

// libgomp puts several mappings in one block, then a kernel's private data, then some slack.
DeviceRange room_after(Dispatch& dispatch, const Plan& plan, const Mapping& mapping) {
  constexpr std::size_t kMostSlack = 64;
  const DeviceAddress end = mapping.on_device(mapping.host.end());
  const DeviceRange margin = dispatch.facts.margin_of(mapping.device_number, end - 1);
  if (margin.empty() || margin.begin < end || margin.begin - end >= kMostSlack) return {};
  const auto is_unplaced = [](const Step& step) {
    return step.mapping && (!step.mapping->device || !step.mapping->certain());
  };
  const bool may_be_taken =
      std::ranges::any_of(plan.construct.items, [](const Item& item) { return item.is_private; }) ||
      std::ranges::any_of(plan.steps, is_unplaced);
  for (DeviceAddress at = end; at < margin.begin; at = at + 1) {
    if (may_be_taken || dispatch.model.shadow.table(mapping.device_number).copy_holding(at))
      return {};
  }
  return DeviceRange::between(end, margin.end());
}

// Of a long array, the end is what loops miss.
HostRange to_poison(const Plan& plan, const Mapping& mapping) {
  if (std::ranges::any_of(plan.steps_on(&mapping), &Step::copies)) return {};
  const HostRange storage = mapping.storage();
  return HostRange::between(storage.end() - std::min(storage.size, caps::kPoisonedBytes),
                            storage.end());
}

}  // namespace

void plant_markers(Dispatch& dispatch, const Plan& plan) {
  Plugin* driver = dispatch.state.devices.driver_of(plan.construct.device);
  auto& all = dispatch.model.markers;
  for (const Step& step : plan.latest()) {
    if (!driver || step.action != Action::create) continue;
    if (all.size() >= caps::kMarkedMappings) {
      dispatch.results.unchecked.push_back(
          {"overruns and unset data in some mappings on a GPU",
           "mapsan marks " + caps::number(caps::kMarkedMappings) + " mappings at a time"});
      continue;
    }
    const Mapping& mapping = *step.mapping;
    // Another construct may have filled it already; and libgomp copies around pointers in whole words.
    const auto is_untouched = [&] {
      return mapping.device && mapping.certain() && !mapping.removed && !mapping.descriptor &&
             !mapping.attachments && mapping.origin == Origin::clause &&
             mapping.stamp == plan.steps_on(&mapping).size();
    };
    if (!is_untouched()) continue;
    Markers markers{mapping.device_number, mapping.host.begin,
                    dispatch.check([&] { return room_after(dispatch, plan, mapping); }),
                    to_poison(plan, mapping)};
    if (!is_untouched()) continue;
    if (!markers.poison.empty() && markers.poison.size < mapping.storage().size) {
      dispatch.results.unchecked.push_back(
          {"unset data at the start of large mappings on a GPU",
           "mapsan marks only their last " + caps::bytes(caps::kPoisonedBytes)});
    }
    // Another thread could copy into the mapping while the lock is released, and lose that data.
    if (!dispatch.is_only_thread()) markers.poison = {};
    const DeviceRange poison{mapping.on_device(markers.poison.begin), markers.poison.size};
    dispatch.unlocked([&] {
      if (!fill(*driver, markers.canary, markers.canary.begin.value())) markers.canary = {};
      if (!fill(*driver, poison, markers.poison.begin.value())) markers.poison = {};
    });
    all[mapping.serial] = markers;
  }
}

void check_canaries(Dispatch& dispatch, const Plan& plan, bool idle) {
  const int device = plan.construct.device;
  auto& all = dispatch.model.markers;
  const auto mapping_of = [&](std::uint64_t serial, const Markers& markers) -> const Mapping* {
    const Mapping* mapping = dispatch.model.shadow.table(device).starting_at(markers.mapping_begin);
    return mapping && mapping->serial == serial && mapping->certain() && !mapping->attachments
               ? mapping
               : nullptr;
  };
  std::vector<std::pair<std::uint64_t, DeviceRange>> canaries;
  for (auto& [serial, markers] : all) {
    if (markers.device != device || markers.canary.empty()) continue;
    ++markers.kernels;
    const Mapping* mapping = idle ? mapping_of(serial, markers) : nullptr;
    if (mapping && dispatch.stays_mapped(plan, *mapping))
      canaries.emplace_back(serial, markers.canary);
  }
  for (const auto& [serial, canary] : canaries) {
    Plugin& driver = *dispatch.state.devices.driver_of(device);
    std::vector<std::byte> bytes(canary.size);
    bool read = false;
    dispatch.unlocked([&, begin = canary.begin] { read = driver.read(begin, bytes); });
    const auto found = all.find(serial);
    const Mapping* mapping =
        read && found != all.end() ? mapping_of(serial, found->second) : nullptr;
    if (!mapping) continue;
    Markers& markers = found->second;
    if (check_canary(dispatch.context, *mapping, markers, bytes, plan.construct.site,
                     dispatch.results))
      markers.canary = {};
    markers.kernels = 0;
  }
}

void check_copied_poison(Dispatch& dispatch, const Plan& plan) {
  auto& all = dispatch.model.markers;
  for (const Step& step : plan.latest()) {
    const auto found = step.mapping && !all.empty() ? all.find(step.mapping->serial) : all.end();
    if (found == all.end()) continue;
    if (step.action == Action::remove) {
      all.erase(found);
    } else if (step.copy == Copy::to_host &&
               check_poison(dispatch.context, plan, step, found->second, dispatch.results)) {
      found->second.poison = {};
    }
  }
}

}  // namespace mapsan
