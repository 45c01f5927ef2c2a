#include "shadow/source.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

namespace mapsan {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view trailing_identifier(std::string_view text) {
  const auto* first = std::ranges::find_if_not(std::views::reverse(text), in_identifier).base();
  return {first, text.end()};
}

// In C an expression may end in a parenthesis too, but then it does not begin with a name.
std::pair<char, char> brackets_of(std::string_view expression) {
  const bool fortran =
      !expression.empty() && in_identifier(expression.front()) &&
      expression.find('[') == std::string_view::npos &&
      (expression.ends_with(')') || expression.find('%') != std::string_view::npos);
  return fortran ? std::pair('(', ')') : std::pair('[', ']');
}

}  // namespace

std::string_view fortran_name(std::string_view symbol) {
  constexpr std::string_view kModule = "_MOD_";
  if (symbol.starts_with("_QM") || symbol.starts_with("_QF") || symbol.starts_with("_QP")) {
    // Only the tags are capitals.
    const std::size_t tag = symbol.find_last_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return symbol[tag] == 'E' || symbol[tag] == 'P' ? symbol.substr(tag + 1) : symbol;
  }
  const std::size_t tag = symbol.starts_with("__") ? symbol.find(kModule) : std::string_view::npos;
  return tag == std::string_view::npos ? symbol : symbol.substr(tag + kModule.size());
}

std::string_view plain_function(std::string_view function) {
  // __omp_offloading_<device>_<file>_<function>_l<line>, where the first two are the file system's.
  constexpr std::string_view kKernel = "__omp_offloading_";
  if (function.starts_with(kKernel)) {
    function.remove_prefix(kKernel.size());
    for (int field = 0; field < 2; ++field) function.remove_prefix(function.find('_') + 1);
    std::size_t line = function.size();
    do {
      line = line == 0 ? std::string_view::npos : function.rfind("_l", line - 1);
    } while (line != std::string_view::npos &&
             function.find_first_of("0123456789", line) != line + 2);
    return function.substr(0, line);
  }
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  if (const std::size_t at = function.find(kAnonymous); at != std::string_view::npos)
    function.remove_prefix(at + kAnonymous.size());
  function = function.substr(0, function.find_first_of(".(<["));
  return function.substr(function.find_last_of(" :") + 1);
}

std::string_view without_trailing_subscripts(std::string_view expression) {
  const auto [open, close] = brackets_of(expression);
  int depth = 0;
  while (!expression.empty() && (depth > 0 || expression.back() == close)) {
    depth +=
        static_cast<int>(expression.back() == close) - static_cast<int>(expression.back() == open);
    expression.remove_suffix(1);
  }
  return expression;
}

std::string_view ItemNames::of_item(std::size_t number) const {
  std::string_view rest = lines;
  for (; number > 0 && !rest.empty(); --number) rest.remove_prefix(rest.find('\n') + 1);
  return rest.substr(0, rest.find('\n'));
}

bool in_identifier(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return is_digit(c) || c == '_' || byte >= 0x80 ||
         ((byte | 0x20U) >= 'a' && (byte | 0x20U) <= 'z');
}

std::string_view root_variable(std::string_view expression) {
  constexpr std::string_view kThis = "this->";
  if (expression.starts_with('<')) return expression;
  if (expression.starts_with(kThis)) expression.remove_prefix(kThis.size());
  const auto* first = std::ranges::find_if(expression, in_identifier);
  return {first, std::find_if_not(first, expression.end(), in_identifier)};
}

std::string member_path(std::string_view expression) {
  const std::string_view root = root_variable(expression);
  std::string path(root);
  if (root.empty()) return path;
  int depth = 0;
  for (std::string_view rest(root.end(), expression.end()); !rest.empty();) {
    const std::size_t selector = rest.starts_with("->") ? 2 : rest[0] == '.' || rest[0] == '%';
    if (rest[0] == '[' || rest[0] == '(') ++depth;
    if (rest[0] == ']' || rest[0] == ')') depth = std::max(depth - 1, 0);
    rest.remove_prefix(std::max<std::size_t>(selector, 1));
    if (depth == 0 && selector > 0)
      path.append(".").append(rest.begin(), std::ranges::find_if_not(rest, in_identifier));
  }
  return path;
}

std::string_view last_identifier(std::string_view expression) {
  return trailing_identifier(without_trailing_subscripts(expression));
}

bool mentions(std::string_view text, std::string_view identifier, char next) {
  // Each variable in scope is looked for in each directive, which a locale would make slow.
  const auto folded = [](char each) {
    return each >= 'A' && each <= 'Z' ? each - 'A' + 'a' : each;
  };
  if (identifier.empty() || !std::ranges::all_of(identifier, in_identifier)) return false;
  for (std::string_view rest = text;; rest.remove_prefix(1)) {
    const auto found = std::ranges::search(rest, identifier, {}, folded, folded);
    if (found.empty()) return false;
    rest = {found.begin(), text.end()};
    const std::string_view after(found.end(), text.end());
    if ((found.begin() != text.begin() && in_identifier(found.begin()[-1])) ||
        (!after.empty() && in_identifier(after.front())))
      continue;
    const std::size_t following = after.find_first_not_of(" \t");
    if (next == '\0' || (following != std::string_view::npos && after[following] == next))
      return true;
  }
}

std::string_view assigned_array(std::string_view statement) {
  const std::string_view target = statement.substr(0, statement.find('='));
  const std::size_t begin = target.find_first_not_of(" \t0123456789");
  const std::size_t open = target.find('(');
  if (target == statement || open == std::string_view::npos || begin >= open ||
      target.find_first_not_of(" \t", target.find(')') + 1) != std::string_view::npos)
    return {};
  const std::string_view name = target.substr(begin, open - begin);
  return std::ranges::all_of(name, in_identifier) ? name : std::string_view();
}

std::string with_its_section(std::string_view directive, std::string_view name) {
  std::string text(directive);
  std::erase_if(text, [](char each) { return each == ' ' || each == '\t' || each == '\\'; });
  std::set<std::string> sections;
  for (const char before : {'(', ',', ':'}) {
    const std::string start = before + std::string(name) + '[';
    for (std::size_t at = text.find(start); at != std::string::npos;
         at = text.find(start, at + 1)) {
      std::size_t end = at + start.size();
      for (int depth = 1; end < text.size() && (depth > 0 || text[end] == '['); ++end)
        depth += static_cast<int>(text[end] == '[') - static_cast<int>(text[end] == ']');
      std::string section = text.substr(at + 1, end - at - 1);
      if ((text[end] == ',' || text[end] == ')') && section.find(':') != std::string::npos)
        sections.insert(std::move(section));
    }
  }
  return sections.size() == 1 ? *sections.begin() : std::string(name);
}

std::string with_colon(const Name* name) {
  if (!name || name->fortran || name->is_owner) return "";
  std::string item = name->recovered ? name->as_written : name->expression;
  const std::size_t open = without_trailing_subscripts(item).size();
  if (!item.ends_with(']') || item.find_first_of(":-", open) != std::string::npos ||
      item.find("][", open) != std::string::npos || item.ends_with("[0]"))
    return "";
  return item.insert(open + 1, ":");
}

bool names_member(std::string_view expression) {
  const std::size_t length = trailing_identifier(expression).size();
  expression.remove_suffix(length);
  return length > 0 && (expression.ends_with('.') || expression.ends_with("->"));
}

std::optional<std::string> element_path(std::string_view expression) {
  const auto [open, close] = brackets_of(expression);
  expression = without_trailing_subscripts(expression);
  if (expression.starts_with('*') || expression.find('+') != std::string_view::npos) return {};
  const std::size_t last_arrow = expression.rfind("->");
  if (last_arrow != std::string_view::npos) expression.remove_prefix(last_arrow);
  std::string path;
  bool inside = false;
  for (const char c : expression) {
    if (inside && c != close && c != ',' && !is_digit(c)) return {};
    if (inside || c == open) path += c;
    inside = c == open || (inside && c != close);
  }
  return path;
}

}  // namespace mapsan
