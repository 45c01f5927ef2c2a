#include "cli/explain.h"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>

#include "checks/rules.h"
#include "cli/help.h"
#include "options/options.h"
#include "reporters/text.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

std::string list() {
  std::string text;
  for (const RuleDescription& rule : all_rules()) {
    text += fmt::format("{:<23}{:<8}{}\n", rule.name, name_of(rule.level), rule.summary);
  }
  return text;
}

std::string markdown() {
  std::string text =
      "# Rules\n\n"
      "An error is proven, a warning is likely, and a note is legal but worth a look. This page "
      "is\n"
      "the output of `mapsan explain --markdown`; its source is `checks/rules.inc`.\n\n"
      "| rule | level | severity | when |\n|---|---|---|---|\n";
  for (const RuleDescription& rule : all_rules()) {
    text += fmt::format("| [{0}](#{0}) | {1} | {2} | {3} |\n", rule.name, name_of(rule.level),
                        rule.severities, rule.summary);
  }
  for (const RuleDescription& rule : all_rules())
    text += fmt::format("\n## {}\n\n{}", rule.name, format_rule(rule));
  return text;
}

std::string caps_page() {
  std::string text =
      "# Caps\n\n"
      "A cap is a number past which mapsan checks less, forgets something or refuses input.\n"
      "[Limits](limits.md) has what mapsan cannot see for other reasons. This page is the output "
      "of\n"
      "`mapsan explain --caps`; its source is `shadow/caps.inc`.\n";
  const auto add_group = [&](std::string_view title) {
    text +=
        fmt::format("\n## {}\n\n| what | cap | why | past the cap |\n|---|---|---|---|\n", title);
  };
  const auto add_cap = [&](std::string_view what, const std::string& value, std::string_view reason,
                           std::string_view loss) {
    text += fmt::format("| {} | {} | {} | {} |\n", what, value, reason, loss);
  };
#define MAPSAN_CAP_GROUP(title) add_group(title);
#define MAPSAN_CAP(name, Type, value, write, what, reason, loss) \
  add_cap(what, caps::write(caps::name), reason, loss);
#include "shadow/caps.inc"
#undef MAPSAN_CAP
#undef MAPSAN_CAP_GROUP
  return text;
}

}  // namespace

std::string explain(std::string_view topic) {
  if (topic.empty() || topic == "--help") return list();
  if (topic == "--markdown") return markdown();
  if (topic == "--caps") return caps_page();
  if (topic == "--man") return manual_page();
  if (topic == "--bash") return bash_completion();
  const RuleDescription* rule = find_rule(boost::algorithm::to_lower_copy(std::string(topic)));
  if (!rule) throw UsageError(fmt::format("unknown rule '{}'; mapsan explain lists them", topic));
  return fmt::format("{} ({}; level {})\n\n{}", rule->name, rule->severities, name_of(rule->level),
                     format_rule(*rule));
}

}  // namespace mapsan
