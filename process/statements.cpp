#include "process/statements.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>

#include "process/locate.h"

namespace mapsan {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kOpening = "([{<";
constexpr std::string_view kClosing = ")]}>";

std::string_view code_of(std::string_view line) {
  const std::size_t first = std::min(line.find_first_not_of(" \t"), line.size());
  return line.substr(first).starts_with('#') ? "" : line.substr(0, line.find("//"));
}

// Only a space between two words stays.
void append(std::string& text, std::string_view code) {
  for (const char each : code) {
    const bool is_space = each == ' ' || each == '\t';
    if (!in_identifier(each) && text.ends_with(' ')) text.pop_back();
    if (!is_space || (!text.empty() && in_identifier(text.back()))) text += is_space ? ' ' : each;
  }
}

// `text` ends in a closing bracket. Returns what comes before the opening one.
std::string_view before_brackets(std::string_view text) {
  const char close = text.back();
  const char open = kOpening[kClosing.find(close)];
  int depth = 0;
  do {
    depth += static_cast<int>(text.back() == close) - static_cast<int>(text.back() == open);
    text.remove_suffix(1);
  } while (depth > 0 && !text.empty());
  return text;
}

std::string_view before_word(std::string_view text) {
  while (!text.empty() && in_identifier(text.back())) text.remove_suffix(1);
  return text;
}

// What comes before a name at the end of the text, such as "std::vector<int>".
std::string_view before_name(std::string_view text) {
  while (true) {
    if (text.ends_with('>') && !text.ends_with("->")) text = before_brackets(text);
    text = before_word(text);
    if (!text.ends_with("::")) return text;
    text.remove_suffix(2);
  }
}

std::size_t length_of_selector(std::string_view text) {
  return text.ends_with("->") ? 2 : static_cast<std::size_t>(text.ends_with('.'));
}

// The variable at the end of the text, with its members, subscripts and calls.
std::string last_variable(std::string_view text) {
  std::string_view rest = text;
  while (true) {
    while (rest.ends_with(']') || (rest.ends_with(')') && rest != text))
      rest = before_brackets(rest);
    if (rest.ends_with("()")) rest.remove_suffix(2);
    if (before_word(rest) == rest) return "";
    rest = before_word(rest);
    if (length_of_selector(rest) == 0) break;
    rest.remove_suffix(length_of_selector(rest));
  }
  text.remove_prefix(rest.size());
  if (text.starts_with("this->")) text.remove_prefix(text.find('>') + 1);
  return text == "this" ? "" : std::string(text);
}

}  // namespace

CallText::CallText(const Location& place) {
  constexpr std::size_t kLinesAround = 4;
  const std::span<const std::string> lines = source_lines(place);
  const auto own = static_cast<std::size_t>(place.line - 1);
  const auto column = static_cast<std::size_t>(place.column - 1);
  if (own >= lines.size() || column >= code_of(lines[own]).size()) return;
  for (std::size_t index = own - std::min(own, kLinesAround); index < own; ++index)
    append(text_, std::string(code_of(lines[index])) + ' ');
  append(text_, lines[own].substr(0, column + 1));
  // clang gives the column of the name, and GCC that of either bracket.
  std::string_view head = text_;
  if (head.ends_with(')') || head.ends_with('}')) {
    head = before_brackets(head);
  } else if (!head.empty()) {
    head.remove_suffix(1);
  }
  const std::size_t at = head.size();
  const bool is_at_bracket = at < text_.size() && (text_[at] == '(' || text_[at] == '{');
  begin_ = (is_at_bracket || head.ends_with("::") ? before_name(head) : head).size();
  append(text_, code_of(lines[own]).substr(column + 1));
  for (std::size_t index = own + 1; index < std::min(lines.size(), own + kLinesAround); ++index)
    append(text_, ' ' + std::string(code_of(lines[index])));
  end_ = is_at_bracket ? at : std::min(text_.find_first_of("({=;,", begin_), text_.size());
}

std::string CallText::object() const {
  std::string_view head = std::string_view(text_).substr(0, begin_);
  // An assignment is a call of its left side's operator.
  const bool assigns = begin_ < text_.size() && text_[begin_] == '=';
  if (length_of_selector(head) == 0 && !assigns) return "";
  return last_variable(head.substr(0, head.size() - length_of_selector(head)));
}

std::string CallText::target(std::string_view callee) const {
  const std::string_view text = text_;
  std::string_view head = text.substr(0, begin_);
  const std::string_view name = text.substr(begin_, end_ - begin_);
  const bool is_method = length_of_selector(head) > 0;
  if (is_method) head.remove_suffix(length_of_selector(head) + object().size());
  const bool is_called = is_method || mentions(name, callee) || !before_word(name).empty();
  const std::string_view start = head;
  // Casts and `new` may stand between the call and the equals sign.
  for (std::string_view before; head != before;) {
    before = head;
    if (head.ends_with("*)")) head = before_brackets(head);
    if (head.ends_with("new ")) head = before_word(head.substr(0, head.size() - 1));
    if (head.ends_with(">(") && before_brackets(head.substr(0, head.size() - 1)).ends_with("_cast"))
      head = before_name(head.substr(0, head.size() - 1));
  }
  if (head.ends_with('=')) return last_variable(head.substr(0, head.size() - 1));
  const auto declared = [](std::string_view before, std::string_view variable) {
    const std::string_view statement = before.substr(before.find_last_of(";{}") + 1);
    const bool is_inside =
        std::ranges::count(statement, '(') > std::ranges::count(statement, ')') ||
        before.substr(0, before.size() - statement.size()).ends_with("={");
    return !is_inside && !before.ends_with("return ") && !before.ends_with("struct ") &&
                   !before.ends_with("class ") && !statement.empty() &&
                   std::string_view(" >,:*").find(statement.back()) != kNowhere
               ? std::string(variable)
               : "";
  };
  if (!is_called && head == start) return declared(head, name);
  if (!head.ends_with('(') && !head.ends_with('{')) return "";
  head.remove_suffix(1);
  return declared(before_word(head), head.substr(before_word(head).size()));
}

std::string CallText::argument(std::size_t index) const {
  std::string found;
  int depth = 0;
  for (const char each : std::string_view(text_).substr(end_)) {
    depth -= each == ')' || each == ']' || each == '}' ? 1 : 0;
    if (depth == 1 && each == ',') {
      --index;
    } else if (depth > 0 && index == 0) {
      found += each;
    }
    depth += each == '(' || each == '[' || each == '{' ? 1 : 0;
    if (depth <= 0) break;
  }
  const std::string variable = last_variable(found);
  const std::string_view before = std::string_view(found).substr(0, found.size() - variable.size());
  return before.empty() || before == "this->" || before.ends_with("*)") ? variable : "";
}

bool CallText::is_declared(std::string_view variable) const {
  return std::string_view(text_).substr(begin_, end_ - begin_) == variable;
}

bool CallText::is_returned() const {
  const std::string_view head = std::string_view(text_).substr(0, begin_);
  return mentions(head.substr(head.find_last_of(";{}") + 1), "return");
}

bool is_returned_later(const Location& place, std::string_view variable, bool returns_pointer) {
  const std::span<const std::string> lines = source_lines(place);
  int depth = 0;
  for (auto index = static_cast<std::size_t>(place.line - 1); index < lines.size(); ++index) {
    std::string code;
    append(code, code_of(lines[index]));
    if (const std::size_t word = code.find("return"); word != kNowhere) {
      std::string_view value = std::string_view(code).substr(0, code.find(';', word));
      if (value.ends_with(')') && value.find("_cast<", word) != kNowhere) value.remove_suffix(1);
      if (value.substr(before_word(value).size()) == variable &&
          length_of_selector(before_word(value)) == 0 &&
          (returns_pointer || !before_word(value).ends_with('*')))
        return true;
      // It may be a header, behind which the storage lies.
      if (const std::string_view start = std::string_view(code).substr(word);
          returns_pointer && (start.starts_with(fmt::format("return {}->", variable)) ||
                              start.starts_with(fmt::format("return {}+", variable))))
        return true;
      if (depth <= 0 && word == 0) return false;
    }
    depth += static_cast<int>(std::ranges::count(code, '{') - std::ranges::count(code, '}'));
    if (lines[index].starts_with('}')) return false;
  }
  return false;
}

}  // namespace mapsan
