#include "checks/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

namespace mapsan {

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string reverse_update(const Site* site) {
  return "to fetch the device's values, write " +
         in_language(site, "from in place of to", "self in place of device");
}

std::string update_device(const Site* site) {
  return in_language(site, "target update to(...)", "update device(...)");
}

std::string update_host(const Site* site) {
  return in_language(site, "target update from(...)", "update self(...)");
}

namespace {

constexpr std::string_view kPointerToElements = "ptr[0:length]";

std::string with_name(const std::string& directive, const Mapped& mapped) {
  if (!is_variable(mapped.name)) return directive;
  return boost::algorithm::replace_first_copy(directive, "...", list_item(*mapped.name));
}

}  // namespace

std::string list_item(const Name& name) {
  if (!name.as_written.empty()) return name.as_written;
  if (name.is_container) return std::string(kPointerToElements);
  return name.is_owner ? name.expression + "[0:length]" : name.expression;
}

void explain_pointer_to_elements(Finding& finding) {
  if (finding.fix.find('(' + std::string(kPointerToElements)) != std::string::npos)
    finding.fix += fmt::format(
        "; ptr is a pointer to the elements of {}, or of the container that has taken them over in "
        "a swap or a move",
        finding.variable);
}

std::string add_colon(const Name* name) {
  const std::string section = with_colon(name);
  if (section.empty()) return "";
  return fmt::format("write {} in place of {}, which is one element and not a section", section,
                     list_item(*name));
}

std::string update_device(const Mapped& mapped, const Site* site) {
  return with_name(update_device(site ? site : mapped.site), mapped);
}

std::string update_host(const Mapped& mapped, const Site* site) {
  return with_name(update_host(site ? site : mapped.site), mapped);
}

std::string exit_data(const Site* site) {
  return in_language(site, "target exit data", "exit data");
}

std::string map_member(const StructMember& member, const Site* site) {
  return fmt::format(
      fmt::runtime(in_language(
          site, "add map(to: {}{}) where the struct is mapped, or tofrom if kernels change it",
          "add copyin({}{}) where the struct is mapped, or copy if kernels change it")),
      member.path, member.is_pointer ? "[0:length]" : "");
}

std::string copy_in_first(const Site* site) {
  return in_language(site, "map it tofrom", "put it in a copy clause") +
         ", copy back only what kernels write, or correct the loop's bounds";
}

std::string subject(const Item& item) {
  // The item that spans a struct's members is named after the whole struct, if at all.
  if (item.heads_struct && !item.descriptor) {
    const Item& first = (&item)[1];
    if (first.name && first.name != item.name && !first.literal) {
      return fmt::format("the part of the struct with {}", first.name->expression);
    }
  }
  return item.name ? item.name->expression : fmt::format("map item {}", item.argument + 1);
}

std::string subject(const Mapped& mapped) {
  if (mapped.is_block && !mapped.name) return "a device block";
  return mapped.name ? mapped.name->expression
                     : fmt::format("the storage at {:#x}", mapped.storage.begin.value());
}

Finding about(const Plan& plan, const Item& item, Rule rule, Severity severity) {
  const Name* name = item.heads_struct && !item.name ? (&item)[1].name : item.name;
  return {.rule = rule,
          .severity = severity,
          .variable = name ? name->expression : "",
          .item = {static_cast<int>(item.argument) + 1, item.range},
          .device = plan.construct.device,
          .location = at(plan.construct.site)};
}

ListItem item_of(const Mapped& mapped) { return {mapped.item_number, mapped.storage}; }

Related mapped_here(const Mapping& mapping) {
  const char* verb = mapping.origin == Origin::global ? "is on the device by a declare directive"
                     : mapping.origin == Origin::association ? "was associated here"
                                                             : "was mapped here";
  return {"mapped here", fmt::format("{} {}", subject(mapping), verb), at(mapping.site)};
}

Related mapped_here(const Mapped& mapped) {
  if (mapped.is_block) return {"allocated here", "the block was allocated here", at(mapped.site)};
  return {
      "mapped here",
      subject(mapped) + (mapped.is_by_allocation
                             ? " is on the device by a declare directive, and was first needed here"
                             : " was mapped here"),
      at(mapped.site)};
}

void mark_kernel(Finding& finding, const Site* kernel) {
  if (!kernel) return;
  auto found = std::ranges::find(finding.related, std::vector{kernel->pc},
                                 [](const Related& each) { return each.location.calls; });
  if (found == finding.related.end())
    found = finding.related.insert(finding.related.begin(),
                                   {"launched here", "the kernel was launched here", at(kernel)});
  found->is_kernel = true;
}

Related stored_here(std::uintptr_t pc, bool on_device) {
  return {"stored here",
          fmt::format("this store changed it on the {}", on_device ? "device" : "host"),
          {.calls = {pc}}};
}

Related mapped_elsewhere(const Mapping& mapping) {
  Related related = mapped_here(mapping);
  related.message += fmt::format(", but on device {}", mapping.device_number);
  return related;
}

Related died_here(const StorageRelease& release) {
  return {"died here",
          release.how.empty() ? "its storage died when this call returned"
                              : fmt::format("its storage was released here, by {}", release.how),
          {.calls = release.calls}};
}

std::string describe(const Memory& memory) {
  const std::string size = bytes(memory.range.size);
  const std::string device =
      memory.device == kSomeDevice ? "some device" : fmt::format("device {}", memory.device);
  switch (memory.kind) {
    case Memory::Kind::unknown:
      break;
    case Memory::Kind::heap:
      return "a host heap block of " + size;
    case Memory::Kind::pages:
      return fmt::format("{} of host memory from mmap", size);
    case Memory::Kind::global:
      return memory.name.empty() ? "the host's static storage"
                                 : fmt::format("the global {} ({})", memory.name, size);
    case Memory::Kind::stack:
      return memory.made_at != 0 ? "a host stack frame" : "a host stack";
    case Memory::Kind::allocation:
      return fmt::format("a block of {} on {}", size, device);
    case Memory::Kind::device_copy:
      return fmt::format("the copy of {} on {} ({})",
                         memory.name.empty() ? "mapped storage" : memory.name, device, size);
    case Memory::Kind::kernel_heap:
      return fmt::format("a block of {} that a kernel allocated on {}", size, device);
    case Memory::Kind::device_global:
      return "static storage of " + device;
    case Memory::Kind::freed:
      return fmt::format("a block of {} on {} that has been freed", size, device);
    case Memory::Kind::pinned:
      return "a pinned block of " + size;
    case Memory::Kind::shared:
      return "a shared block of " + size;
  }
  return "unknown memory";
}

std::vector<Related> history(const Memory& memory) {
  std::vector<Related> places;
  if (memory.kind == Memory::Kind::stack && memory.made_at != 0) {
    places.push_back({"frame", "the frame is that of this function", {.calls = {memory.made_at}}});
  } else if (memory.made) {
    const bool mapped = memory.kind == Memory::Kind::device_copy;
    places.push_back({mapped ? "mapped here" : "allocated here",
                      mapped ? "it was mapped here" : "it was allocated here", at(memory.made)});
  } else if (memory.made_at != 0) {
    places.push_back({"allocated here", "it was allocated here", {.calls = {memory.made_at}}});
  }
  if (memory.freed) places.push_back({"freed here", "it was freed here", at(memory.freed)});
  return places;
}

std::string overrun(HostRange range, const Memory& memory) {
  if (range.wraps()) return "has a size that is negative or wraps around";
  return range.begin < memory.range.begin
             ? fmt::format("begins {} before {}", bytes(memory.range.begin - range.begin),
                           describe(memory))
             : fmt::format("runs {} past the end of {}", bytes(range.end() - memory.range.end()),
                           describe(memory));
}

LabelledRange present_range(const Step& step, const Mapping& mapping, int device) {
  const Counts counts = step.mapping == &mapping ? step.before : mapping.counts;
  return {
      "present", mapping.storage(),
      fmt::format("{}, {} on device {}, count {}", subject(mapping), bytes(mapping.storage().size),
                  device, counts.infinite() ? "infinite" : std::to_string(counts.total()))};
}

LabelledRange requested_range(const Item& item) {
  return {"requested", item.range, fmt::format("{}, {}", subject(item), bytes(item.range.size))};
}

std::vector<Bar> picture(std::initializer_list<LabelledRange> ranges) {
  const HostAddress origin = std::ranges::min_element(ranges, {}, [](const auto& each) {
                               return each.range.begin;
                             })->range.begin;
  std::vector<Bar> bars;
  for (const LabelledRange& each : ranges) {
    bars.push_back({each.label, each.range.begin - origin, each.range.size, each.caption});
  }
  return bars;
}

}  // namespace mapsan
