#include "reporters/report.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <utility>

namespace mapsan {

std::string place_key(const Location& location) {
  return location.line > 0
             ? fmt::format("{}:{}", location.path(), location.line)
             : fmt::format("{}({}+{})", location.module, location.function, location.offset);
}

namespace {

std::pair<std::uint64_t, std::uint64_t> identity(const Finding& finding) {
  std::string key = fmt::format("{}\n{}\n{}\n{}", finding.rule.text(), name_of(finding.severity),
                                finding.object(), place_key(finding.location));
  for (const Related& related : finding.related) key += '\n' + place_key(related.location);
  // A tofrom may be needless in either direction.
  if (finding.rule == Rule::needless_copy)
    key += finding.message.find(" to the host ") == std::string::npos ? "to" : "from";
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return {hash.low64, hash.high64};
}

std::string identity(const Cost& cost, Direction direction) {
  return fmt::format("{}\n{}\n{}", place_key(cost.location), cost.variable,
                     static_cast<int>(direction));
}

}  // namespace

Report::Added Report::add(Record record) {
  return std::visit([&](auto& each) { return keep(std::move(each)); }, record);
}

Report::Added Report::keep(Finding finding) {
  const auto [index, is_new] = finding_index_.try_emplace(identity(finding), findings.size());
  if (is_new) {
    Finding& kept = findings.emplace_back(std::move(finding));
    return {kept.count = 0, &kept};
  }
  Finding& kept = findings[index->second];
  for (const int rank : finding.ranks) {
    const auto place = std::ranges::lower_bound(kept.ranks, rank);
    if (place == kept.ranks.end() || *place != rank) kept.ranks.insert(place, rank);
  }
  return {kept.count};
}

Report::Added Report::keep(const Unchecked& gap) {
  const auto [index, is_new] = gap_index_.try_emplace({gap.what, gap.why}, unchecked.size());
  if (is_new) unchecked.push_back({gap.what, gap.why, 0});
  unchecked[index->second].fails_strict |= gap.fails_strict;
  unchecked[index->second].is_at_cap |= gap.is_at_cap;
  return {unchecked[index->second].count};
}

Report::Added Report::keep(const Tally& tally) {
  runtimes.insert(tally.runtime);
  if (!tally.device.empty()) devices.insert(tally.device);
  if (!tally.not_rebuilt.empty()) not_rebuilt.insert(tally.not_rebuilt);
  note_level(tally.level);
  const std::array totals{&constructs, &api_calls, &on_host, &stale_arrays, &not_exact};
  static_assert(totals.size() == Tally::kKinds);
  return {*totals.at(static_cast<std::size_t>(tally.of) % totals.size())};
}

Report::Added Report::keep(Moment moment) {
  const std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}", moment.variable, moment.declared,
                  moment.device, place_key(moment.location), moment.construct, moment.action,
                  moment.references, moment.reason, moment.current);
  const auto [index, is_new] = moment_index_.try_emplace(key, timeline.size());
  if (is_new) timeline.emplace_back(std::move(moment)).count = 0;
  return {timeline[index->second].count};
}

Report::Added Report::keep(CostPart part) {
  const auto [index, is_new] =
      cost_index_.try_emplace(identity(part.cost, part.cost.direction), costs.size());
  if (is_new) costs.emplace_back(part.cost).figures = {};
  Cost& kept = costs[index->second];
  if (kept.changed.empty()) kept.changed = std::move(part.cost.changed);
  return {kept.figures.at(static_cast<std::size_t>(part.figure) % kFigures)};
}

Report::Added Report::keep(RunningKernel kernel) {
  return {running_kernels.emplace_back(std::move(kernel), 0).second};
}

Finding* Report::keep_latest(Finding finding) {
  const auto known = finding_index_.find(identity(finding));
  if (known == finding_index_.end()) {
    const Added added = keep(std::move(finding));
    added.count = 1;
    return added.new_finding;
  }
  Finding& kept = findings[known->second];
  kept.message = std::move(finding.message);
  kept.fix = std::move(finding.fix);
  kept.count = 1;
  return nullptr;
}

const Cost* Report::opposite_of(const Cost& cost) const {
  const auto found = cost_index_.find(
      identity(cost, cost.direction == Direction::to ? Direction::from : Direction::to));
  return found == cost_index_.end() ? nullptr : &costs[found->second];
}

void Report::merge(Report other) {
  constructs += other.constructs;
  api_calls += other.api_calls;
  past_budget += other.past_budget;
  on_host += other.on_host;
  stale_arrays += other.stale_arrays;
  not_exact += other.not_exact;
  not_rebuilt.merge(other.not_rebuilt);
  complete &= other.complete;
  signal = std::max(signal, other.signal);
  runtimes.merge(other.runtimes);
  devices.merge(other.devices);
  if (other.saw_offloading() || !other.runtimes.empty()) note_level(other.level());
  const auto take = [&](auto& records) {
    for (; !records.empty(); records.pop_front()) {
      const std::uint64_t count = records.front().count;
      keep(std::move(records.front())).count += count;
    }
  };
  // What one run has hidden and another has not stays open.
  for (const Finding& finding : other.findings) {
    const auto known = finding_index_.find(identity(finding));
    if (known == finding_index_.end()) continue;
    Standing& standing = findings[known->second].standing;
    standing = std::min(standing, finding.standing);
  }
  take(other.findings);
  take(other.unchecked);
  take(other.timeline);
  has_costs |= other.has_costs;
  for (; !other.costs.empty(); other.costs.pop_front()) {
    const Cost& cost = other.costs.front();
    for (std::size_t figure = 0; figure < kFigures; ++figure)
      keep(CostPart{cost, static_cast<Figure>(figure)}).count += cost.figures.at(figure);
  }
}

std::vector<const Finding*> Report::findings_that_are(Standing standing) const {
  std::vector<const Finding*> found;
  for (const Finding& finding : findings) {
    if (finding.standing == standing) found.push_back(&finding);
  }
  return found;
}

Accesses Report::accesses() const {
  if (level() != Level::access || !saw_offloading()) return Accesses::none;
  const auto leaves_some_out = [](const Unchecked& gap) {
    return gap.fails_strict || gap.is_at_cap;
  };
  return not_exact > 0 || (constructs > 0 && !offloaded()) ||
                 std::ranges::any_of(unchecked, leaves_some_out)
             ? Accesses::some
             : Accesses::all;
}

bool Report::cut_short() const {
  return !complete ||
         (signal != 0 && std::ranges::count(findings, Severity::error, &Finding::severity) == 0);
}

std::size_t Report::count(Severity severity) const {
  return static_cast<std::size_t>(
      std::ranges::count(findings_that_are(Standing::open), severity, &Finding::severity));
}

bool Report::reaches(Severity least) const {
  return std::ranges::any_of(findings_that_are(Standing::open),
                             [&](const Finding* each) { return each->severity >= least; });
}

}  // namespace mapsan
