#include "reporters/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace mapsan {

using nlohmann::json;

// Not the library's macro for enums: its static table is destroyed before the last findings are made.
static void to_json(json& out, Severity severity) { out = name_of(severity); }

static void from_json(const json& in, Severity& severity) {
  const auto* found = std::ranges::find(kSeverityNames, in.get<std::string>());
  severity = found == kSeverityNames.end() ? Severity::error
                                           : static_cast<Severity>(found - kSeverityNames.begin());
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Location, file, directory, line, column, function, module,
                                   offset, source)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bar, label, offset, size, caption)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Unchecked, what, why, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, of, runtime, device)

// A related place is a location with two more keys.
static void to_json(json& out, const Related& related) {
  out = related.location;
  out["role"] = related.role;
  out["message"] = related.message;
}

static void from_json(const json& in, Related& related) {
  related = {in.at("role"), in.at("message"), in};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, rule, severity, message, variable, device, location,
                                   related, bars, fix, stack, count)

std::string format_json(const Report& report) {
  constexpr int kSchema = 1;
  const json document = {{"schema", kSchema},
                         {"summary",
                          {{"level", name_of(report.level)},
                           {"constructs", report.constructs},
                           {"api_calls", report.api_calls},
                           {"constructs_past_budget", report.past_budget},
                           {"errors", report.count(Severity::error)},
                           {"warnings", report.count(Severity::warning)},
                           {"notes", report.count(Severity::note)},
                           {"runtimes", report.runtimes},
                           {"devices", report.devices},
                           {"unchecked", report.unchecked}}},
                         {"findings", report.findings}};
  return document.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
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
      default:
        return pair.at(1).get<Tally>();
    }
  } catch (const json::exception&) {
    return {};
  }
}

}  // namespace mapsan
