#include "interpose/llvm/strings.h"

#include <algorithm>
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

bool is_fortran_file(std::string_view path) {
  constexpr std::array<std::string_view, 12> kSuffixes = {
      ".f90", ".F90", ".f95", ".F95", ".f03", ".F03", ".f08", ".F08", ".for", ".FOR", ".f", ".F"};
  return std::ranges::any_of(kSuffixes, [&](auto suffix) { return path.ends_with(suffix); });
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
  // In C, "s.f" is a member; but its file then has a suffix, which a Fortran name cannot have.
  if (is_fortran_file(fields->first) && fields->second.find('.') == std::string_view::npos) {
    // Of an implicit item it tells only the declaration.
    return Name{.expression = std::string(fields->second == kUnknown ? "" : fields->second),
                .file = std::string(fields->first),
                .line = fields->line,
                .fortran = true};
  }
  if (fields->first.empty() || fields->first == kUnknown) return {};
  return Name{std::string(fields->first), std::string(fields->second), fields->line};
}

const Site* Strings::site(std::uintptr_t pc, const char* text) {
  const Site*& known = site_at_[{pc, text}];
  if (!known) {
    Site& site = sites_.emplace_back(text ? parse_site(text) : Site{});
    site.pc = pc;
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

void Strings::forget_addresses() {
  site_at_.clear();
  name_at_.clear();
}

}  // namespace mapsan::llvm
