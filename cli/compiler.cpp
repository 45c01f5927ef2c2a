#include "cli/compiler.h"

#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "cli/folders.h"
#include "cli/launch.h"

namespace mapsan {

std::string own_file(std::string_view name) {
  return with_plain_path(library_path().parent_path() / "mapsan") / name;
}

std::optional<std::string> Compiler::output_of(const std::string& shell_command) const {
  setenv("MAPSAN_COMPILER", command.c_str(), 1);
  // NOLINTNEXTLINE(bugprone-command-processor): all names reach the shell as variables.
  std::FILE* answer = popen(shell_command.c_str(), "r");
  if (!answer) return {};
  std::array<char, 4096> text{};
  const std::size_t length = std::fread(text.data(), 1, text.size(), answer);
  return pclose(answer) == 0 ? std::optional(std::string(text.data(), length)) : std::nullopt;
}

// A wrapper's name says nothing, so the name counts only for a compiler that is not installed here.
std::optional<Compiler> Compiler::identify(const std::string& command) {
  using enum Family;
  Compiler compiler{command};
  const std::string text = compiler.output_of("LC_ALL=C \"$MAPSAN_COMPILER\" --version 2>/dev/null")
                               .value_or(std::filesystem::path(command).filename());
  const std::string_view first_line = std::string_view(text).substr(0, text.find('\n'));
  const auto has = [&](std::string_view part) {
    return boost::icontains(first_line, part, std::locale::classic());
  };
  compiler.is_fortran = has("fortran") || has("flang");
  if (has("flang") || has("clang")) {
    compiler.family = has("flang") ? flang : clang;
  } else if (!has("gcc") && !has("g++") && !has("gfortran") &&
             text.find("Free Software Foundation") == std::string::npos) {
    return {};
  }
  const std::string version =
      compiler.output_of("\"$MAPSAN_COMPILER\" -dumpversion 2>/dev/null").value_or("");
  std::from_chars(version.data(), version.data() + version.size(), compiler.version);
  return compiler;
}

}  // namespace mapsan
