#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reporters/report.h"

namespace mapsan {

std::string format_json(const Report& report);

// A record as bytes for the channel, with the same keys as in a report.
std::string encode_record(const Record& record);
std::optional<Record> decode_record(std::string_view bytes);

}  // namespace mapsan
