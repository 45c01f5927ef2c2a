#include "reporters/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "checks/wording.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

constexpr std::size_t kMostNamedInNote = 4;

std::string directive_key(const Finding& finding) {
  return fmt::format("{}\n{}\n{}", finding.rule.text(), name_of(finding.severity),
                     place_key(finding.location));
}

// One mistake about a variable shows as any of the rules in one row, wherever the variable is used.
std::string cause_key(const Finding& finding) {
  using enum Rule;
  constexpr std::array<std::pair<Rule, Rule>, 6> kOneMistake = {
      {{not_present, unmapped_pointer},
       {skipped_copy_to, stale_device_read},
       {skipped_copy_back, stale_host_read},
       {freed_while_mapped, stale_mapping},
       {section_out_of_bounds, device_out_of_bounds},
       {missing_wait, pending_transfer}}};
  const bool is_skip = finding.rule == skipped_copy_to || finding.rule == skipped_copy_back;
  if (!finding.has_name() || (finding.severity == Severity::note && !is_skip)) return "";
  // A kernel meets one mistake on each line that uses the variable.
  if (const Location& kernel = finding.directive_or_line();
      &kernel != &finding.location && finding.rule == uninitialized_read)
    return fmt::format("{}\n{}", finding.object(), place_key(kernel));
  // Two variables may have one name. What is absent has no place that would tell them apart.
  const auto mapped = std::ranges::find(finding.related, "mapped here", &Related::role);
  const std::string place =
      place_key(mapped == finding.related.end() ? finding.location : mapped->location);
  for (const auto& [one, other] : kOneMistake) {
    if (finding.rule == one || finding.rule == other)
      return fmt::format("{}\n{}\n{}", RuleName(one).text(), finding.object(),
                         one == not_present ? "" : place);
  }
  return "";
}

// One fix serves all lines of a kernel, and one update after a kernel serves all later reads.
bool have_one_fix(const Finding& one, const Finding& other) {
  const auto kernel = [](const Finding& finding) {
    const auto found = std::ranges::find_if(finding.related, [](const Related& each) {
      return each.is_kernel || each.role == "changed here";
    });
    return found == finding.related.end() ? "" : place_key(found->location);
  };
  return !kernel(one).empty() && kernel(one) == kernel(other);
}

// Findings at one line may differ only in the store that has made a value stale, or in where a copy was used.
std::string without_accesses(const Finding& finding) {
  std::string key = directive_key(finding) + finding.object() + finding.fix;
  for (const Related& related : finding.related) {
    if (related.role != "stored here" && related.role != "used here")
      key += place_key(related.location);
  }
  return key;
}

bool is_advice(const Finding& finding) {
  return finding.rule == Rule::needless_copy || finding.rule == Rule::needless_allocation;
}

// Its first line, and the places and the fix that the group has not shown yet.
std::string format_addition(const Finding& finding, std::set<std::string>& shown) {
  std::string text = "  also " + format_headline(finding);
  for (const Related& related : finding.related) {
    if (related.role != "stored here" && shown.insert(place_key(related.location)).second)
      text += fmt::format("      {}: note: {}\n", format_location(related.location),
                          printable(related.message));
  }
  if (!finding.fix.empty() &&
      shown.insert(is_advice(finding) ? finding.fix : finding.rule.text()).second)
    text += fmt::format("      fix: {}\n", printable(finding.fix));
  return text;
}

}  // namespace

Severity FindingGroup::worst() const {
  Severity found = first->severity;
  for (const Finding* other : others) found = std::max(found, other->severity);
  return found;
}

bool FindingGroup::is_alike(const Finding& other) const {
  return directive_key(other) == directive_key(*first);
}

FindingGroup& Grouping::add(const Finding& finding) {
  const std::string cause = cause_key(finding);
  FindingGroup*& of_directive = by_directive_[directive_key(finding)];
  FindingGroup* group = of_directive;
  // A missing map shows at each kernel. Otherwise each place may need a fix of its own.
  if (const auto known = by_cause_.find(cause);
      !group && known != by_cause_.end() &&
      (finding.rule == Rule::unmapped_pointer || finding.rule != known->second->first->rule ||
       have_one_fix(finding, *known->second->first)))
    group = known->second;
  if (group) {
    group->others.push_back(&finding);
  } else {
    of_directive = group = &groups.emplace_back(FindingGroup{&finding});
  }
  // Nothing is listed under a note, which the text may leave out.
  if (!cause.empty() && finding.severity != Severity::note) by_cause_.try_emplace(cause, group);
  return *group;
}

std::vector<FindingGroup> grouped(const std::vector<const Finding*>& findings) {
  Grouping grouping;
  for (const Finding* finding : findings) grouping.add(*finding);
  std::vector<FindingGroup> groups;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    std::ranges::copy_if(grouping.groups, std::back_inserter(groups),
                         [&](const FindingGroup& each) { return each.worst() == severity; });
  }
  return groups;
}

std::string list_variables(const std::vector<const Finding*>& findings, std::size_t most) {
  std::vector<std::string> names;
  std::set<std::string> listed;
  for (const Finding* each : findings) {
    std::string name = each->variable.empty()
                           ? fmt::format("item {}", each->item.number)
                           : printable(without_trailing_subscripts(each->variable));
    if (listed.insert(name).second && names.size() < most) names.push_back(std::move(name));
  }
  return joined(names, ", ") +
         (listed.size() > most ? fmt::format(" and {} more", listed.size() - most) : "");
}

std::string format_group(const FindingGroup& group, Shortener& shortener) {
  constexpr std::size_t kMostSpelledOut = 3;
  constexpr std::size_t kMostNamed = 40;
  const Finding first = shortener.shortened(*group.first);
  std::string text = group.printed == 0 ? format_finding(first) : "";
  std::set<std::string> shown{place_key(first.location), first.rule.text()};
  for (const Related& related : first.related) shown.insert(place_key(related.location));
  // Of many variables at one place, only the names are given.
  std::vector<std::vector<const Finding*>> places;
  std::map<std::string, std::size_t> index;
  std::set<std::string> lines{without_accesses(*group.first)};
  for (const Finding* other :
       std::span(group.others).subspan(std::max<std::size_t>(group.printed, 1) - 1)) {
    if (!lines.insert(without_accesses(*other)).second) continue;
    const auto [at, is_new] = index.try_emplace(directive_key(*other), places.size());
    if (is_new) places.emplace_back();
    places[at->second].push_back(other);
  }
  constexpr std::size_t kMostPlaces = 5;
  const std::size_t left_out = places.size() > kMostPlaces + 1 ? places.size() - kMostPlaces : 0;
  for (const std::vector<const Finding*>& findings :
       std::span(places).first(places.size() - left_out)) {
    const bool is_many = findings.size() > kMostSpelledOut && !is_advice(first);
    const std::size_t spelled_out = !is_many ? findings.size()
                                    : group.printed == 0 && group.is_alike(*findings.front()) ? 0
                                                                                              : 1;
    for (const Finding* each : std::span(findings).first(spelled_out))
      text += format_addition(shortener.shortened(*each), shown);
    if (!is_many) continue;
    const std::vector rest(findings.begin() + static_cast<std::ptrdiff_t>(spelled_out),
                           findings.end());
    text += fmt::format("      {} of this kind here: {}\n", counted(rest.size(), "more finding"),
                        list_variables(rest, kMostNamed));
  }
  if (left_out > 0)
    text += fmt::format("  and at {}, which --json lists\n", counted(left_out, "more place"));
  return text;
}

namespace {

// One line, and one more with the fix of each needless copy or allocation.
std::string format_briefly(const FindingGroup& group, Shortener& shortener) {
  Finding first = shortener.shortened(*group.first);
  std::vector<const Finding*> others = group.others;
  std::erase_if(others, [&](const Finding* each) { return each->object() == first.object(); });
  if (!others.empty()) {
    first.message += (is_advice(first) ? "; there is advice for " : "; likewise ") +
                     list_variables(others, kMostNamedInNote) + (is_advice(first) ? " too" : "");
  }
  std::string text = format_headline(first);
  if (!is_advice(first)) return text;
  text += fmt::format("      fix: {}\n", printable(first.fix));
  std::set<std::string_view> shown{first.fix};
  for (const Finding* other : group.others | std::views::take(kMostNamedInNote)) {
    if (shown.insert(other->fix).second)
      text += fmt::format("      fix: {}\n", printable(other->fix));
  }
  return text;
}

// Most programs have many such notes, and mean them all. Nothing for any other note.
std::optional<std::string_view> summary_of(const Finding& note) {
  if (note.rule == Rule::leak) return "mappings or blocks made {} are still on the device at exit";
  if (note.rule == Rule::lost_device_write && note.message.ends_with("without a copy back"))
    return "what the device has changed is unmapped without a copy back {}, as is right for "
           "scratch "
           "arrays";
  if (note.rule == Rule::unmapped_pointer &&
      note.message.find("as a host address") != std::string::npos)
    return "kernels get structs with host pointers in them {}, which they must not follow";
  return {};
}

}  // namespace

std::string format_notes(const std::vector<FindingGroup>& groups, Shortener& shortener) {
  std::map<std::string_view, std::vector<const FindingGroup*>> alike;
  std::string text;
  for (const FindingGroup& group : groups) {
    if (group.worst() != Severity::note) continue;
    if (const std::optional<std::string_view> summary = summary_of(*group.first)) {
      alike[*summary].push_back(&group);
    } else {
      text += format_briefly(group, shortener);
    }
  }
  for (const auto& [summary, notes] : alike) {
    if (notes.size() == 1) {
      text += format_briefly(*notes.front(), shortener);
      continue;
    }
    std::vector<const Finding*> all;
    for (const FindingGroup* group : notes) {
      all.push_back(group->first);
      all.insert(all.end(), group->others.begin(), group->others.end());
    }
    std::erase_if(all, [](const Finding* each) { return each->variable.empty(); });
    Finding line = shortener.shortened(*notes.front()->first);
    line.message =
        fmt::format("{}{}{}; --notes=full lists them",
                    fmt::format(fmt::runtime(summary),
                                "here and in " + counted(notes.size() - 1, "other place")),
                    all.empty() ? "" : ": ", list_variables(all, kMostNamedInNote));
    text += format_headline(line);
  }
  return text;
}

}  // namespace mapsan
