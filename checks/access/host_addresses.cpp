// How a kernel has come by an address of the host's.
#include <fmt/core.h>

#include <algorithm>

#include "checks/access/checks.h"
#include "checks/map/checks.h"
#include "checks/map/fortran.h"
#include "checks/wording.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// A pointer to an object may have been moved before its beginning, for a lower bound.
bool may_lead_to(std::uintptr_t pointer, const WordFacts& facts) {
  const bool is_one_object = facts.memory.kind == Memory::Kind::heap || !facts.memory.name.empty();
  return facts.memory.range.contains(HostAddress(pointer)) &&
         (is_one_object || pointer <= facts.range.begin.value());
}

std::optional<Finding> through_argument(const Context& context, const Plan& kernel,
                                        const WordFacts& facts) {
  std::optional<std::pair<HostAddress, Finding>> best;
  for (auto& each : unmapped_arguments(context, kernel)) {
    if (may_lead_to(each.first.value(), facts) &&
        (!best || facts.range.begin - each.first < facts.range.begin - best->first))
      best = std::move(each);
  }
  return best ? std::optional(std::move(best->second)) : std::nullopt;
}

// The runtime has found no mapping for the pointer, and its storage is gone or it has become null.
std::optional<Finding> through_lost_argument(const Plan& kernel, const WordFacts& facts) {
  std::vector<const Item*> items;
  for (const Step& step : kernel.steps) {
    const Item& item = *step.item;
    if (step.action == Action::absent && item.range.empty() && item.base &&
        (!facts.unmapped || (facts.mapped && facts.mapped->storage.contains(item.base))))
      items.push_back(&item);
  }
  if (items.empty()) return {};
  Finding finding = about(kernel, *items.front(), Rule::unmapped_pointer, Severity::error);
  std::vector<std::string> names;
  std::ranges::transform(items, std::back_inserter(names),
                         [](const Item* each) { return subject(*each); });
  finding.message = fmt::format("{} points to storage that is not mapped on device {}",
                                joined(names, " or "), finding.device);
  finding.fix = facts.unmapped
                    ? "take the pointer again after the storage has moved, and map that storage"
                    : "map the storage before this kernel, or on its directive";
  return finding;
}

std::optional<Finding> through_mapped_data(const Context& context, const Plan& kernel,
                                           const WordFacts& facts, std::uintptr_t use) {
  std::vector<Mapping*> mappings = kernel.mappings();
  if (context.model.may_reach_unnamed_mappings(kernel)) {
    for (Mapping* each : context.shadow.table(kernel.construct.device).all()) {
      if (kernel.steps_on(each).empty()) mappings.push_back(each);
    }
  }
  std::erase_if(mappings, [](const Mapping* each) {
    return each->name && each->name->layout && each->name->layout->holds_numbers;
  });
  const auto found = find_pointer_on_device(
      context, mappings, [&](std::uintptr_t value) { return may_lead_to(value, facts); });
  if (!found) return {};
  const auto [holder, place] = *found;
  Finding finding = unattached_pointer(context.program, Mapped(*holder), kernel.construct.site,
                                       place, facts.memory);
  const std::optional<Name> name =
      context.program.variable_at(*kernel.construct.site, facts.memory.range, place, use);
  const std::optional<StructMember> member = context.program.member_at(Mapped(*holder), place);
  if (!name || name->is_container) {
    if (member) finding.rename(member->path);
    return finding;
  }
  // The kernel may have another name for the object than the directive that has mapped it.
  const std::size_t component = name->expression.rfind('%');
  const std::string object =
      component == std::string::npos ? subject(*holder) : name->expression.substr(0, component);
  finding.rename(name->expression);
  finding.message = fmt::format("{} reaches device {} as a host address, since it is not attached",
                                name->expression, finding.device);
  finding.fix =
      fmt::format(fmt::runtime(in_language(
                      kernel.construct.site,
                      "add map(to: {}{}) after {} is mapped, or tofrom if kernels change it",
                      "add copyin({}{}) after {} is mapped, or copy if kernels change it")),
                  name->expression, name->fortran ? "" : "[0:length]", object);
  // The name that the kernel has for the struct means nothing where that is mapped.
  if (member && member->is_pointer && member->path != name->expression)
    finding.fix = map_member(*member, holder->site);
  if (name->fortran && facts.mapped && !facts.unmapped && is_openacc(kernel.construct.site)) {
    finding.message += ", although its array is present";
    finding.fix = fmt::format(
        "put {} on the device before its component, or put enter data attach({}) after both",
        object, name->expression);
  }
  return finding;
}

void add_gfortran_advice(const Context& context, const Plan& kernel, const WordFacts& facts,
                         bool is_named, Finding& finding) {
  const Construct& construct = kernel.construct;
  // gfortran numbers the symbols of a procedure's own saved variables, which a directive there can name.
  if (const std::size_t number = finding.variable.find('.');
      is_named && number != std::string::npos) {
    finding.variable.erase(number);
    finding.message = fmt::format("{} itself is not mapped for this kernel", finding.variable);
    finding.fix = fmt::format(
        "put {} in {} around the kernel, and then each component on the way to the array",
        finding.variable,
        in_language(construct.site, "a target data construct", "a data construct"));
    return;
  }
  if (is_named) {
    const std::optional<Layout> variable = context.program.static_holding(facts.range.begin);
    if (variable && variable->is_pointer && !is_openacc(construct.site)) {
      finding.fix = fmt::format(
          "put declare target({0}) where it is declared, and target enter data map(always, to: "
          "{0}) after the host sets it",
          finding.variable);
    }
    finding.message = fmt::format(
        "{} is in no declare directive, so a device routine that names it has no copy of it to use",
        finding.variable);
    return;
  }
  for (const auto& [descriptor, site] : context.model.named_before_association) {
    std::uintptr_t data = 0;
    if (facts.memory.known() || !context.shadow.holder(construct.device, descriptor) ||
        !context.memory_reader.read_host(descriptor, std::as_writable_bytes(std::span(&data, 1))) ||
        data == 0)
      continue;
    explain_absence(context, {HostAddress(data), 1}, "", finding);
    return;
  }
  if (construct.notes.are_known()) return;
  finding.fix += fmt::format(
      "; if it is the name that select type gives, or an argument of which the directive names "
      "only components, this is the compiler's fault: put that variable itself in {}, or rebuild "
      "with `mapsan flags`",
      in_language(construct.site, "a map clause",
                  "a copy clause, and its components in an enter data"));
}

}  // namespace

std::optional<std::pair<const Mapping*, HostAddress>> find_pointer_on_device(
    const Context& context, const std::vector<Mapping*>& mappings,
    const std::function<bool(std::uintptr_t)>& wanted) {
  std::vector<std::uintptr_t> words;
  for (const Mapping* mapping : mappings) {
    if (!mapping->device) continue;
    const HostRange storage = mapping->storage();
    for (HostAddress at = storage.begin + (-storage.begin.value() % sizeof(void*));
         at < storage.end(); at = at + (words.size() * sizeof(void*))) {
      words.resize(std::min<std::size_t>((storage.end() - at) / sizeof(void*), 8192));
      if (words.empty() || !context.memory_reader.read_device(
                               *mapping, at, std::as_writable_bytes(std::span(words))))
        break;
      const auto found = std::ranges::find_if(words, wanted);
      if (found != words.end())
        return std::pair(mapping,
                         at + (static_cast<std::size_t>(found - words.begin()) * sizeof(void*)));
    }
  }
  return {};
}

std::optional<Finding> through_unset_member(const Context& context, const Plan& kernel,
                                            std::uintptr_t address) {
  constexpr std::uintptr_t kLongestArray = std::uintptr_t{1} << 32;
  std::optional<Finding> finding;
  for (const Mapping* mapping : kernel.mappings()) {
    const Mapped mapped(*mapping);
    const HostRange searched =
        mapped.storage.intersection({mapped.storage.begin, caps::kBytesSearchedForPointers});
    for (HostAddress at = searched.begin + (-searched.begin.value() % sizeof(void*));
         mapping->device && searched.contains({at, sizeof(void*)}); at = at + sizeof(void*)) {
      std::uintptr_t value = 0;
      std::uintptr_t on_host = 0;
      if (!context.memory_reader.read_device(*mapping, at,
                                             std::as_writable_bytes(std::span(&value, 1))) ||
          address - value >= kLongestArray || context.memory_at(value).known() ||
          !context.memory_reader.read_host(at, std::as_writable_bytes(std::span(&on_host, 1))) ||
          !context.memory_at(on_host).on_host())
        continue;
      const std::optional<StructMember> member = context.program.member_at(mapped, at);
      if (!member || !member->is_pointer) continue;
      if (finding) {
        finding->message += fmt::format("; nor is {}", member->path);
        continue;
      }
      finding = {.rule = Rule::unmapped_pointer,
                 .message = fmt::format("the pointer {} is not set on device {}", member->path,
                                        mapped.device),
                 .variable = member->path,
                 .device = mapped.device,
                 .location = mapsan::at(kernel.construct.site),
                 .fix = map_member(*member, mapped.site)};
      if (mapped.site && mapped.site != kernel.construct.site)
        finding->related.push_back(mapped_here(mapped));
    }
  }
  return finding;
}

Finding explain_host_address(const Context& context, const Plan* kernel, const WordFacts& facts,
                             std::uintptr_t use) {
  const Site* site = kernel ? kernel->construct.site : nullptr;
  const Memory& memory = facts.memory;
  std::optional<Finding> finding;
  if (kernel) {
    finding = memory.known() ? through_argument(context, *kernel, facts)
                             : through_lost_argument(*kernel, facts);
    if (!finding && (memory.known() || facts.unmapped))
      finding = through_mapped_data(context, *kernel, facts, use);
    if (!finding && !memory.known())
      finding = through_unset_member(context, *kernel, facts.range.begin.value());
  }
  if (!finding) {
    const bool is_named = memory.kind == Memory::Kind::global && !memory.name.empty();
    const std::string name = is_named       ? std::string(memory.name)
                             : facts.mapped ? subject(*facts.mapped)
                                            : "";
    finding = {
        .rule = Rule::unmapped_pointer,
        .message = is_named
                       ? fmt::format("{} has no copy on the device that the kernel can name", name)
                   : memory.known() ? "the kernel has an address in " + describe(memory)
                                    : "the kernel has a pointer that is null or was never set",
        .variable = name,
        .device = kernel ? kernel->construct.device : kNoDevice,
        .location = at(site),
        .related = history(memory),
        .fix = is_named
                   ? fmt::format(fmt::runtime(
                                     in_language(site,
                                                 "put declare target({0}) where it is declared, "
                                                 "and target update to({0}) after the host sets it",
                                                 "put declare create({0}) where it is declared, "
                                                 "and update device({0}) after the host sets it")),
                                 name)
                   : "map the storage, and then the pointer through which the kernel reaches it"};
    if (site && site->is_fortran) add_gfortran_advice(context, *kernel, facts, is_named, *finding);
  }
  if (facts.unmapped)
    finding->related.push_back(
        {"unmapped here", "that storage was unmapped here, and is gone", at(facts.unmapped)});
  return *finding;
}

}  // namespace mapsan
