#include "cli/help.h"

#include <fmt/core.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "options/options.h"

namespace mapsan {
namespace {

constexpr std::string_view kPurpose =
    "Checks the data mapping of an OpenMP offload or OpenACC program as it runs.";
constexpr std::array kForms = {"[OPTIONS] [--] PROGRAM [ARGS]", "report [OPTIONS] FILE.json...",
                               "flags [--openacc] [--plain] COMPILER",
                               "explain [RULE | --caps | --markdown | --man | --bash]"};
constexpr std::array kOwnFlags = {OptionSpec{"help", "", "Print this text", nullptr, "1"},
                                  OptionSpec{"version", "", "Print the version", nullptr, "1"}};
constexpr std::string_view kFooter =
    R"(A PATH may hold %p (process ID) and %q{VAR} (an environment variable).
Each --some-name=VALUE is also some_name=VALUE in MAPSAN_OPTIONS.
)";

template <typename Format>
std::string each_option(const Format& format) {
  std::string text;
  for (const auto specs : {all_options(), std::span<const OptionSpec>(kOwnFlags)}) {
    for (const OptionSpec& spec : specs) text += format(spec);
  }
  return text;
}

std::string synopsis(const OptionSpec& spec) {
  if (spec.value_name.empty()) return fmt::format("--{}", spec.name);
  return spec.implied.empty() ? fmt::format("--{}={}", spec.name, spec.value_name)
                              : fmt::format("--{}[={}]", spec.name, spec.value_name);
}

std::string roff(std::string_view text) {
  return boost::algorithm::replace_all_copy(std::string(text), "-", "\\-");
}

}  // namespace

std::string help() {
  std::string text = fmt::format("{}\n\n", kPurpose);
  for (const char* form : kForms)
    text += fmt::format("{} mapsan {}\n", form == kForms[0] ? "Usage:" : "      ", form);
  return fmt::format("{}\nOptions:\n{}\n{}", text, each_option([](const OptionSpec& spec) {
                       return fmt::format("  {}\n      {}\n", synopsis(spec), spec.help);
                     }),
                     kFooter);
}

std::string manual_page() {
  std::string text =
      ".TH MAPSAN 1 \"\" \"mapsan " MAPSAN_VERSION
      "\"\n.SH NAME\nmapsan \\- sanitizer for OpenMP offload data mapping\n.SH SYNOPSIS\n";
  for (const char* form : kForms) text += fmt::format(".B mapsan\n{}\n.br\n", roff(form));
  text += fmt::format(
      ".SH DESCRIPTION\n{}\nIts child processes are checked too, and give one report.\n"
      ".B mapsan report\nmerges saved reports and writes any format.\n"
      ".B mapsan flags\nprints the flags that rebuild a program so that each of its accesses is "
      "checked.\n"
      ".B mapsan explain\ngives a wrong and a right example of a rule.\n.SH OPTIONS\n{}.PP\n{}.SH "
      "RULES\n",
      kPurpose, each_option([](const OptionSpec& spec) {
        return fmt::format(".TP\n.B {}\n{}\n", roff(synopsis(spec)), roff(spec.help));
      }),
      roff(kFooter));
  for (const RuleDescription& rule : all_rules())
    text += fmt::format(".TP\n.B {}\nLevel {}. {}\n", roff(rule.name), name_of(rule.level),
                        roff(rule.summary));
  return text + fmt::format(
                    ".SH EXIT STATUS\nThe program's own if it fails. Otherwise {} if the check "
                    "fails, {} for a wrong option or file, "
                    "and 0.\n",
                    Options().error_exitcode, kUsageExitCode);
}

std::string bash_completion() {
  std::string rules;
  for (const RuleDescription& rule : all_rules()) rules += fmt::format(" {}", rule.name);
  const std::string flags = each_option([](const OptionSpec& spec) {
    return fmt::format(" --{}{}", spec.name, spec.implied.empty() ? "=" : "");
  });
  const std::string choices = each_option([](const OptionSpec& spec) {
    const std::string words =
        boost::algorithm::replace_all_copy(std::string(spec.value_name), "|", " ");
    return words == spec.value_name ? ""
                                    : fmt::format("    --{}) words='{}' ;;\n", spec.name, words);
  });
  // Bash makes a word of its own of each "=".
  return fmt::format(R"(# shellcheck shell=bash
_mapsan() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} flag=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  [[ $word == = ]] && word=
  [[ $flag == = ]] && flag=${{COMP_WORDS[COMP_CWORD - 2]}}
  case $flag in
{}    explain) words='{}' ;;
    *) [[ $word == -* ]] && words='{}' ;;
  esac
  ((COMP_CWORD == 1)) && [[ $word != -* ]] && words='report flags explain'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  [[ ${{COMPREPLY[0]}} == *= ]] && compopt -o nospace 2>/dev/null
  ((COMP_CWORD == 1)) && [[ $word && $word != -* ]] &&
    mapfile -t -O "${{#COMPREPLY[@]}}" COMPREPLY < <(compgen -c -- "$word")
  return 0
}}
complete -o default -F _mapsan mapsan
)",
                     choices, rules.substr(1), flags.substr(1));
}

}  // namespace mapsan
