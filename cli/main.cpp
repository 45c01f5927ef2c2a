#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "cli/explain.h"
#include "cli/flags.h"
#include "cli/help.h"
#include "cli/launch.h"
#include "cli/merge.h"
#include "options/options.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

// Where the flags end. Left to the parser, a later "--" or "-h" of the program's would be taken too.
std::size_t count_flags(std::span<const std::string> arguments) {
  std::size_t count = 0;
  while (count < arguments.size() && arguments[count].starts_with('-') &&
         arguments[count] != "--") {
    const bool takes_next = std::ranges::any_of(all_options(), [&](const OptionSpec& spec) {
      return spec.implied.empty() && arguments[count] == fmt::format("--{}", spec.name);
    });
    count += takes_next ? 2 : 1;
  }
  return std::min(count, arguments.size());
}

// The files of `mapsan report` may come before its flags.
std::vector<std::string> flags_first(std::vector<std::string> rest) {
  std::vector<std::string> flags;
  std::vector<std::string> files{"--"};
  auto next = rest.begin();
  while (next != rest.end() && *next != "--") {
    const auto count = static_cast<std::ptrdiff_t>(count_flags({next, rest.end()}));
    (count == 0 ? files : flags)
        .insert((count == 0 ? files : flags).end(), next,
                next + std::max<std::ptrdiff_t>(count, 1));
    next += std::max<std::ptrdiff_t>(count, 1);
  }
  if (next != rest.end()) files.insert(files.end(), next + 1, rest.end());
  flags.insert(flags.end(), files.begin(), files.end());
  return flags;
}

int run(std::vector<std::string> arguments) {
  if (!arguments.empty() && arguments.front() == "explain") {
    if (arguments.size() > 2) throw UsageError("explain takes one rule");
    std::cout << explain(arguments.size() == 2 ? arguments[1] : "");
    return 0;
  }
  if (!arguments.empty() && arguments.front() == "flags") {
    std::cout << flags_for(std::span(arguments).subspan(1)) << '\n';
    return 0;
  }

  Launch launch;
  if (const char* inherited = std::getenv(kOptionsVariable)) launch.inherited = inherited;
  const bool merges = !arguments.empty() && arguments.front() == "report";
  if (merges) arguments = flags_first({arguments.begin() + 1, arguments.end()});
  CLI::App parser;
  parser.allow_extras();
  parser.set_version_flag("--version", "mapsan " MAPSAN_VERSION);
  for (const OptionSpec& spec : all_options()) {
    const std::string flag = fmt::format("--{}", spec.name);
    CLI::Option* option = spec.implied.empty()
                              ? parser.add_option(flag)
                              : parser.add_flag(fmt::format("{}{{{}}}", flag, spec.implied));
    option->take_all();
  }
  const auto flags_end = arguments.begin() + static_cast<std::ptrdiff_t>(count_flags(arguments));
  for (const std::string& flag : std::span(arguments.begin(), flags_end)) {
    // The parser would take the next flag for the missing value.
    if (flag.ends_with('=') && flag.starts_with("--") && flag.find('=') == flag.size() - 1) {
      throw UsageError(fmt::format("option '{}' needs a value", flag));
    }
  }
  try {
    parser.parse(std::vector(std::make_reverse_iterator(flags_end), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    std::cout << help();
    return 0;
  } catch (const CLI::CallForVersion& version) {
    std::cout << version.what() << '\n';
    return 0;
  }
  if (parser.remaining_size() > 0) {
    throw UsageError(
        fmt::format("unknown option '{}'; see mapsan --help", parser.remaining().front()));
  }
  // In the order of the command line, since later flags override the parts of --strict.
  std::map<const CLI::Option*, std::size_t> taken;
  for (const CLI::Option* option : parser.parse_order()) {
    launch.options +=
        ' ' + format_option(option->get_lnames().front(), option->results().at(taken[option]++));
  }
  launch.command.assign(flags_end, arguments.end());
  if (!launch.command.empty() && launch.command.front() == "--") {
    launch.command.erase(launch.command.begin());
  }
  if (launch.command.empty())
    throw UsageError(merges ? "no reports to merge; see mapsan --help"
                            : "no program to check; see mapsan --help");
  return merges ? merge_reports(launch.parsed(), launch.command) : run_checked(launch);
}

}  // namespace
}  // namespace mapsan

int main(int argc, char** argv) {
  // A closed standard stream's number must not go to the channel. The program gets it closed.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
  try {
    return mapsan::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mapsan: %s\n", mapsan::printable(error.what()).c_str());
    return mapsan::kUsageExitCode;
  }
}
