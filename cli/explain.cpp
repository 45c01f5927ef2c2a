#include "cli/explain.h"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "checks/rules.h"
#include "cli/options.h"

namespace mapsan {
namespace {

std::string indented(std::string_view code) {
  return "    " + boost::algorithm::replace_all_copy(std::string(code), "\n", "\n    ");
}

std::string describe(const Rule& rule) {
  return fmt::format("{}\n\n{}\n\nWrong:\n\n{}\n\nRight:\n\n{}\n", rule.summary, rule.explanation,
                     indented(rule.wrong), indented(rule.right));
}

std::string list() {
  std::string text;
  for (const Rule& rule : all_rules()) {
    text += fmt::format("{:<23}{:<8}{}\n", rule.name, name_of(rule.level), rule.summary);
  }
  return text;
}

std::string markdown() {
  std::string text =
      "# Rules\n\n"
      "An error is proven, a warning is likely, and a note is legal but worth a look. This page "
      "is\n"
      "the output of `mapsan explain --markdown`; its source is `checks/rules.cpp`.\n\n"
      "| rule | level | severity | when |\n|---|---|---|---|\n";
  for (const Rule& rule : all_rules()) {
    text += fmt::format("| [{0}](#{0}) | {1} | {2} | {3} |\n", rule.name, name_of(rule.level),
                        rule.severities, rule.summary);
  }
  for (const Rule& rule : all_rules())
    text += fmt::format("\n## {}\n\n{}", rule.name, describe(rule));
  return text;
}

}  // namespace

std::string explain(std::string_view topic) {
  if (topic.empty() || topic == "--help") return list();
  if (topic == "--markdown") return markdown();
  const Rule* rule = find_rule(boost::algorithm::to_lower_copy(std::string(topic)));
  if (!rule) throw UsageError(fmt::format("unknown rule '{}'; mapsan explain lists them", topic));
  return fmt::format("{} ({}; level {})\n\n{}", rule->name, rule->severities, name_of(rule->level),
                     describe(*rule));
}

}  // namespace mapsan
