// unmapped-pointer, for host pointers inside mapped data.
#include <fmt/core.h>

#include "checks/data/checks.h"
#include "checks/map/checks.h"
#include "checks/wording.h"
#include "shadow/caps.h"

namespace mapsan {

Finding unattached_pointer(Program& program, const Mapped& mapped, const Site* kernel,
                           HostAddress pointer, const Memory& pointee) {
  std::optional<StructMember> member = program.member_at(mapped, pointer);
  const std::string which = !member ? fmt::format("the pointer at byte {} of {}",
                                                  pointer - mapped.storage.begin, subject(mapped))
                            : member->is_pointer ? "the pointer " + member->path
                                                 : "a pointer in " + member->path;
  const char* example = mapped.name && mapped.name->fortran ? "s%p" : "s.p[0:n]";
  Finding finding{.rule = Rule::unmapped_pointer,
                  .severity = Severity::note,
                  .message = fmt::format("{} reaches device {} as a host address, in {}", which,
                                         mapped.device, describe(pointee)),
                  .variable = mapped.name ? mapped.name->expression : "",
                  .item = item_of(mapped),
                  .device = mapped.device,
                  .location = at(kernel),
                  .related = history(pointee),
                  .fix = "if kernels follow it, "};
  if (!member) {
    finding.fix += fmt::format(
        fmt::runtime("map its pointee through the member, as in " +
                     in_language(kernel, "map(s, {})", "copyin(s) and then copyin({})")),
        example);
  } else if (member->is_pointer) {
    finding.fix += map_member(*member, kernel);
  } else {
    finding.fix += fmt::format(
        "take a pointer to the elements of {} before the kernel, map a section of that pointer, "
        "and "
        "use it in the kernel",
        member->path);
  }
  if (mapped.site && mapped.site != kernel) finding.related.push_back(mapped_here(mapped));
  return finding;
}

namespace {

// Only of a heap block or a named variable is it known how far the pointee may go.
HostRange reach_of(HostAddress pointer, const Memory& pointee) {
  const bool sized = pointee.kind == Memory::Kind::heap || !pointee.name.empty();
  return sized ? HostRange::between(pointer, pointee.range.end()) : HostRange{pointer, 1};
}

// Returns whether there is any pointer to the host's memory, even one that does no harm now.
bool check_mapping(const Context& context, const Plan& plan, const Mapping& mapping,
                   HostPointers& search, Results& results) {
  if (!mapping.device || !mapping.certain() || mapping.storage_released() || mapping.descriptor)
    return true;
  // What looks like a pointer in an array of numbers is what the allocator left there.
  const Name* name =
      mapping.name && mapping.name->in_allocator ? mapping.name->in_allocator : mapping.name;
  if (name && name->layout && name->layout->holds_numbers) return false;
  if (mapping.attachments && mapping.storage().size > caps::kBytesSearchedForPointers) {
    results.unchecked.push_back({"host pointers in long arrays of structs",
                                 "mapsan looks at the first " +
                                     caps::bytes(caps::kBytesSearchedForPointers) +
                                     " of a mapping"});
  }
  bool has_pointer = false;
  for (const auto& [place, value] : context.both_sides.leading_words(mapping)) {
    const Memory pointee = context.memory_at(value);
    has_pointer |= pointee.on_host();
    if (!pointee.on_host() || context.reaches(plan.construct.device, HostAddress(value), pointee) ||
        context.is_untranslated(plan.construct.device, HostAddress(value)))
      continue;
    // Without a layout this takes the debug information, which is not read before it is needed.
    if (name && !name->layout && mapping.site &&
        context.program.shape_of(*mapping.site, *name).value_or(Shape()).holds_numbers)
      return false;
    // Unset members often hold old pointers to the stack or to code, so those must be proven.
    if (pointee.kind == Memory::Kind::heap) search.unattached.push_back({&mapping, place, value});
    if (search.pointees.size() < caps::kWatchedHostPointers)
      search.pointees.push_back(reach_of(HostAddress(value), pointee));
  }
  return has_pointer;
}

}  // namespace

HostPointers check_host_pointers(const Context& context, const Plan& plan, bool with_arguments,
                                 Results& results) {
  HostPointers search;
  if (context.unified()) return search;
  if (with_arguments && has_pointer_arguments(plan)) {
    for (const auto& [pointer, finding] : unmapped_arguments(context, plan))
      search.pointees.push_back(reach_of(pointer, context.memory_at(pointer.value())));
  }
  for (Mapping* mapping : plan.mappings()) {
    if (!mapping->lacks_host_pointers && !check_mapping(context, plan, *mapping, search, results))
      search.without_any.push_back(mapping);
  }
  return search;
}

void note_unattached_pointers(const Context& context, const Plan& plan,
                              std::span<const HostPointer> pointers, Results& results) {
  const Mapping* noted = nullptr;
  for (const auto& [mapping, place, value] : pointers) {
    std::uintptr_t now = value;
    if (mapping == noted || (context.memory_reader.read_device(
                                 *mapping, place, std::as_writable_bytes(std::span(&now, 1))) &&
                             now != value))
      continue;
    noted = mapping;
    results.add(unattached_pointer(context.program, Mapped(*mapping), plan.construct.site, place,
                                   context.memory_at(value)));
  }
}

}  // namespace mapsan
