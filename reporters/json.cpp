#include "reporters/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "options/options.h"
#include "reporters/files.h"
#include "reporters/fingerprint.h"
#include "reporters/text.h"
#include "reporters/transfers.h"
#include "shadow/caps.h"

namespace mapsan {

using nlohmann::json;

namespace {

constexpr int kSchema = 1;
// By Standing.
constexpr std::array<const char*, 3> kLists = {"findings", "known", "suppressed"};

// By Direction, and by Figure from the first reason on.
constexpr std::array<std::string_view, 3> kDirections = {"to", "from", "allocation"};
constexpr std::array<const char*, 6> kReasons = {
    "already_there", "mostly_there", "unmapped_too_early", "unused", "never_read", "mapped_again"};
static_assert(static_cast<std::size_t>(kFirstNeedless) + kReasons.size() == kFigures);

template <typename Enum, std::size_t kCount>
Enum named(const json& in, const std::array<std::string_view, kCount>& names) {
  const auto* found = std::ranges::find(names, in.get_ref<const std::string&>());
  if (found == names.end()) throw UsageError(fmt::format("'{}' is unknown", in.get<std::string>()));
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

// Not the library's macro for enums: its static table is destroyed before the last findings are made.
static void to_json(json& out, Severity severity) { out = name_of(severity); }
static void from_json(const json& in, Severity& severity) {
  severity = named<Severity>(in, kSeverityNames);
}
static void to_json(json& out, const RuleName& rule) { out = rule.text(); }
static void from_json(const json& in, RuleName& rule) { rule = RuleName::from_saved_report(in); }
static void to_json(json& out, Level level) { out = name_of(level); }
static void from_json(const json& in, Level& level) { level = named<Level>(in, kLevelNames); }

// Keys may be missing, as they are in what earlier releases have saved.
#define FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT
FIELDS(Location::Mark, line, source, begin, size)
FIELDS(Location::Rank, alike, earlier, earlier_twins)

static void to_json(json& out, const Location& location) {
  out = {{"file", location.file},         {"directory", location.directory},
         {"line", location.line},         {"column", location.column},
         {"function", location.function}, {"module", location.module},
         {"offset", location.offset},     {"source", location.source}};
  if (location.mark) out["mark"] = *location.mark;
  if (location.rank.alike > 1) out["rank"] = location.rank;
  if (!location.ignores.empty()) out["ignores"] = location.ignores;
}

static void from_json(const json& in, Location& location) {
  location = {in.value("file", ""),
              in.value("directory", ""),
              in.value("line", 0),
              in.value("column", 0),
              in.value("function", ""),
              in.value("module", ""),
              in.value("offset", std::uint64_t{0}),
              in.value("source", "")};
  if (in.contains("mark")) location.mark = in.at("mark").get<Location::Mark>();
  location.rank = in.value("rank", location.rank);
  location.ignores = in.value("ignores", location.ignores);
}

static void to_json(json& out, const Cost& cost) {
  out = {{"location", cost.location},
         {"variable", cost.variable},
         {"item", cost.item},
         {"direction", kDirections.at(static_cast<std::size_t>(cost.direction))},
         {"clause", cost.clause},
         {"changed", cost.changed},
         {"count", cost[Figure::count]},
         {"seconds", static_cast<double>(cost[Figure::nanoseconds]) / 1e9},
         {"nanoseconds", cost[Figure::nanoseconds]},
         {"bytes", cost[Figure::bytes]},
         {"repeated_bytes", cost[Figure::repeated]},
         {"needless_bytes", cost.needless_bytes()},
         {"proven_bytes", cost[Figure::proven]},
         {"needless", json::object()}};
  if (!cost.as_written.empty()) out["as_written"] = cost.as_written;
  for (std::size_t reason = 0; reason < kReasons.size(); ++reason) {
    if (const std::uint64_t size =
            cost.figures.at(static_cast<std::size_t>(kFirstNeedless) + reason);
        size > 0)
      out["needless"][kReasons.at(reason)] = size;
  }
}

static void from_json(const json& in, Cost& cost) {
  constexpr std::uint64_t kNone = 0;
  cost = {in.at("location"),
          in.at("variable"),
          in.value("item", 0),
          named<Direction>(in.at("direction"), kDirections),
          in.value("clause", ""),
          in.value("changed", ""),
          {in.at("count"), in.value("nanoseconds", kNone), in.at("bytes"),
           in.value("repeated_bytes", kNone), in.value("proven_bytes", kNone)},
          in.value("as_written", "")};
  for (std::size_t reason = 0; reason < kReasons.size(); ++reason) {
    cost.figures.at(static_cast<std::size_t>(kFirstNeedless) + reason) =
        in.value("needless", json::object()).value(kReasons.at(reason), kNone);
  }
}

FIELDS(CostPart, cost, figure)
FIELDS(RunningKernel, location, device)
FIELDS(Bar, label, offset, size, caption)
FIELDS(Tally, of, runtime, device, level, not_rebuilt)
FIELDS(Suppression, rule, pattern, file, line, used)
FIELDS(Moment, variable, declared, item, device, location, construct, action, references, copy,
       reason, current, bytes, count)

static void to_json(json& out, const Unchecked& gap) {
  out = {{"what", gap.what}, {"why", gap.why}, {"count", gap.count}};
  if (gap.fails_strict) out["fails_strict"] = true;
  if (gap.is_at_cap) out["at_cap"] = true;
}

static void from_json(const json& in, Unchecked& gap) {
  // How the releases before --strict worded the parts of a run that they had missed.
  constexpr std::array<std::string_view, 9> kMissed = {
      "the program has no code for the device",
      "there is no device, or offloading is disabled",
      "mapsan does not know",
      "mapsan follows only the first",
      "libgomp before GCC 12",
      "what they map is taken for unknown",
      "out of mapsan's sight",
      "the driver saw no launch",
      "the channel was full"};
  gap = {in.value("what", ""), in.value("why", ""), in.value("count", gap.count)};
  gap.is_at_cap = in.value("at_cap", false);
  gap.fails_strict = in.value("fails_strict", std::ranges::any_of(kMissed, [&](auto words) {
                                return gap.why.find(words) != std::string::npos;
                              }));
}

// A related place is a location with two more keys.
static void to_json(json& out, const Related& related) {
  out = related.location;
  out["role"] = related.role;
  out["message"] = related.message;
  if (related.is_kernel) out["kernel"] = true;
}

static void from_json(const json& in, Related& related) {
  const std::string role = in.value("role", "");
  related = {role, in.value("message", role), in, in.value("kernel", false)};
}

static void to_json(json& out, const ListItem& item) { out = item.number; }
static void from_json(const json& in, ListItem& item) { in.get_to(item.number); }

FIELDS(Finding, rule, severity, message, variable, other_names, item, device, location, related,
       bars, fix, stack, count, ranks)

namespace {

std::size_t line_at(std::string_view text, std::size_t offset) {
  return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

// The parser's tree keeps no positions, so a key is looked for in the text.
std::size_t line_of_key(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(fmt::format("\"{}\"", key));
  return at == std::string_view::npos ? 1 : line_at(text, at);
}

void read_summary(const json& summary, Report& report) {
  report.note_level(summary.at("level").get<Level>());
  summary.at("constructs").get_to(report.constructs);
  report.api_calls = summary.value("api_calls", report.api_calls);
  report.past_budget = summary.value("constructs_past_budget", report.past_budget);
  report.on_host = summary.value("constructs_on_host", report.on_host);
  report.stale_arrays = summary.value("stale_arrays", report.stale_arrays);
  // The releases without this figure had no exact check.
  report.not_exact = summary.value("not_exact", report.constructs + report.api_calls);
  report.not_rebuilt = summary.value("not_rebuilt", report.not_rebuilt);
  report.runtimes = summary.value("runtimes", report.runtimes);
  report.devices = summary.value("devices", report.devices);
  report.unchecked = summary.value("unchecked", report.unchecked);
  report.complete = summary.value("complete", true);
  report.signal = summary.value("signal", 0);
}

Finding read_finding(const json& in, Standing standing) {
  Finding finding = in.get<Finding>();
  in.at("rule").get_to(finding.rule);
  in.at("severity").get_to(finding.severity);
  if (!in.contains("item")) finding.item.number = ListItem::kNotRecorded;
  finding.standing = standing;
  std::ranges::sort(finding.ranks);
  return finding;
}

// The parser's tree takes many times the room of the text. So each entry of a list is converted as soon as it is
// whole, and what mapsan does not know is left out.
class ListReader {
 public:
  ListReader(Report& report, std::size_t text_size)
      : report_(report), room_(caps::kRoomForReport + (2 * text_size)) {}

  // Returns whether the value stays in the tree.
  bool operator()(int depth, json::parse_event_t event, json& value) {
    using Event = json::parse_event_t;
    if (depth > caps::kDeepestReport) throw UsageError("it is nested too deeply");
    if (depth == 1 && event == Event::key) return begin_key(value.get_ref<const std::string&>());
    if (!is_wanted_) return depth == 0 && event != Event::array_start;
    // All numbers that are read from a report are integers, and casting a fraction or a huge one may be undefined.
    if (value.is_number_float()) value = nullptr;
    if (depth == 1 && is_list_) return true;
    const bool is_whole = event == Event::object_end || event == Event::array_end ||
                          event == json::parse_event_t::value;
    count(event, value);
    if (depth != 2 || !is_list_ || !is_whole) return true;
    in_tree_ = 0;
    // A later schema may mean something else by it, and says so only further on.
    try {
      if (!error) take(value);
    } catch (...) {
      error = std::current_exception();
      key_of_error = key_;
    }
    return false;
  }

  std::exception_ptr error;
  std::string key_of_error;

 private:
  bool begin_key(const std::string& key) {
    key_ = key;
    is_list_ = std::ranges::count(kLists, key) > 0 || key == "timeline" || key == "transfers" ||
               key == "allocations";
    return is_wanted_ = is_list_ || key == "schema" || key == "summary";
  }

  void count(json::parse_event_t event, const json& value) {
    constexpr std::size_t kNode = 128;
    in_tree_ += kNode;
    if (event == json::parse_event_t::object_start) kept_ += sizeof(Related);
    if (event == json::parse_event_t::value && value.is_string())
      kept_ += value.get_ref<const std::string&>().size();
    if (kept_ + in_tree_ > room_)
      throw UsageError("its entries are too many for its size, and would take too much memory");
  }

  void take(const json& entry) {
    if (const auto* list = std::ranges::find(kLists, key_); list != kLists.end()) {
      report_.findings.push_back(read_finding(entry, static_cast<Standing>(list - kLists.begin())));
    } else if (key_ == "timeline") {
      report_.timeline.push_back(entry.get<Moment>());
    } else {
      report_.costs.push_back(entry.get<Cost>());
    }
  }

  Report& report_;
  std::string key_;
  bool is_list_ = false;
  bool is_wanted_ = false;
  // In bytes, and only roughly.
  std::size_t room_;
  std::size_t kept_ = 0;
  std::size_t in_tree_ = 0;
};

// As `dump` would write the key with a list of these entries, but without a tree of all of them.
template <typename Entries, typename ToJson>
void append_list(std::string& text, std::string_view key, const Entries& entries,
                 const ToJson& to_json) {
  text += fmt::format("  \"{}\": [", key);
  const char* separator = "\n    ";
  for (const auto& entry : entries) {
    text += std::exchange(separator, ",\n    ");
    text += boost::algorithm::replace_all_copy(
        to_json(entry).dump(2, ' ', false, json::error_handler_t::replace), "\n", "\n    ");
  }
  text += entries.empty() ? "],\n" : "\n  ],\n";
}

// Without the library's own prefix and position.
std::string_view reason(const json::exception& error) {
  std::string_view text = error.what();
  text.remove_prefix(text.find("] ") + 2);
  return text.starts_with("parse error") ? text.substr(text.find(": ") + 2, 160) : text;
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string format_json(const Report& report) {
  const json document = {
      {"schema", kSchema},
      {"summary",
       {{"level", report.level()},
        {"complete", report.complete},
        {"signal", report.signal},
        {"constructs", report.constructs},
        {"api_calls", report.api_calls},
        {"constructs_past_budget", report.past_budget},
        {"constructs_on_host", report.on_host},
        {"stale_arrays", report.stale_arrays},
        {"accesses", kAccessesNames.at(static_cast<std::size_t>(report.accesses()))},
        {"not_exact", report.not_exact},
        {"not_rebuilt", report.not_rebuilt},
        {"errors", report.count(Severity::error)},
        {"warnings", report.count(Severity::warning)},
        {"notes", report.count(Severity::note)},
        {"runtimes", report.runtimes},
        {"devices", report.devices},
        {"suppressions", report.suppressions},
        {"unchecked", report.unchecked}}}};
  std::string text = "{\n";
  for (std::size_t index = 0; index < kLists.size(); ++index) {
    append_list(text, kLists.at(index), report.findings_that_are(static_cast<Standing>(index)),
                [](const Finding* each) {
                  json saved = *each;
                  saved["fingerprint"] = fingerprint(*each);
                  if (each->other_names.empty()) saved.erase("other_names");
                  return saved;
                });
  }
  if (!report.timeline.empty())
    append_list(text, "timeline", report.timeline, [](const Moment& each) { return json(each); });
  if (report.has_costs) {
    std::vector<const Cost*> allocations;
    for (const Cost& cost : report.costs) {
      if (cost.direction == Direction::allocation) allocations.push_back(&cost);
    }
    const auto to_json = [](const Cost* each) { return json(*each); };
    append_list(text, "transfers", costliest_first(report), to_json);
    append_list(text, "allocations", allocations, to_json);
  }
  text += document.dump(2, ' ', false, json::error_handler_t::replace).substr(2) + '\n';
  return text;
}

Report parse_report(std::string_view text, const std::string& file) {
  std::string key = "schema";
  const auto refuse = [&](std::size_t line, std::string_view what, std::string_view why) {
    return UsageError(fmt::format("{}:{}: {}: {}", file, line, what, why));
  };
  constexpr std::string_view kForeign = "this is not a mapsan report";
  Report report(Level::map);
  json schema;
  try {
    ListReader reader(report, text.size());
    const json document = json::parse(text, std::ref(reader));
    if (const json& given = document.at("schema"); given.is_number_unsigned()) schema = given;
    if (schema.is_null() || schema < kSchema)
      throw UsageError("its schema is not a version number");
    if (schema == kSchema) {
      key = "summary";
      read_summary(document.at("summary"), report);
      for (const char* list :
           {"findings", "known", "suppressed", "timeline", "transfers", "allocations"}) {
        key = list;
        if (key == kLists.front() || document.contains(key))
          static_cast<void>(document.at(key).get_ref<const json::array_t&>());
      }
      key = reader.key_of_error;
      if (reader.error) std::rethrow_exception(reader.error);
      report.has_costs = document.contains("transfers") || document.contains("allocations");
      return report;
    }
  } catch (const json::parse_error& error) {
    throw refuse(line_at(text, error.byte - 1),
                 error.byte > text.size() ? "the report is cut short" : "this is not valid JSON",
                 reason(error));
  } catch (const json::exception& error) {
    throw refuse(line_of_key(text, key), kForeign, fmt::format("in '{}', {}", key, reason(error)));
  } catch (const UsageError& error) {
    throw refuse(line_of_key(text, key), kForeign, error.what());
  }
  throw refuse(line_of_key(text, key), "a newer mapsan has written this",
               fmt::format("its schema is {}, and this one reads {}", schema.dump(), kSchema));
}

Report load_report(const std::string& path) {
  return parse_report(read_file(path, caps::kLongestReport), path);
}

std::string encode_inputs(const PipedInputs& inputs) {
  std::string bytes;
  json::to_cbor(inputs, bytes);
  return bytes;
}

PipedInputs decode_inputs(std::string_view bytes) {
  return bytes.empty() ? PipedInputs() : json::from_cbor(bytes).get<PipedInputs>();
}

std::string encode_record(const Record& record) {
  const json body = std::visit([](const auto& each) { return json(each); }, record);
  std::string bytes;
  json::to_cbor(json::array({record.index(), body}), bytes);
  return bytes;
}

std::optional<Record> decode_record(std::string_view bytes) {
  try {
    const json pair = json::from_cbor(bytes);
    switch (pair.at(0).get<int>()) {
      case 0:
        return pair.at(1).get<Finding>();
      case 1:
        return pair.at(1).get<Unchecked>();
      case 2:
        return pair.at(1).get<Tally>();
      case 3:
        return pair.at(1).get<Moment>();
      case 4:
        return pair.at(1).get<CostPart>();
      default:
        return pair.at(1).get<RunningKernel>();
    }
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace mapsan
