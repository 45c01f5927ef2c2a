#include "reporters/suppressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>
#include <set>

#include "options/options.h"
#include "reporters/fingerprint.h"
#include "reporters/json.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

std::string lower(std::string_view text) {
  return boost::algorithm::to_lower_copy(std::string(text), std::locale::classic());
}

std::string trimmed(std::string_view text) {
  return boost::algorithm::trim_copy(std::string(text), std::locale::classic());
}

bool splits_word(std::string_view name, std::size_t at) {
  return at > 0 && at < name.size() && in_identifier(name[at - 1]) && in_identifier(name[at]);
}

std::string_view without_comment(std::string_view line) {
  std::size_t at = line.find('#');
  while (at != kNowhere && at > 0 && line[at - 1] != ' ' && line[at - 1] != '\t')
    at = line.find('#', at + 1);
  return line.substr(0, at);
}

Suppression parse_line(std::string_view line) {
  if (line.find('\0') != kNowhere)
    throw UsageError("this is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  const std::size_t colon = line.find(':');
  if (colon == kNowhere)
    throw UsageError(fmt::format("'{}' is not of the form rule:pattern", line));
  Suppression entry{lower(trimmed(line.substr(0, colon))), trimmed(line.substr(colon + 1))};
  std::ranges::replace(entry.rule, '_', '-');
  const std::string whole = fmt::format("^{}$", entry.rule);
  if (std::ranges::none_of(all_rules(),
                           [&](const RuleDescription& rule) { return matches(whole, rule.name); }))
    throw UsageError(fmt::format("unknown rule '{}'; mapsan explain lists them", entry.rule));
  if (entry.pattern.empty()) throw UsageError("the pattern is missing; * matches everything");
  return entry;
}

// What the format gives a meaning to, or cannot hold, is left to a wildcard.
std::string as_pattern(std::string_view name) {
  std::string pattern = valid_utf8(name);
  for (const std::string_view each : {kByteOrderMark, kNoBreakSpace, kReplacementCharacter})
    boost::algorithm::replace_all(pattern, each, "*");
  std::ranges::replace_if(
      pattern, [](unsigned char each) { return each <= ' ' || each == 0x7f || each == '#'; }, '*');
  return pattern;
}

// "grid.u@solve@3fa2c1", with the function and the line of the finding's kernel, or else its own. Without the
// source, it ends after the second @.
std::string full_name(const Finding& finding) {
  const Location& place = finding.directive_or_line();
  const std::string_view function = plain_function(place.function);
  return fmt::format(
      "{}@{}@{}",
      finding.has_name() ? member_path(finding.variable)
                         : fmt::format("item{}", finding.item.number),
      function.empty()
          ? std::filesystem::path(place.line > 0 ? place.file : place.module).filename().string()
          : std::string(function),
      place.source.empty() ? "" : line_mark(place));
}

// Earlier releases wrote "self%_data%u" for "self%u" in a polymorphic variable. In C++ a member may have that name.
bool is_with_gfortrans_part(const std::string& pattern, const Finding& finding) {
  const bool is_fortran =
      finding.variable.find('%') != kNowhere ||
      lower(std::filesystem::path(finding.location.file).extension().string()).starts_with(".f");
  const std::string path = member_path(pattern);
  const std::string shorter = boost::algorithm::replace_all_copy(path + '.', "._data.", ".");
  return is_fortran && shorter != path + '.' &&
         shorter == lower(member_path(finding.variable)) + '.';
}

}  // namespace

std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file) {
  std::string clean = boost::algorithm::replace_all_copy(std::string(text), kByteOrderMark, "");
  boost::algorithm::replace_all(clean, kNoBreakSpace, " ");
  boost::algorithm::replace_all(clean, "\r\n", "\n");
  std::vector<Suppression> entries;
  text = clean;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string line = trimmed(without_comment(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (line.empty()) continue;
    try {
      Suppression& entry = entries.emplace_back(parse_line(line));
      entry.file = file;
      entry.line = number;
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}:{}: {}", file, number, error.what()));
    }
  }
  return entries;
}

bool matches(std::string_view pattern, std::string_view name) {
  const bool from_start = pattern.starts_with('^');
  if (from_start) pattern.remove_prefix(1);
  const bool to_end = pattern.ends_with('$');
  if (to_end) pattern.remove_suffix(1);
  std::size_t at = 0;
  for (bool first = true;; first = false) {
    const std::size_t star = pattern.find('*');
    const std::string_view part = pattern.substr(0, star);
    const auto fits = [&] {
      const std::size_t end = at + part.size();
      return (!first || (from_start ? at == 0 : !splits_word(name, at))) &&
             (star != kNowhere || (to_end ? end == name.size() : !splits_word(name, end)));
    };
    while ((at = name.find(part, at)) != kNowhere && !fits()) ++at;
    if (at == kNowhere || star == kNowhere) return at != kNowhere;
    at += part.size();
    pattern.remove_prefix(star + 1);
  }
}

bool suppresses(const Suppression& suppression, const Finding& finding) {
  if (!matches(fmt::format("^{}$", suppression.rule), finding.rule.text())) return false;
  std::string pattern = lower(suppression.pattern);
  // Earlier releases named the members of the standard library.
  if (const std::size_t member = pattern.find("._m_"); member != kNowhere)
    pattern.replace(member, kNowhere, "$");
  if (is_with_gfortrans_part(pattern, finding)) return true;
  if (const std::size_t last = pattern.rfind('@'); last != kNowhere) {
    const std::string name = lower(full_name(finding));
    const bool lacks_mark = name.ends_with('@') && pattern.find('@') != last;
    if (matches(lacks_mark ? pattern.substr(0, last + 1) : pattern, name)) return true;
  }
  const auto is_named = [&](std::string_view name) { return matches(pattern, lower(name)); };
  // An absolute path begins with the checkout's folders, whose names say nothing of the finding.
  const bool has_folder = pattern.find('/') != kNowhere;
  const auto is_file = [&](std::string_view path) {
    return is_named(path.starts_with('/') && !has_folder ? path.substr(path.rfind('/') + 1) : path);
  };
  const auto is_there = [&](const Location& place) {
    return is_named(plain_function(place.function)) ||
           is_named(place.function.substr(0, place.function.find('('))) ||
           (!place.file.empty() && (is_file(place.file) || is_file(place.path()))) ||
           is_file(place.module);
  };
  // The n of grid[0:n] is another variable.
  const bool has_subscripts = pattern.find_first_of("[(") != kNowhere;
  const auto is_variable = [&](std::string_view variable) {
    return is_named(root_variable(variable)) || is_named(member_path(variable)) ||
           is_named(last_identifier(variable)) ||
           is_named(has_subscripts ? variable : variable.substr(0, variable.find_first_of("[(")));
  };
  return is_variable(finding.variable) || std::ranges::any_of(finding.other_names, is_variable) ||
         is_there(finding.location) || std::ranges::any_of(finding.stack, is_there) ||
         std::ranges::any_of(finding.related, is_there, &Related::location);
}

std::string format_suppressions(const Report& report) {
  std::string text;
  std::set<std::string> written;
  for (const Finding* finding : report.findings_that_are(Standing::open)) {
    const std::string entry =
        fmt::format("{}:^{}", as_pattern(finding->rule.text()), as_pattern(full_name(*finding)));
    if (finding->severity == Severity::note || !written.insert(entry).second) continue;
    text += fmt::format("# {}: {}\n{}\n", format_location(finding->location),
                        printable(finding->message), entry);
  }
  return text;
}

}  // namespace mapsan
