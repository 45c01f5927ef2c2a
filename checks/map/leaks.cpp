// leak.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "checks/map/checks.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

struct Group {
  std::uint64_t count = 0;
  std::uint64_t size = 0;
  std::vector<std::string> names;
  const Site* site = nullptr;
  int device = 0;
  // A kernel may have changed one of them.
  bool has_results = false;
};

// In the order of the source, so that reports do not depend on where things lie in memory.
using Groups = std::map<std::tuple<std::string_view, int, std::uintptr_t>, Group>;

Group& count_in(Groups& groups, const Site& site, int device, std::size_t size) {
  Group& group = groups
                     .try_emplace({site.file, site.line, site.line > 0 ? 0 : site.pc},
                                  Group{.site = &site, .device = device})
                     .first->second;
  ++group.count;
  group.size += size;
  return group;
}

Finding leak(const Group& group) {
  return {.rule = Rule::leak,
          .severity = Severity::note,
          .variable = group.names.empty() ? "" : group.names.front(),
          .device = group.device,
          .location = at(group.site),
          .with_stack = false};
}

}  // namespace

bool is_left_by_program(const Mapping& mapping) {
  // freed-while-mapped has spoken of these.
  const Lifetime* lifetime = mapping.lifetime.get();
  if (lifetime && lifetime->release && !lifetime->release->how.empty()) return false;
  return !mapping.counts.infinite() && !mapping.is_declared && !mapping.leftover() &&
         mapping.certain() && mapping.users == 0 && !mapping.descriptor &&
         mapping.members.kind != MemberKind::pointer;
}

void check_leaks(const Context& context, const Inherited& inherited, Results& results) {
  constexpr std::size_t kMostNames = 4;
  Groups mappings;
  for (const int device : context.shadow.devices()) {
    for (const Mapping* mapping : context.shadow.table(device).all()) {
      if (!is_left_by_program(*mapping) || mapping->serial < inherited.mappings) continue;
      // A mapping that a later construct has met is judged there.
      if (mapping->lifetime && mapping->lifetime->outlived_frame && !mapping->storage_released()) {
        results.findings.push_back(outlives_function(*mapping));
        continue;
      }
      Group& group = count_in(mappings, *mapping->site, device, mapping->storage().size);
      group.has_results |= mapping->last_user != nullptr;
      std::vector<std::string>& names = group.names;
      if (!mapping->name) continue;
      const std::string name = subject(*mapping);
      const auto place = std::ranges::lower_bound(names, name);
      if (place == names.end() || *place != name) names.insert(place, name);
      if (names.size() > kMostNames) names.pop_back();
    }
  }
  for (const auto& [key, group] : mappings) {
    Finding& finding = results.findings.emplace_back(leak(group));
    finding.message =
        fmt::format("{} made here {} still present at exit ({}{}{})",
                    counted(group.count, "mapping"), group.count == 1 ? "is" : "are",
                    joined(group.names, ", "), group.names.empty() ? "" : "; ", bytes(group.size));
    finding.fix = in_language(group.site, "match each target enter data with a target exit data",
                              "match each enter data with an exit data");
    if (group.has_results) {
      finding.fix += in_language(
          group.site,
          ", and use map(from: ...) for what kernels have computed; release would drop it",
          ", and use copyout for what kernels have computed; delete would drop it");
    }
  }

  Groups allocations;
  for (const Allocation& allocation : context.model.allocations.all()) {
    if (allocation.freed || allocation.kind == MemoryKind::locked ||
        allocation.serial < inherited.allocations)
      continue;
    count_in(allocations, *allocation.made, allocation.device, allocation.range.size);
  }
  for (const auto& [key, group] : allocations) {
    Finding& finding = results.findings.emplace_back(leak(group));
    finding.message =
        fmt::format("{} made here {} never freed ({})", counted(group.count, "device allocation"),
                    group.count == 1 ? "is" : "are", bytes(group.size));
    finding.fix = fmt::format("match each allocation with {} on the same device",
                              in_language(group.site, "omp_target_free", "acc_free"));
  }
}

}  // namespace mapsan
