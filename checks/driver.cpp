// What the driver has done, held against the shadow.
#include <fmt/core.h>

#include <algorithm>

#include "checks/checks.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

using Kind = DriverEvent::Kind;

bool was_made(const Step& step, std::span<const DriverEvent> events) {
  const Kind kind = step.copy == Copy::to_device ? Kind::copied_to_device : Kind::copied_to_host;
  std::vector<DeviceRange> copied;
  for (const DriverEvent& event : events) {
    if (event.kind == kind) copied.push_back(event.device);
  }
  const HostRange range = step.range.intersection(step.mapping->host);
  return without(DeviceRange{step.mapping->on_device(range.begin), range.size}, copied).empty();
}

// To the device, libgomp sends the gaps between small items too.
bool is_unplanned(const Plan& plan, const Mapping& mapping, const DriverEvent& event) {
  const HostRange written{event.host, event.device.size};
  return event.kind == Kind::copied_to_host && written.overlaps(mapping.host) &&
         std::ranges::none_of(plan.steps, [&](const Step& step) {
           return step.copy == Copy::to_host && step.range.overlaps(written);
         });
}

Related short_section(const Mapping& mapping, const Memory& object) {
  return {"culprit",
          fmt::format("{} is only {} of {}; the kernel may index outside it", subject(mapping),
                      bytes(mapping.storage().size), describe(object)),
          at(mapping.site)};
}

}  // namespace

std::vector<Mapping*> disputed_mappings(const Plan& plan, std::span<const DriverEvent> events,
                                        Verdict& verdict) {
  std::vector<Mapping*> disputed;
  for (const Step& step : plan.steps) {
    Mapping* mapping = step.mapping;
    // Pointers are skipped or written on their own, in ways that the plan does not hold.
    if (!mapping || !mapping->device || !step.certain() || mapping->attachments ||
        mapping->descriptor)
      continue;
    if ((step.copies() && !was_made(step, events)) ||
        std::ranges::any_of(
            events, [&](const DriverEvent& each) { return is_unplanned(plan, *mapping, each); }))
      disputed.push_back(mapping);
  }
  if (!disputed.empty()) {
    verdict.unchecked.push_back(
        {"some mappings, from a construct on",
         "the driver's copies were not those that mapsan expected of this runtime"});
  }
  if (plan.construct.kind == ConstructKind::kernel &&
      std::ranges::find(events, Kind::launched, &DriverEvent::kind) == events.end()) {
    verdict.unchecked.push_back(
        {"some kernels", "the driver saw no launch, so they may have run on the host"});
  }
  return disputed;
}

Finding freed_by_driver(const Mapping& mapping, std::vector<std::uintptr_t> calls) {
  return {.rule = "invalid-free",
          .message = fmt::format(
              "the driver is told to free the copy of {} on device {}, which is still mapped",
              subject(mapping), mapping.device_number),
          .variable = mapping.name ? mapping.name->expression : "",
          .device = mapping.device_number,
          .location = {.calls = std::move(calls)},
          .related = {mapped_here(mapping)},
          .fix = "the runtime owns it; release a mapping with target exit data"};
}

Finding kernel_fault(const Context& context, const Plan& plan,
                     std::span<const Finding> suspicions) {
  constexpr std::size_t kMostCulprits = 4;
  Finding finding{
      .rule = "device-out-of-bounds",
      .message = fmt::format("this kernel has died of an illegal address on device {}",
                             plan.construct.device),
      .device = plan.construct.device,
      .location = at(plan.construct.site),
      .fix =
          "map all that the kernel touches; level access on the CPU device names the instruction"};
  for (const Finding& suspicion : suspicions) {
    finding.related.push_back({"culprit", suspicion.message, suspicion.location});
    if (finding.variable.empty()) finding.variable = suspicion.variable;
  }
  for (const Step& step : plan.steps) {
    const Mapping* mapping = step.mapping;
    if (!mapping || step.phase != Phase::enter || step.on_pointer || mapping->descriptor) continue;
    const Memory object = context.memory_at(mapping->host.begin.value());
    const bool sized = object.kind == Memory::Kind::heap || !object.name.empty();
    if (sized && object.range.size > mapping->storage().size)
      finding.related.push_back(short_section(*mapping, object));
  }
  finding.related.resize(std::min(finding.related.size(), kMostCulprits));
  return finding;
}

}  // namespace mapsan
