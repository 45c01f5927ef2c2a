#include "reporters/fingerprint.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <filesystem>

#include "reporters/json.h"

namespace mapsan {

std::string member_or_item(const Finding& finding) {
  return valid_utf8(finding.object().substr(root_variable(finding.variable).size()));
}

std::string rough_identity(const Finding& finding, const Location& place) {
  // The threads decide which of a kernel's accesses are seen, and so how sure mapsan is.
  const bool is_kernels = &place != &finding.location && &place == &finding.directive_or_line();
  std::string_view variable = root_variable(finding.variable);
  // A stand-in for a name ends in a line number.
  if (variable.starts_with('<')) variable = variable.substr(0, variable.rfind(':'));
  const std::filesystem::path file = place.line > 0 ? place.file : place.module;
  // As it would be after a saved report has been read again.
  return valid_utf8(fmt::format("{}\n{}\n{}\n{}\n{}", finding.rule.text(),
                                is_kernels ? "kernel" : name_of(finding.severity), variable,
                                file.filename().string(), plain_function(place.function)));
}

std::string line_text(std::string_view source) {
  std::string text(
      source.substr(0, std::min({source.find("//"), source.find("/*"), source.find("! ")})));
  std::erase_if(text, [](char each) { return each == ' ' || each == '\t'; });
  return text;
}

std::optional<std::string> directive_name(std::string_view source) {
  constexpr std::array<std::string_view, 6> kSentinels = {"#pragmaomp", "#pragmaacc", "!$omp",
                                                          "!$acc",      "c$omp",      "c$acc"};
  constexpr std::array<std::string_view, 17> kWords = {
      "target", "enter", "exit", "data",    "update", "teams",   "distribute", "parallel", "for",
      "do",     "simd",  "loop", "kernels", "serial", "declare", "host_",      "&"};
  const std::string line =
      boost::algorithm::to_lower_copy(line_text(source), std::locale::classic());
  std::string_view rest = line;
  const auto take_one_of = [&](const auto& words) {
    const auto word =
        std::ranges::find_if(words, [&](std::string_view each) { return rest.starts_with(each); });
    if (word != words.end()) rest.remove_prefix(word->size());
    return word != words.end();
  };
  if (!take_one_of(kSentinels)) return {};
  const std::string_view words = rest;
  while (take_one_of(kWords)) {
  }
  std::string name(words.substr(0, words.size() - rest.size()));
  std::erase(name, '&');
  return name;
}

namespace {

std::string text_with_rank(const Location& place) {
  const int twins = place.rank.earlier_twins;
  return line_text(valid_utf8(place.source)) + (twins > 0 ? fmt::format("\n{}", twins) : "");
}

std::string hashed(std::string_view text) {
  return fmt::format("{:016x}", XXH64(text.data(), text.size(), 0));
}

}  // namespace

std::string fingerprint(const Finding& finding) {
  const Location& place = finding.directive_or_line();
  return hashed(rough_identity(finding, place) + member_or_item(finding) + '\n' +
                text_with_rank(place));
}

std::string line_mark(const Location& place) { return hashed(text_with_rank(place)).substr(0, 6); }

}  // namespace mapsan
