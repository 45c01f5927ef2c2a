#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "reporters/fingerprint.h"
#include "reporters/formats.h"
#include "reporters/source_root.h"
#include "reporters/text.h"
#include "reporters/verdict.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

using nlohmann::json;
namespace fs = std::filesystem;

constexpr const char* kRootName = "SRCROOT";

std::string as_uri_path(std::string_view path) {
  std::string uri;
  for (const char each : path) {
    const auto byte = static_cast<unsigned char>(each);
    const bool plain = byte < 0x80 && (in_identifier(each) || std::string_view("/.-~").find(each) !=
                                                                  std::string_view::npos);
    uri += plain ? std::string(1, each) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

fs::path source_root(const Report& report, const Options& options) {
  if (const auto root = given_source_root(options)) return *root;
  for (const Finding& finding : report.findings) {
    if (const auto root = repository_of(resolved(finding.location.path()))) return *root;
  }
  return resolved(expand_path("."));
}

json text(std::string_view words) { return {{"text", printable(words)}}; }

json place(const Location& location, const fs::path& root) {
  json out = json::object();
  if (!location.function.empty())
    out["logicalLocations"] = {{{"name", printable(location.function)}}};
  const bool has_line = location.line > 0 && !location.file.empty();
  // GitHub refuses the whole file for a location without a file, or a result without a line.
  const fs::path path = has_line                           ? resolved(location.path())
                        : location.module.starts_with('/') ? resolved(location.module)
                                                           : "unknown";
  const fs::path relative = path.is_absolute() ? path.lexically_relative(root) : path;
  json& physical = out["physicalLocation"];
  if (relative.empty() || (path.is_absolute() && *relative.begin() == "..")) {
    physical["artifactLocation"] = {{"uri", "file://" + as_uri_path(path.string())}};
  } else {
    physical["artifactLocation"] = {{"uri", as_uri_path(relative.string())},
                                    {"uriBaseId", kRootName}};
  }
  physical["region"] = {{"startLine", has_line ? location.line : 1}};
  if (has_line && location.column > 0) physical["region"]["startColumn"] = location.column;
  return out;
}

json describe(const RuleDescription& rule) {
  const std::string_view level = rule.severities.substr(0, rule.severities.find_first_of(" ,/"));
  // GitHub takes no longer one. The help has all of it.
  constexpr std::size_t kLongestDescription = 1024;
  const std::string_view description =
      rule.explanation.size() <= kLongestDescription
          ? rule.explanation
          : rule.explanation.substr(0, rule.explanation.rfind(". ", kLongestDescription - 1) + 1);
  return {{"id", rule.name},
          {"shortDescription", {{"text", rule.summary}}},
          {"fullDescription", {{"text", description}}},
          {"help", {{"text", format_rule(rule)}, {"markdown", format_rule(rule)}}},
          {"defaultConfiguration", {{"level", level}}}};
}

json result(const Finding& finding, const fs::path& root) {
  json out = {{"ruleId", finding.rule.text()},
              {"level", name_of(finding.severity)},
              {"message", text(finding.fix.empty()
                                   ? finding.message
                                   : fmt::format("{}. Fix: {}.", finding.message, finding.fix))},
              {"locations", json::array({place(finding.location, root)})},
              {"occurrenceCount", std::max<std::uint64_t>(finding.count, 1)},
              {"properties",
               {{"variable", printable(finding.variable)},
                {"device", finding.device},
                {"ranks", finding.ranks}}}};
  if (const RuleDescription* rule = find_rule(finding.rule.text()))
    out["ruleIndex"] = rule - all_rules().data();
  for (const Related& related : finding.related) {
    json& other = out["relatedLocations"].emplace_back(place(related.location, root));
    other["id"] = out["relatedLocations"].size();
    other["message"] = text(related.message);
  }
  for (const Location& frame : finding.stack)
    out["stacks"][0]["frames"].push_back({{"location", place(frame, root)}});
  return out;
}

}  // namespace

std::string format_sarif(const Report& report, const Options& options) {
  const fs::path root = source_root(report, options);
  json rules = json::array();
  for (const RuleDescription& rule : all_rules()) rules.push_back(describe(rule));
  std::vector<const Finding*> open = report.findings_that_are(Standing::open);
  // GitHub shows nothing of a run that is not successful, and keeps its old alerts. That is right only if there
  // is nothing to show. By the standard, a notification of level error says the same.
  const std::string_view fault = fault_of_run(report, options);
  const bool is_successful = fault.empty() || !open.empty();
  json notifications = json::array();
  const auto notify = [&](bool fails_run, std::string_view words) {
    notifications.push_back({{"level", !fails_run      ? "note"
                                       : is_successful ? "warning"
                                                       : "error"},
                             {"message", text(words)}});
  };
  for (const Unchecked& gap : report.unchecked)
    notify(fails(gap, options), fmt::format("unchecked: {}: {}", gap.what, gap.why));
  if (!fault.empty()) notify(true, fault);
  if (open.size() > caps::kMostSarifResults) {
    notify(false, fmt::format("{} findings are left out", open.size() - caps::kMostSarifResults));
    std::ranges::sort(open, std::greater(),
                      [](const Finding* each) { return std::pair(each->severity, each); });
    open.resize(caps::kMostSarifResults);
  }
  // Equal lines in one function are numbered from the top, whichever ran first.
  std::ranges::sort(open, {}, [](const Finding* each) {
    return std::tuple(std::string_view(each->location.file), each->location.line, each);
  });
  const json run = {
      {"tool", {{"driver", {{"name", "mapsan"}, {"version", MAPSAN_VERSION}, {"rules", rules}}}}},
      {"originalUriBaseIds",
       {{kRootName, {{"uri", "file://" + as_uri_path((root / "").string())}}}}},
      {"invocations", json::array({{{"executionSuccessful", is_successful},
                                    {"toolExecutionNotifications", notifications}}})},
      {"results", json::array()}};
  const json document = {{"$schema",
                          "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                          "sarif-schema-2.1.0.json"},
                         {"version", "2.1.0"},
                         {"runs", json::array({run})}};
  const std::string frame = document.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
  // A tree of all results would take many times the memory of their text.
  constexpr std::string_view kList = "\"results\": [";
  const std::size_t inside = frame.find(kList) + kList.size();
  std::string all = frame.substr(0, inside);
  std::map<std::string, int> seen;
  for (const Finding* finding : open) {
    json out = result(*finding, root);
    const std::string print = fingerprint(*finding);
    out["partialFingerprints"] = {{"mapsan/v1", fmt::format("{}:{}", print, ++seen[print])}};
    if (report.gone_from_baseline) out["baselineState"] = "new";
    all += finding == open.front() ? "\n" : ",\n";
    all += out.dump(-1, ' ', false, json::error_handler_t::replace);
  }
  all.append(frame, inside);
  return all;
}

}  // namespace mapsan
