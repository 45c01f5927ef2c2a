#include "reporters/baseline.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/erase.hpp>
#include <functional>

#include "reporters/fingerprint.h"
#include "reporters/json.h"

namespace mapsan {
namespace {

// A leak stands for all items of its directive, and is named after whichever comes first.
Finding with_name(Finding finding, std::string variable) {
  finding.variable = finding.rule == Rule::leak ? "" : std::move(variable);
  // Earlier releases named the members of the standard library.
  if (const std::size_t member = finding.variable.find("._M_"); member != std::string::npos)
    finding.variable.erase(member);
  // They also named the part of a polymorphic variable that gfortran adds.
  boost::algorithm::erase_all(finding.variable, "%_data");
  return finding;
}

// The other places of a finding, such as that of a store, may depend on the threads.
std::string mistake_at(const Finding& finding, const Location& place) {
  const auto mapped = std::ranges::find(finding.related, "mapped here", &Related::role);
  return rough_identity(finding, place) + '\n' + place_key(place) + '\n' +
         (mapped == finding.related.end() ? "" : place_key(mapped->location));
}

// The finding's list item, by its number and the text of its directive.
std::string item_key(const Finding& finding) {
  const auto mapped = std::ranges::find(finding.related, "mapped here", &Related::role);
  const Location& place = mapped == finding.related.end() ? finding.location : mapped->location;
  return valid_utf8(
      fmt::format("{}\n{}\n{}", finding.item.number, plain_function(place.function),
                  place.source.empty() ? std::to_string(place.line) : line_text(place.source)));
}

}  // namespace

Baseline::Entry Baseline::entry_for(const Finding& finding, const Location& place) {
  Entry entry{line_text(valid_utf8(place.source)), directive_name(place.source), place.rank};
  if (finding.item.number != ListItem::kNotRecorded) entry.member_or_item = member_or_item(finding);
  return entry;
}

Baseline::Baseline(Report report) {
  std::set<std::string> seen;
  for (; !report.findings.empty(); report.findings.pop_front()) {
    Finding& saved = report.findings.front();
    if (saved.standing == Standing::suppressed) continue;
    std::string variable = std::move(saved.variable);
    const Finding finding = with_name(std::move(saved), std::move(variable));
    const Location& place = finding.directive_or_line();
    if (finding.item.number > 0) names_of_items_[item_key(finding)].insert(finding.variable);
    if (seen.insert(mistake_at(finding, place) + member_or_item(finding)).second)
      entries_.emplace(rough_identity(finding, place), entry_for(finding, place));
  }
}

bool Baseline::take(const Finding& finding, const Location& place, const std::string& array) {
  const Entry now = entry_for(finding, place);
  const std::string mistake = mistake_at(finding, place) + array;
  const std::string part = member_or_item(finding);
  const std::string mistake_in_part = mistake + '\n' + part;
  if (taken_.contains(mistake) || taken_.contains(mistake_in_part)) return true;
  // Ranks can be compared only while no such line has been added or removed.
  const auto has_rank = [&](const Entry& old, int Location::Rank::* which) {
    return old.rank.alike != now.rank.alike || old.rank.*which == now.rank.*which;
  };
  const std::array<std::function<bool(const Entry&)>, 3> best_first = {
      [&](const Entry& old) {
        return old.line == now.line && has_rank(old, &Location::Rank::earlier_twins);
      },
      // The directive's other items may have changed. gfortran may place it at its last line, which has no name.
      [&](const Entry& old) {
        return old.directive && now.directive && has_rank(old, &Location::Rank::earlier) &&
               (old.directive == now.directive || old.directive->empty() || now.directive->empty());
      },
      // One of the two runs may not have had the source.
      [&](const Entry& old) { return old.line.empty() || now.line.empty(); }};
  const auto [first, last] = entries_.equal_range(rough_identity(finding, place));
  for (const auto& fits : best_first) {
    const auto found = std::find_if(first, last, [&](const auto& old) {
      return (old.second.member_or_item.value_or(part) == part || finding.rule == Rule::leak) &&
             fits(old.second);
    });
    if (found == last) continue;
    taken_.insert(found->second.member_or_item ? mistake_in_part : mistake);
    entries_.erase(found);
    return true;
  }
  return false;
}

// Earlier releases named a container as its allocator does, knew a finding in a kernel by its own line, and
// placed one inside a library.
bool Baseline::take(const Finding& finding) {
  const auto take_as = [&](const std::string& name, const std::string& array) {
    const Finding named = with_name(finding, name);
    const auto own = std::ranges::find(named.stack, place_key(named.location), place_key);
    return take(named, named.directive_or_line(), array) || take(named, named.location, array) ||
           (own != named.stack.end() &&
            std::any_of(named.stack.begin(), own,
                        [&](const Location& inner) { return take(named, inner, array); }));
  };
  const auto is_known_as = [&](const std::string& name) { return take_as(name, ""); };
  if (is_known_as(finding.variable) || std::ranges::any_of(finding.other_names, is_known_as))
    return true;
  // The earlier run may have had no name for this item, or only that of the variable which holds it.
  const auto earlier = names_of_items_.find(item_key(finding));
  return finding.has_name() && earlier != names_of_items_.end() &&
         std::ranges::any_of(earlier->second, [&](const std::string& name) {
           return (name.empty() || name.starts_with('<') ||
                   finding.object().starts_with(member_path(name) + '.')) &&
                  take_as(name, finding.object());
         });
}

}  // namespace mapsan
