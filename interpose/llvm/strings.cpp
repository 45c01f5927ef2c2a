#include "interpose/llvm/strings.h"

#include <array>
#include <charconv>
#include <string>

namespace mapsan::llvm {
namespace {

constexpr std::string_view kUnknown = "unknown";

struct Fields {
  std::string_view first;
  std::string_view second;
  int line = 0;
  int column = 0;
};

// From the right, because the first field may itself hold a semicolon.
std::optional<Fields> split(std::string_view text) {
  if (text.size() < 3 || !text.starts_with(';') || !text.ends_with(";;")) return {};
  text = text.substr(1, text.size() - 3);
  std::array<std::string_view, 3> tail;
  for (std::string_view& field : tail) {
    const std::size_t separator = text.rfind(';');
    if (separator == std::string_view::npos) return {};
    field = text.substr(separator + 1);
    text = text.substr(0, separator);
  }
  Fields fields{text, tail[2]};
  std::from_chars(tail[1].begin(), tail[1].end(), fields.line);
  std::from_chars(tail[0].begin(), tail[0].end(), fields.column);
  return fields;
}

// Flang's file may be a module's or an included one, with any suffix. In C, "s.f" is a member; but
// its file then has a suffix or a directory, which a Fortran name cannot have.
bool in_flangs_order(const Fields& fields) {
  const std::string_view variable = fields.second.substr(0, fields.second.find('('));
  return fields.first.find('.') != std::string_view::npos && !variable.empty() &&
         variable.find_first_of("./<") == std::string_view::npos;
}

// Flang writes the subscript 2 as "2_8".
std::string without_kinds(std::string_view expression) {
  std::string text;
  bool in_number = false;
  bool in_word = false;
  bool in_kind = false;
  for (const char c : expression) {
    const bool digit = c >= '0' && c <= '9';
    in_kind = (in_number && c == '_') || (in_kind && digit);
    in_number = digit && (in_number || !in_word);
    in_word = digit || c == '_' || (c >= 'a' && c <= 'z');
    if (!in_kind) text += c;
  }
  return text;
}

}  // namespace

Site parse_site(std::string_view text) {
  const std::optional<Fields> fields = split(text);
  if (!fields || fields->first == kUnknown || fields->line <= 0) return {};
  // Flang often gives the name of its intermediate module for the file.
  return {.file = std::string(fields->first == "FIRModule" ? "" : fields->first),
          .function = std::string(fields->second == kUnknown ? "" : fields->second),
          .line = fields->line,
          .column = fields->column};
}

std::optional<Name> parse_name(std::string_view text) {
  std::optional<Fields> fields = split(text);
  if (!fields) return {};
  if (in_flangs_order(*fields)) {
    // Of an implicit item it tells only the declaration.
    return Name{.expression = without_kinds(fields->second == kUnknown ? "" : fields->second),
                .file = std::string(fields->first),
                .line = fields->line,
                .fortran = true};
  }
  if (fields->first.empty() || fields->first == kUnknown) return {};
  return Name{std::string(fields->first), std::string(fields->second), fields->line};
}

const Site* Strings::site(std::uintptr_t pc, const char* text, const void* kernel) {
  const Site*& known = site_at_[{pc, text}];
  if (!known) {
    Site& site = sites_.emplace_back(text ? parse_site(text) : Site{});
    site.pc = pc;
    const auto line = line_of_kernel_.find(kernel);
    if (site.line == 0 && line != line_of_kernel_.end()) site.line = line->second;
    known = &site;
  }
  return known;
}

const Name* Strings::name(const char* text) {
  if (!text) return nullptr;
  const auto [known, is_new] = name_at_.try_emplace(text, nullptr);
  if (is_new) {
    if (std::optional<Name> parsed = parse_name(text)) known->second = keep(std::move(*parsed));
  }
  return known->second;
}

void Strings::add_kernel(const void* kernel, std::string_view symbol) {
  const std::size_t mark = symbol.rfind("_l");
  int line = 0;
  if (mark != std::string_view::npos)
    std::from_chars(symbol.begin() + mark + 2, symbol.end(), line);
  line_of_kernel_.insert_or_assign(kernel, line);
}

void Strings::forget_addresses() {
  site_at_.clear();
  name_at_.clear();
}

}  // namespace mapsan::llvm
