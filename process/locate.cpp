#include "process/locate.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "process/directives.h"
#include "process/imports.h"
#include "process/libraries.h"
#include "process/locks.h"

namespace mapsan {
namespace {

bool in_system_library(const Location& location) {
  // Flang links its runtime into the program.
  if (location.function.starts_with("_Fortran") ||
      location.function.find("Fortran::runtime::") != std::string::npos)
    return true;
  return location.module.empty() || !is_programs_code(library_named(location.module));
}

std::vector<Location> frames_at(Symbols& symbols, std::uintptr_t pc) {
  std::vector<Location> frames = symbols.locate(pc);
  for (Location& frame : frames) {
    // Its file has another name in each run, which no baseline could match.
    if (library_named(frame.module) == Library::device_image) frame.module = "<device image>";
  }
  return frames;
}

// A library that starts no constructs, such as HDF5, only works on what the program has given it.
bool in_other_library(std::uintptr_t pc) {
  const std::optional<LoadedModule> module = module_holding(pc);
  return module && module->library() == Library::program && !module->file_name().empty() &&
         !imports_any(*module, {"__tgt_register_lib", "GOMP_target_ext", "GOMP_target_data_ext",
                                "GOMP_target_update_ext", "GOMP_target_enter_exit_data",
                                "GOACC_parallel_keyed", "GOACC_data_start", "GOACC_update",
                                "GOACC_enter_data", "GOACC_exit_data", "GOACC_enter_exit_data"});
}

// The innermost of the frames that are most surely the program's own.
Location first_in_program(Symbols& symbols, const std::vector<std::uintptr_t>& calls,
                          const IsOwnFile& is_own_file) {
  constexpr int kSurest = 4;
  Location best = frames_at(symbols, calls.front()).back();
  int best_rank = 0;
  for (const std::uintptr_t pc : calls) {
    for (Location& frame : frames_at(symbols, pc)) {
      const int rank = in_system_library(frame) || in_system_header(frame) ? 0
                       : frame.line == 0                                   ? 1
                       : in_other_library(pc)                              ? 2
                       : is_own_file && !is_own_file(frame)                ? 3
                                                                           : kSurest;
      if (rank == kSurest) return frame;
      if (rank > best_rank) std::tie(best, best_rank) = std::pair(std::move(frame), rank);
    }
  }
  return best;
}

// In Fortran a comment may follow the ampersand.
bool is_continued(const std::string& line) {
  const std::size_t ampersand = line.find('&');
  const std::size_t next = line.find_first_not_of(" \t&", ampersand);
  const bool is_commented =
      line.find("!$") < ampersand && next != std::string::npos && line[next] == '!';
  return line.ends_with('\\') || line.ends_with('&') || is_commented;
}

constexpr std::size_t kLongestShown = 200;

// As `continued_lines`, but empty if it is no directive.
std::span<const std::string> directive_lines(std::span<const std::string> all, int line) {
  const std::span<const std::string> lines = continued_lines(all, line);
  const bool is_directive =
      !lines.empty() && (mentions(lines.front(), "omp") || mentions(lines.front(), "acc"));
  return is_directive ? lines : std::span<const std::string>();
}

}  // namespace

bool in_system_header(const Location& location) {
  return location.file.starts_with("/usr/include/") ||
         location.file.find("/include/c++/") != std::string::npos;
}

// Each file is read once. Its lines then stay in place and unchanged until the process ends.
std::span<const std::string> source_lines(const Location& location) {
  const std::string path = location.path();
  const std::scoped_lock held(lock_named(LockName::symbols));
  // Never destroyed, since constructs may run during exit.
  static auto& files = *new std::map<std::string, std::vector<std::string>>;
  if (const auto known = files.find(path); known != files.end()) return known->second;
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return {};
  std::ifstream file(path);
  if (!file) return {};
  std::vector<std::string>& lines = files[path];
  for (std::string line; std::getline(file, line);)
    lines.push_back(boost::algorithm::trim_right_copy(line, std::locale::classic()));
  return lines;
}

std::span<const std::string> continued_lines(std::span<const std::string> lines, int line) {
  std::size_t first = static_cast<std::size_t>(std::max(line, 1)) - 1;
  if (first >= lines.size()) return {};
  while (first > 0 && is_continued(lines[first - 1])) --first;
  std::size_t last = first;
  while (last + 1 < lines.size() && is_continued(lines[last])) ++last;
  return lines.subspan(first, last - first + 1);
}

void add_source(Location& location) {
  const std::span<const std::string> lines = source_lines(location);
  if (location.line < 1 || std::cmp_greater(location.line, lines.size())) return;
  location.source = lines[static_cast<std::size_t>(location.line) - 1];
  if (location.source.size() > kLongestShown) location.source.erase(kLongestShown).append("...");
}

void locate(Symbols& symbols, Location& location, const IsOwnFile& is_own_file) {
  if (location.calls.empty()) return;
  Location found =
      first_in_program(symbols, location.calls, location.line > 0 ? nullptr : is_own_file);
  if (location.line > 0 && (!location.file.empty() || !found.file.empty())) {
    // The line that the compiler passed is the directive's, where DWARF's may be the statement's.
    if (!location.file.empty()) found.file = location.file;
    found.line = location.line;
    found.column = location.column;
    if (!location.function.empty()) found.function = location.function;
  }
  add_source(found);
  found.calls = std::move(location.calls);
  location = std::move(found);
}

void mark_item(Location& location, std::string_view variable) {
  if (variable.empty() || location.source.empty()) return;
  const std::span<const std::string> all = source_lines(location);
  const std::span<const std::string> lines = directive_lines(all, location.line);
  const std::string path = member_path(variable);
  ClauseReader reader;
  std::size_t items = 0;
  for (const std::string& line : lines) {
    const std::vector<ClauseReader::Item> of_line = reader.read(line);
    items += of_line.size();
    const auto item = std::ranges::find_if(of_line, [&](const ClauseReader::Item& each) {
      return boost::algorithm::iequals(member_path(each.text), path, std::locale::classic());
    });
    if (item == of_line.end() || location.mark) continue;
    const auto begin = static_cast<std::size_t>(item->text.data() - line.data());
    const std::size_t size = item->text.size();
    // A long line is shown from shortly before the item on.
    const std::size_t cut =
        begin + size > kLongestShown ? begin - std::min(begin, kLongestShown / 4) : 0;
    location.mark = {static_cast<int>(&line - all.data()) + 1, line.substr(cut, kLongestShown),
                     begin - cut, size};
  }
  if (items < 2 && lines.size() < 2) location.mark.reset();
}

std::string directive_at(Symbols& symbols, const Site& site) {
  Location location = symbols.locate(site.pc).front();
  if (site.line > 0) location.line = site.line;
  std::string text;
  for (const std::string& line : directive_lines(source_lines(location), location.line))
    text += line + ' ';
  const bool is_its_own =
      is_openacc(&site) ? mentions(text, "acc") : mentions(text, "omp") && mentions(text, "target");
  return is_its_own ? text : "";
}

std::string statement_at(const Location& location) {
  std::string text;
  for (const std::string& line : location.line > 0
                                     ? continued_lines(source_lines(location), location.line)
                                     : std::span<const std::string>())
    text += (text.empty() ? "" : " ") + line;
  return text;
}

bool has_concurrent_loop(Symbols& symbols, const Site& site) {
  return std::ranges::any_of(source_lines(symbols.locate(site.pc).front()),
                             [](std::string_view line) {
                               const std::string_view code = line.substr(0, line.find('!'));
                               return mentions(code, "do") && mentions(code, "concurrent");
                             });
}

std::vector<Location> stack_of(Symbols& symbols, std::vector<std::uintptr_t> calls) {
  constexpr std::size_t kDeepest = 32;
  if (calls.empty()) {
    calls.resize(2 * kDeepest);
    calls.resize(symbols.backtrace(calls));
  }
  std::vector<Location> stack;
  for (const std::uintptr_t pc : calls) {
    for (Location& frame : frames_at(symbols, pc)) {
      if (in_system_library(frame) || frame.function == "_start") continue;
      stack.push_back(std::move(frame));
      if (stack.back().function == "main" || stack.size() == kDeepest) return stack;
    }
  }
  return stack;
}

}  // namespace mapsan
