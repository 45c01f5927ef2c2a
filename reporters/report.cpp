#include "reporters/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace mapsan {
namespace {

std::string identity(const Location& location) {
  return location.line > 0
             ? fmt::format("{}:{}",
                           (std::filesystem::path(location.directory) / location.file)
                               .lexically_normal()
                               .string(),
                           location.line)
             : fmt::format("{}({}+{})", location.module, location.function, location.offset);
}

std::string identity(const Finding& finding) {
  std::string key = fmt::format("{}\n{}\n{}\n{}", finding.rule, name_of(finding.severity),
                                root_variable(finding.variable), identity(finding.location));
  for (const Related& related : finding.related) key += '\n' + identity(related.location);
  return key;
}

}  // namespace

bool Report::add(const Record& record, std::uint64_t count) {
  if (const auto* finding = std::get_if<Finding>(&record)) {
    const auto [index, is_new] = finding_index_.try_emplace(identity(*finding), findings.size());
    if (is_new) findings.emplace_back(*finding).count = 0;
    findings[index->second].count += count;
    return is_new;
  }
  if (const auto* gap = std::get_if<Unchecked>(&record)) {
    auto same = std::ranges::find_if(unchecked, [&](const Unchecked& other) {
      return other.what == gap->what && other.why == gap->why;
    });
    if (same == unchecked.end()) same = unchecked.insert(same, {gap->what, gap->why, 0});
    same->count += count;
    return false;
  }
  const auto& tally = std::get<Tally>(record);
  *std::array{&constructs, &api_calls, &past_budget}.at(static_cast<std::size_t>(tally.of) % 3) +=
      count;
  runtimes.insert(tally.runtime);
  if (!tally.device.empty()) devices.insert(tally.device);
  return false;
}

std::size_t Report::count(Severity severity) const {
  return static_cast<std::size_t>(std::ranges::count(findings, severity, &Finding::severity));
}

bool Report::reaches(Severity least) const {
  return std::ranges::any_of(findings, [&](const Finding& each) { return each.severity >= least; });
}

}  // namespace mapsan
