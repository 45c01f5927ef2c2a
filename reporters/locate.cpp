#include "reporters/locate.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>
#include <fstream>
#include <string>

namespace mapsan {
namespace {

bool in_system_library(const Location& location) {
  constexpr std::array<std::string_view, 9> kLibraries = {"libmapsan", "libomp",      "libgomp",
                                                          "libc.so",   "libstdc++",   "libc++",
                                                          "libffi",    "libgfortran", "ld-linux"};
  const std::string name = std::filesystem::path(location.module).filename();
  return name.empty() ||
         std::ranges::any_of(kLibraries, [&](auto prefix) { return name.starts_with(prefix); });
}

bool in_system_header(const Location& location) {
  return location.file.starts_with("/usr/include/") ||
         location.file.find("/include/c++/") != std::string::npos;
}

Location first_in_program(Symbols& symbols, const std::vector<std::uintptr_t>& calls) {
  for (const std::uintptr_t pc : calls) {
    for (const Location& candidate : symbols.locate(pc)) {
      if (!in_system_library(candidate) && !in_system_header(candidate)) return candidate;
    }
  }
  return symbols.locate(calls.front()).back();
}

std::string source_line(const std::filesystem::path& path, int number) {
  constexpr std::size_t kLongestShown = 200;
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return "";
  std::ifstream file(path);
  std::string line;
  while (number-- > 0) {
    if (!std::getline(file, line)) return "";
  }
  boost::algorithm::trim_right(line, std::locale::classic());
  return line.size() > kLongestShown ? line.substr(0, kLongestShown) + "..." : line;
}

}  // namespace

void locate(Symbols& symbols, Location& location) {
  if (location.calls.empty()) return;
  Location found = first_in_program(symbols, location.calls);
  if (location.line > 0) {
    // The line that the compiler passed is the directive's, where DWARF's may be the statement's.
    if (!location.file.empty()) found.file = location.file;
    found.line = location.line;
    found.column = location.column;
    if (!location.function.empty()) found.function = location.function;
  }
  found.source = source_line(std::filesystem::path(found.directory) / found.file, found.line);
  found.calls = std::move(location.calls);
  location = std::move(found);
}

std::vector<Location> current_stack(Symbols& symbols) {
  constexpr std::size_t kDeepest = 16;
  std::array<std::uintptr_t, 48> calls{};
  std::vector<Location> stack;
  for (const std::uintptr_t pc : std::span(calls).first(symbols.backtrace(calls))) {
    for (Location& frame : symbols.locate(pc)) {
      if (in_system_library(frame) || frame.function == "_start") continue;
      stack.push_back(std::move(frame));
      if (stack.back().function == "main" || stack.size() == kDeepest) return stack;
    }
  }
  return stack;
}

}  // namespace mapsan
