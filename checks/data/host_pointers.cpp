// unmapped-pointer, for host pointers inside mapped data.
#include <fmt/core.h>

#include "checks/data/checks.h"
#include "checks/map/checks.h"
#include "checks/wording.h"
#include "shadow/caps.h"

namespace mapsan {

Finding unattached_pointer(const Mapped& mapped, const Site* kernel, HostAddress pointer,
                           const Memory& pointee) {
  Finding finding{
      .rule = Rule::unmapped_pointer,
      .severity = Severity::note,
      .message = fmt::format(
          "the pointer at byte {} of {} reaches device {} as a host address, in {}",
          pointer - mapped.storage.begin, subject(mapped), mapped.device, describe(pointee)),
      .variable = mapped.name ? mapped.name->expression : "",
      .item = item_of(mapped),
      .device = mapped.device,
      .location = at(kernel),
      .related = history(pointee),
      .fix = "if kernels follow it, map its pointee through the member, as in " +
             fmt::format(
                 fmt::runtime(in_language(kernel, "map(s, {})", "copyin(s) and then copyin({})")),
                 mapped.name && mapped.name->fortran ? "s%p" : "s.p[0:n]")};
  if (mapped.site && mapped.site != kernel) finding.related.push_back(mapped_here(mapped));
  return finding;
}

namespace {

// Only of a heap block or a named variable is it known how far the pointee may go.
HostRange reach_of(HostAddress pointer, const Memory& pointee) {
  const bool sized = pointee.kind == Memory::Kind::heap || !pointee.name.empty();
  return sized ? HostRange::between(pointer, pointee.range.end()) : HostRange{pointer, 1};
}

void check_mapping(const Context& context, const Plan& plan, const Mapping& mapping,
                   std::vector<SuspectPointer>& suspects, Results& results) {
  constexpr std::uintptr_t kLowest = 0x10000;
  constexpr std::uintptr_t kHighest = std::uintptr_t{1} << 48;
  if (!mapping.device || !mapping.certain() || mapping.storage_released() || mapping.descriptor)
    return;
  // What looks like a pointer in an array of numbers is what the allocator left there.
  const Name* name = mapping.name;
  if (name && name->layout && name->layout->holds_numbers) return;
  if (mapping.attachments && mapping.storage().size > caps::kBytesSearchedForPointers) {
    results.unchecked.push_back({"host pointers in long arrays of structs",
                                 "mapsan looks at the first " +
                                     caps::bytes(caps::kBytesSearchedForPointers) +
                                     " of a mapping"});
  }
  for (const auto& [place, value] : context.both_sides.leading_words(mapping)) {
    const Memory pointee =
        value >= kLowest && value < kHighest ? context.memory_at(value) : Memory{};
    if (!pointee.on_host() || context.reaches(plan.construct.device, HostAddress(value), pointee) ||
        context.is_untranslated(plan.construct.device, HostAddress(value)))
      continue;
    // Without a layout this takes the debug information, which is not read before it is needed.
    if (name && !name->layout && mapping.site &&
        context.program.shape_of(*mapping.site, *name).value_or(Shape()).holds_numbers)
      return;
    Finding finding = unattached_pointer(Mapped(mapping), plan.construct.site, place, pointee);
    // Unset members often hold old pointers to the stack or to code, so those must be proven.
    if (pointee.kind == Memory::Kind::heap) results.add(finding);
    if (suspects.size() < caps::kWatchedHostPointers)
      suspects.push_back({reach_of(HostAddress(value), pointee), std::move(finding)});
  }
}

}  // namespace

std::vector<SuspectPointer> check_host_pointers(const Context& context, const Plan& plan,
                                                bool for_traps, Results& results) {
  std::vector<SuspectPointer> suspects;
  if (context.unified()) return suspects;
  if (for_traps) {
    for (auto& [pointer, finding] : unmapped_arguments(context, plan))
      suspects.push_back(
          {reach_of(pointer, context.memory_at(pointer.value())), std::move(finding)});
  }
  const std::vector<Mapping*> mappings = plan.mappings();
  for (const Mapping* mapping :
       std::span(mappings).first(std::min(mappings.size(), caps::kMappingsSearchedForPointers)))
    check_mapping(context, plan, *mapping, suspects, results);
  if (mappings.size() > caps::kMappingsSearchedForPointers) {
    results.unchecked.push_back({"host pointers in some of a kernel's mappings",
                                 "mapsan looks at the first " +
                                     caps::number(caps::kMappingsSearchedForPointers) +
                                     " mappings of a kernel"});
  }
  return suspects;
}

}  // namespace mapsan
