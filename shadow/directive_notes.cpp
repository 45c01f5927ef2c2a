#include "shadow/directive_notes.h"

#include <algorithm>
#include <charconv>

namespace mapsan {
namespace {

// Removes the text up to the separator, and returns it.
std::string_view take(std::string_view& rest, char separator) {
  const std::string_view first = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  return first;
}

}  // namespace

std::vector<std::string_view> DirectiveNotes::all(Kind kind) const {
  std::vector<std::string_view> found;
  for (std::string_view rest = text_ ? text_ : ""; !rest.empty();) {
    if (const std::string_view line = take(rest, '\n'); line.starts_with(kind))
      found.push_back(line.substr(1));
  }
  return found;
}

bool DirectiveNotes::has(Kind kind, std::string_view text) const {
  return std::ranges::count(all(kind), text) > 0;
}

std::vector<HostRange> DirectiveNotes::variables(Kind kind) const {
  std::vector<HostRange> found;
  const void* const* next = addresses_;
  for (std::string_view rest = addresses_ ? text_ : ""; !rest.empty();) {
    const std::string_view line = take(rest, '\n');
    if (line[0] != kUpdatesDevice && line[0] != kUpdatesHost && line[0] != kAssumedShape) continue;
    HostRange variable{HostAddress(*next++), 0};
    std::from_chars(line.begin() + 1, line.end(), variable.size);
    if (line[0] == kind) found.push_back(variable);
  }
  return found;
}

std::vector<LostScalar> DirectiveNotes::lost_scalars() const {
  std::vector<LostScalar> found;
  for (std::string_view rest : all(kLostScalar)) {
    LostScalar& each = found.emplace_back(LostScalar{take(rest, ' ')});
    each.how = static_cast<LostScalar::How>(take(rest, ' ').front());
    for (int* line : {&each.written_line, &each.read_line}) {
      const std::string_view digits = take(rest, ' ');
      std::from_chars(digits.begin(), digits.end(), *line);
    }
    each.update = rest;
  }
  return found;
}

}  // namespace mapsan
