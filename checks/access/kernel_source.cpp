#include "checks/access/kernel_source.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cctype>
#include <initializer_list>
#include <optional>
#include <set>

#include "shadow/caps.h"
#include "shadow/source.h"

namespace mapsan {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view text, Words words) {
  return std::ranges::find(words, text) != words.end();
}

bool is_name(std::string_view text) {
  return !text.empty() && in_identifier(text[0]) &&
         std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         !is_among(text,
                   {"return", "co_return", "else", "do", "case", "throw", "not", "and", "or"});
}

bool is_number_type(std::string_view text) {
  return is_among(text, {"bool", "char", "short", "int", "long", "unsigned", "float", "double",
                         "size_t", "int32_t", "int64_t", "uint32_t", "uint64_t"});
}

bool is_assignment(std::string_view text) {
  return is_among(text, {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="});
}

bool is_increment(std::string_view text) { return text == "++" || text == "--"; }

// A preprocessor line begins with the token "#" and ends with the token "\n".
struct Token {
  std::string_view text;
  int line = 0;
  // The position of the "#", for the tokens of a preprocessor line.
  std::optional<std::size_t> directive;
};

// Of the token, comment or character that `rest` begins with.
std::size_t length_of_next(std::string_view rest) {
  const auto through = [&](std::string_view end, std::size_t from) {
    const std::size_t found = rest.find(end, from);
    return found == std::string_view::npos ? rest.size() : found + end.size();
  };
  if (rest.starts_with("//")) return std::min(rest.find('\n'), rest.size());
  if (rest.starts_with("/*")) return through("*/", 2);
  if (rest.starts_with("\\\n") || rest.starts_with("\\\r\n")) return through("\n", 1);
  if (rest.starts_with("R\"(")) return through(")\"", 3);
  std::size_t length = 1;
  if (rest[0] == '"' || rest[0] == '\'') {
    while (length < rest.size() && rest[length] != rest[0] && rest[length] != '\n')
      length += rest[length] == '\\' ? 2 : 1;
    return length < rest.size() && rest[length] == rest[0] ? length + 1 : 1;
  }
  if (in_identifier(rest[0])) {
    while (length < rest.size() && in_identifier(rest[length])) ++length;
    return length;
  }
  if (std::string_view("+-*/%&|^<>=!:").find(rest[0]) == std::string_view::npos) return 1;
  for (length = 3; length > 1; --length) {
    const std::string_view text = rest.substr(0, length);
    if (is_assignment(text) || is_increment(text) ||
        is_among(text, {"==", "!=", "<=", ">=", "&&", "||", "->", "::", "<<", ">>"}))
      return text.size();
  }
  return 1;
}

std::vector<Token> split(std::string_view rest) {
  std::vector<Token> tokens;
  std::optional<std::size_t> directive;
  for (int line = 1; !rest.empty();) {
    const std::string_view text = rest.substr(0, length_of_next(rest));
    rest.remove_prefix(text.size());
    if (text == "#" && !directive) directive = tokens.size();
    const bool is_blank = std::isspace(static_cast<unsigned char>(text[0])) != 0 ||
                          text[0] == '\\' || text.starts_with("//") || text.starts_with("/*");
    if (!is_blank || (text == "\n" && directive)) tokens.push_back({text, line, directive});
    if (text == "\n") directive.reset();
    line += static_cast<int>(std::ranges::count(text, '\n'));
  }
  return tokens;
}

}  // namespace

// Positions are indexes of tokens. Those out of range have an empty text.
class KernelSource::Tokens {
 public:
  explicit Tokens(std::string_view text) : tokens_(split(text)) {}

  [[nodiscard]] std::vector<KernelResult> results(int line) const {
    const auto on_line = std::ranges::lower_bound(tokens_, line, {}, &Token::line);
    const std::optional<std::size_t> found =
        on_line == tokens_.end() || on_line->line != line ? std::nullopt : on_line->directive;
    if (!found || at(*found + 1) != "pragma" || at(*found + 3) != "target") return {};
    const Span directive{*found, after_directive(*found)};
    const Span region{directive.end, after_statement(directive.end)};
    if (has(directive, "defaultmap") || has(directive, "default")) return {};
    std::set<std::string_view> names;
    for (std::size_t index = region.begin; index < region.end; ++index) {
      if (is_preprocessed(index)) return {};
      const bool is_stored_to = tokens_[index].directive || is_assignment(at(index + 1)) ||
                                is_increment(at(index + 1)) || is_increment(at(index - 1));
      if (is_stored_to && is_name(at(index))) names.insert(at(index));
    }
    std::vector<KernelResult> results;
    for (const std::string_view name : names) {
      const std::optional<std::size_t> write = only_written(name, region);
      if (!write || has(directive, name) || is_in_macro(name)) continue;
      const Scope scope = scope_of(name, directive.begin);
      if (const std::optional<std::size_t> read = next_read(name, region.end, scope.outer_blocks)) {
        results.push_back({std::string(name), tokens_[*write].line, tokens_[*read].line,
                           clause_of(*write) == "reduction", scope.is_number});
      }
    }
    return results;
  }

 private:
  struct Span {
    std::size_t begin;
    std::size_t end;
  };
  struct Scope {
    // How many of the blocks around the construct end before the variable's scope does.
    int outer_blocks = 0;
    bool is_number = false;
  };

  [[nodiscard]] bool exists(std::size_t index) const { return index < tokens_.size(); }
  [[nodiscard]] std::string_view at(std::size_t index) const {
    return exists(index) ? tokens_[index].text : "";
  }
  [[nodiscard]] bool is_preprocessed(std::size_t index) const {
    return at(index) == "#" && at(index + 1) != "pragma";
  }
  [[nodiscard]] bool begins_statement(std::size_t index) const {
    return is_among(at(index - 1), {"", ";", "{", "}", "\n"});
  }
  [[nodiscard]] bool is_mention(std::size_t index, std::string_view name) const {
    return at(index) == name && !is_among(at(index - 1), {".", "->", "::"});
  }
  [[nodiscard]] bool has(Span span, std::string_view name) const {
    while (span.begin < span.end && !is_mention(span.begin, name)) ++span.begin;
    return span.begin < span.end;
  }
  [[nodiscard]] bool is_in_macro(std::string_view name) const {
    return std::ranges::any_of(tokens_, [&](const Token& each) {
      if (each.text != name || !each.directive || at(*each.directive + 1) != "define") return false;
      const std::size_t list = *each.directive + 3;
      const bool has_parameters = at(list) == "(" && at(list - 1).end() == at(list).begin();
      return !has_parameters || !has({list, after_group(list)}, name);
    });
  }

  [[nodiscard]] int nesting(std::size_t index) const {
    if (is_among(at(index), {"(", "[", "{"})) return 1;
    return is_among(at(index), {")", "]", "}"}) ? -1 : 0;
  }
  // After one token or, if that opens a bracket, after the closing one.
  [[nodiscard]] std::size_t after_group(std::size_t index) const {
    for (int depth = 0; exists(index);) {
      depth += nesting(index++);
      if (depth <= 0) break;
    }
    return index;
  }
  // The innermost bracket that is open just before `index`.
  [[nodiscard]] std::size_t opening(std::size_t index) const {
    for (int depth = 0; depth <= 0 && exists(--index);) depth += nesting(index);
    return index;
  }
  [[nodiscard]] std::size_t after_directive(std::size_t index) const {
    while (exists(index) && at(index) != "\n") ++index;
    return std::min(index + 1, tokens_.size());
  }
  [[nodiscard]] std::size_t after_statement(std::size_t index, int depth = 0) const {
    if (!exists(index) || depth == caps::kDeepestStatement) return tokens_.size();
    const auto after = [&](std::size_t inner) { return after_statement(inner, depth + 1); };
    if (at(index) == "#") return after(after_directive(index));
    if (at(index) == "do") return after(after(index + 1));
    if (is_among(at(index), {"for", "while", "switch"})) return after(after_group(index + 1));
    if (at(index) == "if") {
      index = after(after_group(index + (at(index + 1) == "constexpr" ? 2 : 1)));
      return at(index) == "else" ? after(index + 1) : index;
    }
    while (exists(index) && at(index) != "}") {
      const bool ends = at(index) == ";" || at(index) == "{";
      index = after_group(index);
      if (ends) break;
    }
    return index;
  }

  // For a token inside the parentheses of a directive's clause.
  [[nodiscard]] std::string_view clause_of(std::size_t index) const {
    return tokens_[index].directive ? at(opening(index) - 1) : "";
  }

  // If the mention is the target of a statement that has no other use for its value: that one's end.
  [[nodiscard]] std::optional<std::size_t> after_store(std::size_t index) const {
    const bool prefixed = is_increment(at(index - 1));
    const std::size_t first = prefixed ? index - 1 : index;
    if (!begins_statement(first) && !is_among(at(first - 1), {")", "else"})) return {};
    if (at(opening(first)) == "(") return {};
    const std::size_t end = after_statement(first);
    if (prefixed || is_increment(at(index + 1)))
      return end == first + 3 ? std::optional(end) : std::nullopt;
    if (!is_assignment(at(index + 1))) return {};
    return !has({index + 1, end}, at(index)) || is_pure({index + 2, end}) ? std::optional(end)
                                                                          : std::nullopt;
  }

  [[nodiscard]] bool is_pure(Span span) const {
    for (std::size_t index = span.begin; index < span.end; ++index) {
      const std::string_view text = at(index);
      const bool only_computes = boost::icontains(text, "min") || boost::icontains(text, "max") ||
                                 boost::icontains(text, "abs");
      if (is_assignment(text) || is_increment(text) ||
          (is_name(text) && at(index + 1) == "(" && !only_computes))
        return false;
    }
    return true;
  }

  // If the mention is in a condition that decides only a store to the same variable, as in a search for
  // the maximum: the position of that store.
  [[nodiscard]] std::optional<std::size_t> guarded_store(std::size_t index) const {
    const std::size_t condition = opening(index);
    if (at(condition) != "(" || at(condition - 1) != "if") return {};
    const std::size_t body = after_group(condition);
    const bool braced = at(body) == "{";
    const std::size_t store = braced ? body + 1 : body;
    const bool is_alone =
        after_statement(store) + (braced ? 1 : 0) == after_statement(condition - 1);
    return at(store) == at(index) && is_alone && is_pure({condition, body}) &&
                   is_pure({store + 2, after_statement(store)})
               ? std::optional(store)
               : std::nullopt;
  }

  // Likewise for a clause that gives its construct a private copy, and stores that at the end.
  [[nodiscard]] std::optional<std::size_t> after_clause(std::size_t index) const {
    const std::size_t begin = tokens_[index].directive.value_or(index);
    const std::size_t end = after_directive(begin);
    const bool stores = is_among(clause_of(index), {"reduction", "lastprivate"}) &&
                        !has({begin, end}, "inscan") && !has({index + 1, end}, at(index));
    return stores ? std::optional(after_statement(end)) : std::nullopt;
  }

  // The first write, if the region does nothing else with the variable.
  [[nodiscard]] std::optional<std::size_t> only_written(std::string_view name, Span region) const {
    std::optional<std::size_t> first;
    for (std::size_t index = region.begin; index < region.end; ++index) {
      if (!is_mention(index, name)) continue;
      index = guarded_store(index).value_or(index);
      const auto end = tokens_[index].directive ? after_clause(index) : after_store(index);
      if (!end) return {};
      if (!first || (tokens_[index].directive && !tokens_[*first].directive)) first = index;
      index = *end - 1;
    }
    return first;
  }

  // If the mention is a declaration: the last word of the type, or of its beginning in a list.
  [[nodiscard]] std::optional<std::string_view> declared_type(std::size_t index) const {
    if (tokens_[index].directive) return {};
    const std::string_view before = at(index - 1);
    if (is_name(before)) return before;
    if (before == "*" || before == "&") {
      const bool declares =
          is_number_type(at(index - 2)) || (is_name(at(index - 2)) && begins_statement(index - 2));
      return declares ? std::optional(before) : std::nullopt;
    }
    if (before != "," || at(opening(index)) != "{") return {};
    while (!begins_statement(index)) --index;
    return is_name(at(index)) && is_name(at(index + 1)) ? std::optional(at(index)) : std::nullopt;
  }

  // As opposed to the body of a function or of a lambda.
  [[nodiscard]] bool is_compound_statement(std::size_t brace) const {
    if (at(brace - 1) == ")")
      return is_among(at(opening(brace - 1) - 1), {"if", "for", "while", "switch", "catch"});
    return is_among(at(brace - 1), {";", "{", "}", "\n", ":", "else", "do", "try"}) &&
           at(opening(brace)) == "{";
  }

  [[nodiscard]] Scope scope_of(std::string_view name, std::size_t index) const {
    Scope scope;
    bool in_parameters = false;
    while (exists(--index)) {
      if (in_parameters && begins_statement(index + 1)) break;
      if (at(index) == "}") {
        index = opening(index);
        if (!exists(index)) break;
      } else if (at(index) == "{") {
        in_parameters = !is_compound_statement(index);
        if (!in_parameters) ++scope.outer_blocks;
      } else if (const auto type = is_mention(index, name) ? declared_type(index) : std::nullopt) {
        scope.is_number = is_number_type(*type) && at(index + 1) != "[";
        break;
      }
    }
    return scope;
  }

  // The first mention in the condition of the loop whose body begins at `brace`, if that reads the value.
  [[nodiscard]] std::optional<std::size_t> read_by_loop(std::string_view name,
                                                        std::size_t brace) const {
    if (at(brace - 1) != ")") return {};
    std::size_t index = opening(brace - 1);
    if (!is_among(at(index - 1), {"for", "while"})) return {};
    if (at(index - 1) == "for") index = after_statement(index + 1);
    while (index < brace && !is_mention(index, name)) ++index;
    const bool is_read =
        index < brace && !has({index + 1, brace}, name) && at(index + 1) != "=" && reads(index);
    return is_read ? std::optional(index) : std::nullopt;
  }

  // The next mention, if it certainly reads the value.
  [[nodiscard]] std::optional<std::size_t> next_read(std::string_view name, std::size_t index,
                                                     int outer_blocks) const {
    std::size_t end = tokens_.size();
    std::size_t arm_end = index;
    for (int depth = 0; index < end && !is_preprocessed(index); ++index) {
      // The other arm of a condition around the construct does not run after it.
      if (depth == 0 && at(index) == "else" && index == arm_end) {
        arm_end = after_statement(index + 1);
        index = arm_end - 1;
        continue;
      }
      if (depth == 0 && begins_statement(index) &&
          is_among(at(index), {"return", "break", "continue", "goto"}))
        end = after_statement(index);
      if (at(index) == "{") ++depth;
      if (at(index) == "}" && depth-- == 0) {
        if (outer_blocks-- == 0) break;
        if (const std::optional<std::size_t> read = read_by_loop(name, opening(index))) return read;
        depth = 0;
        arm_end = index + 1;
      }
      if (!is_mention(index, name)) continue;
      if (is_among(clause_of(index), {"map", "from"})) continue;
      return reads(index) ? std::optional(index) : std::nullopt;
    }
    return {};
  }

  [[nodiscard]] bool reads(std::size_t index) const {
    if (tokens_[index].directive || declared_type(index) || is_among(at(index - 1), {"&", ">>"}) ||
        is_among(at(index - 2), {"void", "sizeof", "decltype"}))
      return false;
    return at(index + 1) != "=" || has({index + 1, after_statement(index)}, at(index));
  }

  std::vector<Token> tokens_;
};

KernelSource::KernelSource(std::string text)
    : text_(std::move(text)), tokens_(std::make_unique<Tokens>(text_)) {}

KernelSource::~KernelSource() = default;

std::vector<KernelResult> KernelSource::results(int line) const { return tokens_->results(line); }

}  // namespace mapsan
