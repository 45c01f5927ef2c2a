#include "options/options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "checks/wording.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

std::string lower(std::string_view text) {
  return boost::algorithm::to_lower_copy(std::string(text), std::locale::classic());
}

std::size_t choose(std::string_view value, std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, lower(value));
  if (found == choices.end()) throw UsageError(fmt::format("one of {}", joined(choices, ", ")));
  return static_cast<std::size_t>(found - choices.begin());
}

constexpr std::array<std::string_view, 6> kTruthValues = {"0", "1", "false", "true", "no", "yes"};

bool truth(std::string_view value) { return choose(value, kTruthValues) % 2 == 1; }

void set_fail_on(Options& options, std::string_view value) {
  constexpr std::array<std::string_view, 3> kNames = {"error", "warning", "never"};
  constexpr std::array<std::optional<Severity>, 3> kLeast = {
      Severity::error, Severity::warning, {}};
  options.fail_on = kLeast.at(choose(value, kNames));
}

void set_exitcode(Options& options, std::string_view value) {
  std::uint8_t code = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), code);
  if (error != std::errc() || end != value.end()) throw UsageError("a number from 0 to 255");
  options.error_exitcode = code;
}

void set_level(Options& options, std::string_view value) {
  constexpr std::array<std::string_view, 4> kNames = {"auto", kLevelNames[0], kLevelNames[1],
                                                      kLevelNames[2]};
  const std::size_t chosen = choose(value, kNames);
  options.level_is_given = chosen > 0;
  options.level = chosen > 0 ? static_cast<Level>(chosen - 1) : Level::access;
}

void set_device(Options& options, std::string_view value) {
  constexpr std::array<std::string_view, 3> kNames = {"auto", "virtual", "none"};
  options.device = static_cast<DeviceChoice>(choose(value, kNames));
}

void set_virtual_devices(Options& options, std::string_view value) {
  int count = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), count);
  if (error != std::errc() || end != value.end() || count < 1 || count > caps::kMostVirtualDevices)
    throw UsageError(fmt::format("a number from 1 to {}", caps::kMostVirtualDevices));
  options.virtual_devices = count;
}

void set_trace(Options& options, std::string_view value) {
  if (value == "0" || value == "false") {
    options.trace.reset();
  } else {
    options.trace = value == "1" || value == "true" ? "" : value;
  }
}

void set_trace_copies(Options& options, std::string_view value) {
  options.trace_copies = truth(value);
  if (options.trace_copies && !options.trace) options.trace = "";
}

void set_notes(Options& options, std::string_view value) {
  constexpr std::array<std::string_view, 3> kNames = {"brief", "full", "none"};
  options.notes = static_cast<Notes>(choose(value, kNames));
}

template <std::string Options::* Path>
void set_path(Options& options, std::string_view value) {
  if (value.empty()) throw UsageError("a path");
  options.*Path = value;
}

template <bool Options::* Flag>
void set_flag(Options& options, std::string_view value) {
  options.*Flag = truth(value);
}

void add_suppressions(Options& options, std::string_view value) {
  if (value.empty()) throw UsageError("a path");
  if (value == "none") return options.suppressions.clear();
  if (std::ranges::count(options.suppressions, value) == 0)
    options.suppressions.emplace_back(value);
}

void set_html(Options& options, std::string_view value) {
  set_path<&Options::html>(options, value);
  options.timeline = true;
}

void set_tool(Options& options, std::string_view value) {
  constexpr std::array<std::string_view, 1> kTools = {"memcheck"};
  options.memcheck = choose(value, kTools) == 0;
}

void check_leak_mode(Options& /*options*/, std::string_view value) {
  constexpr std::array<std::string_view, 2> kModes = {"full", "no"};
  choose(value, kModes);
}

void set_strict(Options& options, std::string_view value) {
  const bool strict = truth(value);
  if (!strict && !options.strict) return;
  const Options usual;
  options.strict = options.require_offload = strict;
  options.level = Level::access;
  options.level_is_given = strict;
  options.fail_on = strict ? Severity::warning : usual.fail_on;
}

constexpr std::array kOptions = {
    OptionSpec{"strict", "",
               "For finding bugs and for CI: check as deeply as the device allows, and fail on "
               "warnings and on a run that could not be checked; later options override its parts",
               set_strict, "1"},
    OptionSpec{"level", "auto|map|data|access",
               "How deep to check; each level includes the one before. auto, the default, is "
               "access on the CPU device and the virtual device, and data on a GPU",
               set_level},
    OptionSpec{"device", "auto|virtual|none",
               "Where GCC's runtime has no device, virtual supplies one with memory of its own; "
               "auto, the default, does so at level access",
               set_device},
    OptionSpec{"virtual-devices", "N", "How many virtual devices there are (default: 1)",
               set_virtual_devices},
    OptionSpec{"exhaustive", "",
               "At level map, look for races at every run of a directive, as the other levels do; "
               "with --trace, print repeats too",
               set_flag<&Options::exhaustive>, "1"},
    OptionSpec{
        "transfers", "",
        "List the copies by directive and variable, costliest first, and say which are needless",
        set_flag<&Options::transfers>, "1"},
    OptionSpec{"notes", "brief|full|none",
               "How the text shows notes: a line for each directive, in full, or not at all "
               "(default: brief)",
               set_notes},
    OptionSpec{"unified-memory", "",
               "The program requires unified shared memory, which GCC records only for a device",
               set_flag<&Options::unified_memory>, "1"},
    OptionSpec{"fail-on", "error|warning|never",
               "The least severity that fails the run (default: error)", set_fail_on},
    OptionSpec{"require-offload", "", "Fail the run if no construct concerned a device",
               set_flag<&Options::require_offload>, "1"},
    OptionSpec{"require-exact", "",
               "Fail the run unless every access was checked: all kernels and all code with "
               "constructs must be "
               "rebuilt with mapsan flags, and no cap may be reached",
               set_flag<&Options::require_exact>, "1"},
    OptionSpec{"suppressions", "PATH",
               "Hide the findings that its rule:pattern lines match; may be repeated, and none "
               "forgets the earlier ones",
               add_suppressions},
    OptionSpec{"baseline", "PATH", "Hide the findings that this saved JSON report has too",
               set_path<&Options::baseline>},
    OptionSpec{"error-exitcode", "N",
               "Exit status of a failed run, unless the program itself fails (default: 86)",
               set_exitcode},
    OptionSpec{"halt-on-error", "",
               "Stop the program at the first error, with a trap that gdb catches",
               set_flag<&Options::halt_on_error>, "1"},
    OptionSpec{"json", "PATH", "Write the report as JSON", set_path<&Options::json>},
    OptionSpec{"sarif", "PATH", "Write it as SARIF 2.1.0", set_path<&Options::sarif>},
    OptionSpec{"junit", "PATH", "Write it as JUnit XML", set_path<&Options::junit>},
    OptionSpec{"html", "PATH", "Write it as one page, with a timeline for each variable", set_html},
    OptionSpec{"gen-suppressions", "PATH",
               "Write suppressions for the errors and warnings that are left",
               set_path<&Options::gen_suppressions>},
    OptionSpec{"timeline", "", "Save the timelines in the JSON report, for a later report --html",
               set_flag<&Options::timeline>, "1"},
    OptionSpec{
        "source-root", "PATH",
        "What the paths in the text and in SARIF are relative to (default: the Git repository)",
        set_path<&Options::source_root>},
    OptionSpec{"log-file", "PATH", "Write the text there instead of to standard error",
               set_path<&Options::log_file>},
    OptionSpec{"trace", "VARIABLE", "Print what each map item did, and why", set_trace, "1"},
    OptionSpec{"trace-copies", "", "Trace only the copies, and the copies that were skipped",
               set_trace_copies, "1"},
    OptionSpec{"tool", "memcheck", "Mark errors and warnings so that ctest -T memcheck counts them",
               set_tool},
    OptionSpec{"leak-check", "full|no", "Passed by CTest, and ignored: leaks are always notes",
               check_leak_mode},
};

constexpr std::string_view kSeparators = ":, \t\r\n";

std::string_view take_until(std::string_view& text, std::string_view delimiters) {
  const std::string_view taken = text.substr(0, text.find_first_of(delimiters));
  text.remove_prefix(taken.size());
  return taken;
}

std::string_view take_value(std::string_view& text, std::string_view name) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return take_until(text, kSeparators);
  const std::size_t closing = text.find(text.front(), 1);
  if (closing == std::string_view::npos) {
    throw UsageError(fmt::format("the value of '{}' has no closing quote", name));
  }
  const std::string_view value = text.substr(1, closing - 1);
  text.remove_prefix(closing + 1);
  return value;
}

}  // namespace

std::span<const OptionSpec> all_options() { return kOptions; }

void set_option(Options& options, std::string_view name, std::optional<std::string_view> value) {
  const std::string flag = boost::algorithm::replace_all_copy(lower(name), "_", "-");
  const auto* spec = std::ranges::find(kOptions, flag, &OptionSpec::name);
  if (spec == kOptions.end()) throw UsageError(fmt::format("unknown option '{}'", name));
  if (!value && spec->implied.empty()) {
    throw UsageError(fmt::format("option '{}' needs a value: {}={}", name, name, spec->value_name));
  }
  try {
    spec->set(options, value.value_or(spec->implied));
  } catch (const UsageError& expected) {
    throw UsageError(
        fmt::format("option '{}' takes {}, not '{}'", name, expected.what(), value.value_or("")));
  }
}

void parse_options(Options& options, std::string_view text) {
  const std::string name_end = fmt::format("={}", kSeparators);
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(kSeparators), text.size()));
    if (text.empty()) return;
    const std::string_view name = take_until(text, name_end);
    std::optional<std::string_view> value;
    if (text.starts_with('=')) {
      text.remove_prefix(1);
      value = take_value(text, name);
    }
    set_option(options, name, value);
  }
}

std::string format_option(std::string_view name, std::string_view value) {
  const char quote = value.find('"') == std::string_view::npos ? '"' : '\'';
  if (value.find(quote) != std::string_view::npos) {
    throw UsageError(fmt::format("the value of '{}' may hold only one kind of quote", name));
  }
  return fmt::format("{}={}{}{}", name, quote, value, quote);
}

std::string expand_path(std::string_view pattern) {
  std::string path;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (rest.starts_with("%p") || rest.starts_with("%%")) {
      path += rest[1] == 'p' ? std::to_string(getpid()) : "%";
      rest.remove_prefix(2);
    } else if (rest.starts_with("%q{")) {
      rest.remove_prefix(3);
      const std::string name(take_until(rest, "}"));
      const char* value = std::getenv(name.c_str());
      if (rest.empty()) throw UsageError(fmt::format("'{}' has no closing brace", pattern));
      if (!value) throw UsageError(fmt::format("'{}' names {}, which is not set", pattern, name));
      path += value;
      rest.remove_prefix(1);
    } else {
      path += rest.front();
      rest.remove_prefix(1);
    }
  }
  std::error_code no_working_directory;
  return path.empty() ? path : std::filesystem::absolute(path, no_working_directory).string();
}

}  // namespace mapsan
