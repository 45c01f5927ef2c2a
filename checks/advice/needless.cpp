#include "checks/advice/needless.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "checks/elements.h"
#include "checks/wording.h"
#include "shadow/clause.h"

namespace mapsan {
namespace {

Figure main_reason(const Cost& cost) {
  const auto reasons = std::span(cost.figures).subspan(static_cast<std::size_t>(kFirstNeedless));
  return static_cast<Figure>(&*std::ranges::max_element(reasons) - cost.figures.data());
}

bool is_always_needless(const Cost& cost) {
  return cost.needless_bytes() >= cost[Figure::bytes] && cost[Figure::unmapped_too_early] == 0;
}

std::string why_needless(const Cost& cost) {
  const bool sends = cost.direction == Direction::to;
  switch (main_reason(cost)) {
    case Figure::already_there:
      return sends ? "the device already has those values" : "the host already has those values";
    case Figure::mostly_there:
      return fmt::format("only a small part had changed, which the first time was {}",
                         cost.changed);
    case Figure::unmapped_too_early:
      return "the device had those values when it was last unmapped";
    case Figure::never_read:
      return sends ? "no kernel was seen to read those values"
                   : "the host never reads those values";
    default:
      return "no kernel uses it before it is overwritten or unmapped";
  }
}

// What to write in a clause. A stand-in for a name would not compile.
std::string list_item(const Cost& cost) {
  if (!cost.as_written.empty()) return cost.as_written;
  const bool is_stand_in = cost.variable.starts_with('<') || cost.variable.starts_with("map item ");
  return is_stand_in ? "..." : cost.variable;
}

// The clause that makes none of this directive's needless copies.
std::string without_copy(const Cost& cost, Clause clause, const Cost* opposite) {
  const std::string item = list_item(cost);
  if (clause.is_update) return fmt::format("leave {} out of this update", cost.variable);
  if (clause.is_exit_data) {
    return clause.is_openacc ? fmt::format("write delete({})", item)
                             : fmt::format(
                                   "write map(release: {0}) on target exit data, or map(alloc: "
                                   "{0}) on target data",
                                   item);
  }
  const bool keeps_opposite =
      clause.to && clause.from && !(opposite && is_always_needless(*opposite));
  clause.to = keeps_opposite && cost.direction == Direction::from;
  clause.from = keeps_opposite && cost.direction == Direction::to;
  return clause.is_openacc ? fmt::format("write {}({})", name_of(clause), item)
                           : fmt::format("write map({}: {})", name_of(clause), item);
}

// Empty if mapsan has seen every access that could have needed the bytes.
std::string assumption(const Cost& cost) {
  const Figure reason = main_reason(cost);
  if (cost[Figure::proven] >= cost.needless_bytes() || !is_always_needless(cost)) return "";
  if (reason == Figure::already_there)
    return "; this assumes that the two sides are not equal just by chance";
  if (cost.direction == Direction::from)
    return "; this assumes that no other process or driver reads it";
  return reason == Figure::unused || reason == Figure::never_read
             ? "; this assumes that no kernel reaches it through a pointer that is kept on the "
               "device"
             : "";
}

std::string keep_mapped(const Cost& cost, const Clause& clause) {
  return fmt::format(
      "map {} once, with {} around all of its uses, and use {} where it has changed; if it is "
      "allocated anew each time, allocate it once too",
      cost.variable,
      clause.is_openacc ? "a data construct or enter data" : "target data or target enter data",
      clause.is_openacc ? "update" : "target update");
}

std::string advice_on_copy(const Cost& cost, const Clause& clause, const Cost* opposite) {
  const Figure reason = main_reason(cost);
  const bool sends = cost.direction == Direction::to;
  if (reason == Figure::mostly_there) {
    const char* update = clause.is_openacc ? (sends ? "update device" : "update self")
                                           : (sends ? "target update to" : "target update from");
    return fmt::format("copy only the sections that change each time, with {}(...)", update);
  }
  if (is_always_needless(cost)) return without_copy(cost, clause, opposite);
  if (!clause.is_update) return keep_mapped(cost, clause);
  return reason == Figure::already_there
             ? fmt::format(
                   "update {} only when it has changed, with an if clause or outside the loop",
                   cost.variable)
             : fmt::format(
                   "update {} only before it is used, with an if clause or outside the loop",
                   cost.variable);
}

}  // namespace

std::uint64_t Cost::needless_bytes() const {
  return std::accumulate(figures.begin() + static_cast<std::ptrdiff_t>(kFirstNeedless),
                         figures.end(), std::uint64_t{0});
}

// Each section would be a copy of its own, and a copy takes about as long as 4 KiB more would.
std::size_t bytes_to_spare(std::size_t size, std::span<const HostRange> differing) {
  constexpr std::size_t kMostSections = 4;
  constexpr std::size_t kSmallest = 4096;
  if (size < kSmallest || differing.size() > kMostSections) return 0;
  std::size_t needed = 0;
  for (const HostRange each : differing) needed += each.size;
  return needed <= size / 4 ? size - needed : 0;
}

std::string describe_sections(Program& program, const Mapped& mapped,
                              std::span<const HostRange> sections) {
  std::vector<std::string> texts;
  for (const HostRange each : sections) texts.push_back(elements(program, mapped, each));
  return joined(texts, ", ");
}

std::optional<Finding> check_cost(const Cost& cost, const Cost* opposite) {
  // A scalar, such as the result of a reduction, is best left as it is.
  constexpr std::uint64_t kSmallest = 64;
  const std::uint64_t needless = cost.needless_bytes();
  if (needless == 0 || cost[Figure::count] == 0 ||
      cost[Figure::bytes] / cost[Figure::count] < kSmallest)
    return {};
  // What a single copy has changed may be mere chance.
  if (main_reason(cost) == Figure::mostly_there && cost[Figure::count] == 1) return {};
  Finding finding{.rule = Rule::needless_copy,
                  .severity = Severity::note,
                  .variable = cost.variable,
                  .item = {cost.item},
                  .location = cost.location,
                  .with_stack = false};
  const Clause clause = clause_named(cost.clause).value_or(Clause());
  const std::string times = counted(cost[Figure::count], "time");
  if (cost.direction != Direction::allocation) {
    finding.message =
        fmt::format("{} is copied to the {} {}, and {} of {} are needless: {}", cost.variable,
                    cost.direction == Direction::to ? "device" : "host", times, needless,
                    bytes(cost[Figure::bytes]), why_needless(cost));
    finding.fix = fmt::format("{}; that saves {}{}", advice_on_copy(cost, clause, opposite),
                              bytes(needless), assumption(cost));
    return finding;
  }
  const bool is_unused = cost[Figure::unused] >= cost[Figure::bytes];
  // One directive maps many arrays, and only some of those are never used.
  if (!is_unused && cost[Figure::mapped_again] == 0) return {};
  finding.rule = Rule::needless_allocation;
  finding.message =
      is_unused ? fmt::format("{} is mapped, but no kernel uses it", cost.variable)
                : fmt::format("{} is mapped {} here, and had been mapped and unmapped before",
                              cost.variable, times);
  finding.fix = fmt::format(
      "{}; that saves allocating {}{}",
      is_unused
          ? fmt::format("leave {} out of this directive, and of the updates and exits that name it",
                        cost.variable)
          : keep_mapped(cost, clause),
      bytes(needless), assumption(cost));
  return finding;
}

}  // namespace mapsan
