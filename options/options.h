#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "checks/rules.h"

// The options, shared by the launcher's flags and by MAPSAN_OPTIONS.
namespace mapsan {

constexpr const char* kOptionsVariable = "MAPSAN_OPTIONS";
// For a mistake in how mapsan itself was called.
constexpr int kUsageExitCode = 2;

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Whether mapsan supplies a device where libgomp has none.
enum class DeviceChoice : std::uint8_t { at_level_access, always, never };

// How the text shows notes.
enum class Notes : std::uint8_t { brief, full, none };

struct Options {
  Level level = Level::access;
  // Otherwise it becomes level data where access is not safe.
  bool level_is_given = false;
  DeviceChoice device = DeviceChoice::at_level_access;
  int virtual_devices = 1;
  // The least severity that fails the run.
  std::optional<Severity> fail_on = Severity::error;
  int error_exitcode = 86;
  bool halt_on_error = false;
  bool exhaustive = false;
  bool unified_memory = false;
  bool require_offload = false;
  bool require_exact = false;
  // A run fails if a part of it was missed. --strict also sets three of the options above.
  bool strict = false;
  bool timeline = false;
  bool transfers = false;
  Notes notes = Notes::brief;
  // CTest reads the log.
  bool memcheck = false;
  std::vector<std::string> suppressions;
  std::string baseline;
  std::string json;
  std::string sarif;
  std::string junit;
  std::string html;
  std::string gen_suppressions;
  std::string source_root;
  std::string log_file;
  // Empty to trace every variable.
  std::optional<std::string> trace;
  // The trace shows only what was copied, or was meant to be.
  bool trace_copies = false;

  [[nodiscard]] bool wants_virtual_device() const {
    return device == DeviceChoice::always ||
           (device == DeviceChoice::at_level_access && level == Level::access);
  }
};

struct OptionSpec {
  // As a flag; MAPSAN_OPTIONS has underscores for the dashes.
  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  void (*set)(Options& options, std::string_view value);
  // The value of the option when it is given without one; empty if it needs one.
  std::string_view implied;
};

std::span<const OptionSpec> all_options();

// These throw UsageError, with a message that names the option.
void set_option(Options& options, std::string_view name, std::optional<std::string_view> value);
// Reads `name=value` pairs separated by colons, commas or white space. A value may be quoted.
void parse_options(Options& options, std::string_view text);
// Replaces %p, %q{VAR} and %%, and makes the path absolute.
std::string expand_path(std::string_view pattern);

// The pair that `parse_options` reads back as this option.
std::string format_option(std::string_view name, std::string_view value);

}  // namespace mapsan
