#include "reporters/source_notes.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "process/locate.h"
#include "reporters/fingerprint.h"

namespace mapsan {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// Where the line's comment begins, or its length if it has none.
std::size_t comment_in(std::string_view line, bool is_fortran) {
  const std::size_t first = std::min(line.find_first_not_of(" \t"), line.size());
  // It may be the last line of a longer comment.
  if (!is_fortran && line.find("*/") < std::min(line.find("/*"), line.find("//"))) return 0;
  const bool in_fixed_form = line.starts_with("* ") || boost::algorithm::istarts_with(line, "c ");
  if (is_fortran && in_fixed_form && line.find('=') == kNowhere) return 0;
  char quote = '\0';
  for (std::size_t at = first; at < line.size(); ++at) {
    const std::string_view rest = line.substr(at);
    if (quote != '\0') {
      if (rest[0] == quote) quote = '\0';
      if (rest[0] == '\\' && !is_fortran) ++at;
    } else if (rest[0] == '"' ||
               (rest[0] == '\'' && (is_fortran || at == 0 || !in_identifier(line[at - 1])))) {
      quote = rest[0];
    } else if (is_fortran ? rest[0] == '!' && (at != first || !rest.starts_with("!$"))
                          : rest.starts_with("//") || rest.starts_with("/*")) {
      return at;
    }
  }
  return line.size();
}

bool has_only_comment(std::string_view line, bool is_fortran) {
  const std::size_t end = is_fortran ? kNowhere : line.find("*/");
  return line.find_first_not_of(" \t") >= comment_in(line, is_fortran) &&
         (end == kNowhere || line.find_first_not_of(" \t", end + 2) == kNowhere);
}

std::string likeness_of(std::string_view line) {
  const std::optional<std::string> directive = directive_name(line);
  return directive && !directive->empty() ? '#' + *directive : line_text(line);
}

}  // namespace

std::vector<std::string> ignored_rules(std::string_view line, bool is_fortran) {
  constexpr std::string_view kTag = "mapsan-ignore";
  std::string comment = boost::algorithm::to_lower_copy(
      std::string(line.substr(comment_in(line, is_fortran))), std::locale::classic());
  std::ranges::replace(comment, '_', '-');
  boost::algorithm::replace_all(comment, "\xc2\xa0", " ");
  std::vector<std::string> rules;
  for (std::size_t at = comment.find(kTag); at != kNowhere; at = comment.find(kTag, at)) {
    at += kTag.size();
    // Without the colon, it is a sentence about such comments.
    if (comment.find(':', at) != comment.find_first_not_of(" \t", at)) continue;
    for (bool must_be_rule = true;;) {
      const std::size_t begin = std::min(comment.find_first_not_of(" \t:,", at), comment.size());
      must_be_rule |= comment.find(',', at) < begin;
      for (at = begin; at < comment.size() && (in_identifier(comment[at]) || comment[at] == '-');)
        ++at;
      const std::string word = comment.substr(begin, at - begin);
      const bool is_rule = find_rule(word) != nullptr;
      // After a comma, only a word with a hyphen is taken for a rule that is misspelt.
      if (is_rule || (must_be_rule && (rules.empty() || word.find('-') != kNowhere)))
        rules.push_back(word);
      if (word.empty() || (!is_rule && !must_be_rule)) break;
      must_be_rule = false;
    }
  }
  return rules;
}

void SourceNotes::add_to(Location& location) {
  const std::span<const std::string> lines = source_lines(location);
  const std::span<const std::string> statement = continued_lines(lines, location.line);
  if (location.line < 1 || statement.empty()) return;
  const bool is_fortran = boost::algorithm::istarts_with(
      std::filesystem::path(location.file).extension().string(), ".f", std::locale::classic());
  const std::string* first = statement.data();
  if (first != lines.data() && has_only_comment(*std::prev(first), is_fortran)) --first;
  for (const std::string& line : std::span(first, std::to_address(statement.end())))
    std::ranges::move(ignored_rules(line, is_fortran), std::back_inserter(location.ignores));

  const auto [file, is_new] = alike_.try_emplace(location.path());
  for (std::size_t index = 0; is_new && index < lines.size(); ++index)
    file->second[likeness_of(lines[index])].push_back(static_cast<int>(index) + 1);
  const auto line_at = [&](int number) -> const std::string& { return lines[number - 1]; };
  const std::vector<int>& alike = file->second[likeness_of(line_at(location.line))];
  const std::span earlier(
      std::ranges::lower_bound(alike, std::min(location.function_line, location.line)),
      std::ranges::lower_bound(alike, location.line));
  const std::string text = line_text(line_at(location.line));
  location.rank = {static_cast<int>(alike.size()), static_cast<int>(earlier.size()),
                   static_cast<int>(std::ranges::count_if(
                       earlier, [&](int each) { return line_text(line_at(each)) == text; }))};
}

}  // namespace mapsan
