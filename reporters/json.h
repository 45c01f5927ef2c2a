#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reporters/files.h"
#include "reporters/report.h"

namespace mapsan {

// As a saved report has it: bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(std::string_view text);

std::string format_json(const Report& report);
// Both throw UsageError with the file and the line.
Report parse_report(std::string_view text, const std::string& file);
Report load_report(const std::string& path);

// For the channel. Unlike JSON text, this keeps every byte of a name.
std::string encode_record(const Record& record);
std::optional<Record> decode_record(std::string_view bytes);
std::string encode_inputs(const PipedInputs& inputs);
PipedInputs decode_inputs(std::string_view bytes);

}  // namespace mapsan
