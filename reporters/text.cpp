#include "reporters/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <cmath>

#include "checks/wording.h"
#include "reporters/groups.h"
#include "reporters/json.h"
#include "reporters/verdict.h"

namespace mapsan {
namespace {

constexpr std::string_view kIndent = "      ";

std::string format_source(const Location& location) {
  if (location.source.empty()) return "";
  if (const std::optional<Location::Mark>& mark = location.mark;
      mark && mark->begin < mark->source.size()) {
    const std::string_view line = mark->source;
    return fmt::format("{:5} | {}\n      | {:{}}{:~<{}}\n", mark->line, printable(line), "",
                       printable(line.substr(0, mark->begin)).size(), '^',
                       std::clamp<std::size_t>(mark->size, 1, line.size() - mark->begin));
  }
  return fmt::format("{:5} | {}\n", location.line, printable(location.source));
}

std::string format_bars(const std::vector<Bar>& bars) {
  constexpr int kWidth = 20;
  double extent = 1;
  for (const Bar& bar : bars) {
    extent = std::max(extent, static_cast<double>(bar.offset) + static_cast<double>(bar.size));
  }
  std::string text;
  for (const Bar& bar : bars) {
    const double begin = static_cast<double>(bar.offset) / extent;
    const double end = begin + static_cast<double>(bar.size) / extent;
    // Only a range that reaches an edge is drawn to it, however little is missing.
    const auto cell = [&](double at) {
      if (at <= 0 || at >= 1) return at <= 0 ? 0 : kWidth;
      return std::clamp(static_cast<int>(std::lround(at * kWidth)), 1, kWidth - 1);
    };
    const int first = std::min(cell(begin), kWidth - 1);
    std::string cells(kWidth, '.');
    std::fill(cells.begin() + first, cells.begin() + std::max(cell(end), first + 1), '#');
    text += fmt::format("{}{:<10} [{}]  {}\n", kIndent, printable(bar.label), cells,
                        printable(bar.caption));
  }
  return text;
}

std::string format_stack(const std::vector<Location>& stack) {
  std::string text;
  if (stack.size() < 2) return text;
  constexpr std::size_t kDeepest = 8;
  for (std::size_t depth = 0; depth < stack.size(); ++depth) {
    if (depth == kDeepest && stack.size() > kDeepest + 1)
      return text + fmt::format("{}and {} more calls\n", kIndent, stack.size() - depth);
    const Location& frame = stack[depth];
    const bool named = frame.line > 0 && !frame.function.empty();
    text += fmt::format("{}#{} {}{}\n", kIndent, depth,
                        named ? printable(frame.function) + " at " : "", format_location(frame));
  }
  return text;
}

std::string format_ranks(const std::vector<int>& ranks) {
  std::vector<std::string> runs;
  for (auto first = ranks.begin(); first != ranks.end();) {
    auto last = first;
    while (last + 1 != ranks.end() && std::int64_t{last[1]} - *last <= 1) ++last;
    runs.push_back(*last == *first ? std::to_string(*first) : fmt::format("{}-{}", *first, *last));
    first = last + 1;
  }
  return joined(runs, ", ");
}

std::string format_unknown_rules(const Report& report, const Options& options) {
  Shortener shortener(options);
  std::set<std::string> lines;
  for (const Finding& finding : report.findings) {
    for (const std::string& word : finding.location.ignores) {
      if (find_rule(word)) continue;
      Location place = finding.location;
      shortener.shorten(place);
      lines.insert(
          fmt::format("mapsan: {}:{}: the mapsan-ignore comment for this line {}; mapsan explain "
                      "lists the rules\n",
                      printable(place.file), place.line,
                      word.empty() ? "names no rule"
                                   : fmt::format("names the unknown rule '{}'", printable(word))));
    }
  }
  return joined(lines, "");
}

std::string format_filters(const Report& report) {
  constexpr std::size_t kMostListed = 10;
  std::string text;
  std::size_t unused = 0;
  for (const Suppression& entry : report.suppressions) {
    if (entry.used > 0 || ++unused > kMostListed) continue;
    text += printable(fmt::format("mapsan: {}:{}: unused suppression {}:{}", entry.file, entry.line,
                                  entry.rule, entry.pattern)) +
            '\n';
  }
  if (const std::vector<const Finding*> hidden = report.findings_that_are(Standing::suppressed);
      !hidden.empty() || unused > 0) {
    text += fmt::format("mapsan: {} suppressed", counted(hidden.size(), "finding"));
    if (const auto ignored = std::ranges::count_if(hidden, &Finding::is_ignored); ignored > 0)
      text += fmt::format(", {} of them by a mapsan-ignore comment", ignored);
    if (!report.suppressions.empty())
      text += fmt::format("; {} used, {} unused",
                          counted(report.suppressions.size() - unused, "suppression"), unused);
    text += '\n';
  }
  if (const std::size_t known = report.findings_that_are(Standing::known).size();
      known > 0 || report.gone_from_baseline) {
    text += fmt::format("mapsan: {} known from the baseline", counted(known, "finding"));
    if (report.gone_from_baseline > 0)
      text += fmt::format("; {} more of it did not recur", report.gone_from_baseline.value_or(0));
    text += '\n';
  }
  return text;
}

std::string format_failure(const Report& report, const Options& options) {
  std::string text;
  const auto say = [&](std::string_view reason) {
    text += fmt::format("mapsan: the check fails, since {} ({})\n", reason,
                        options.strict ? "--strict" : "--require-offload");
  };
  if (options.require_offload && !report.offloaded()) say(lack_of_offloading(report));
  if (lacks_exact_check(report, options)) {
    text += fmt::format(
        "mapsan: the check fails, since not every access was checked{} (--require-exact)\n",
        report.level() == Level::access ? "" : "; that takes a rebuilt program, at level access");
  }
  if (!options.strict || !options.fail_on) return text;
  if (report.cut_short()) say("the run did not finish");
  for (const Unchecked& gap : report.unchecked) {
    if (fails(gap, options)) say("this was not checked: " + printable(gap.what));
  }
  if (report.reaches(*options.fail_on))
    say(report.reaches(Severity::error) ? "it has found errors" : "it has found warnings");
  return text;
}

// For the last line.
std::string format_accesses(const Report& report) {
  if (report.accesses() == Accesses::none) return "";
  if (report.accesses() == Accesses::all) return "; every access of the rebuilt code was checked";
  if (report.not_rebuilt.empty()) return "; only some accesses were checked";
  std::vector<std::string> names;
  names.reserve(report.not_rebuilt.size());
  for (const std::string& module : report.not_rebuilt)
    names.push_back(printable(module.substr(module.rfind('/') + 1)));
  return fmt::format(
      "; only some accesses were checked, since code in {} is not rebuilt with mapsan flags",
      joined(names, ", "));
}

std::string format_doubt(const Report& report) {
  if (report.stale_arrays == 0) return "";
  return fmt::format(
      "mapsan: the host's copy of {} may have been out of date; to see whether the host reads {}, "
      "{}\n",
      counted(report.stale_arrays, "array"), report.stale_arrays == 1 ? "it" : "them",
      std::ranges::count(report.unchecked, kAccessRules, &Unchecked::what) > 0
          ? "rebuild the program with mapsan flags"
          : "run with --level=access");
}

// The group's first finding, with the counts and the ranks of all.
Finding summed(const FindingGroup& group) {
  Finding whole = *group.first;
  std::set<int> ranks(whole.ranks.begin(), whole.ranks.end());
  for (const Finding* other : group.others) {
    whole.count =
        group.is_alike(*other) ? std::max(whole.count, other->count) : whole.count + other->count;
    ranks.insert(other->ranks.begin(), other->ranks.end());
  }
  whole.ranks.assign(ranks.begin(), ranks.end());
  return whole;
}

std::string indented(std::string_view code) {
  return "    " + boost::algorithm::replace_all_copy(std::string(code), "\n", "\n    ");
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  unsigned char previous = 0;
  for (const char c : valid_utf8(text)) {
    const auto byte = static_cast<unsigned char>(c);
    const bool c1_control = previous == 0xc2 && byte >= 0x80 && byte < 0xa0;
    if (c1_control) {
      safe.pop_back();
      safe += fmt::format("\\u{:04x}", byte);
    } else if (c == '\t') {
      safe += ' ';
    } else if (byte < 0x20 || byte == 0x7f) {
      safe += fmt::format("\\x{:02x}", byte);
    } else {
      safe += c;
    }
    previous = byte;
  }
  return safe;
}

std::string markup(std::string_view text) {
  // XML has no way to write the last two.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kEscapes = {
      {{"&", "&amp;"},
       {"<", "&lt;"},
       {">", "&gt;"},
       {"\"", "&quot;"},
       {"'", "&#39;"},
       {"\xef\xbf\xbe", "&#xfffd;"},
       {"\xef\xbf\xbf", "&#xfffd;"}}};
  std::string escaped(text);
  for (const auto& [plain, escape] : kEscapes)
    boost::algorithm::replace_all(escaped, plain, escape);
  return escaped;
}

std::string format_location(const Location& location) {
  if (location.line > 0) {
    return fmt::format("{}:{}{}", printable(location.file), location.line,
                       location.column > 0 ? fmt::format(":{}", location.column) : "");
  }
  if (location.module.empty()) return "mapsan";
  const std::string_view path = location.module;
  return fmt::format("{}({}+{:#x})", printable(path.substr(path.rfind('/') + 1)),
                     printable(location.function), location.offset);
}

std::string format_headline(const Finding& finding) {
  return fmt::format("{}: {}: {} [{}]\n", format_location(finding.location),
                     name_of(finding.severity), printable(finding.message),
                     printable(finding.rule.text()));
}

std::string format_finding(const Finding& finding) {
  std::string text = format_headline(finding);
  text += format_source(finding.location) + format_bars(finding.bars);
  for (const Related& related : finding.related) {
    text += fmt::format("{}: note: {}\n", format_location(related.location),
                        printable(related.message));
    text += format_source(related.location);
  }
  text += format_stack(finding.stack);
  if (!finding.fix.empty()) text += fmt::format("{}fix: {}\n", kIndent, printable(finding.fix));
  if (finding.location.line == 0) {
    text += fmt::format("{}compile with -g to get variable names and source lines\n", kIndent);
  }
  return text;
}

std::string format_for_ctest(const Finding& finding) {
  std::string name = printable(finding.rule.text());
  name[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[0])));
  return fmt::format("========= {}\n", name);
}

std::string format_spread(const Finding& finding) {
  std::string text = finding.count > 1 ? fmt::format(" occurred {} times", finding.count) : "";
  if (finding.ranks.empty()) return text;
  return fmt::format("{} on rank{} {}", text.empty() ? " occurred" : text + ',',
                     finding.ranks.size() > 1 ? "s" : "", format_ranks(finding.ranks));
}

std::string format_rule(const RuleDescription& rule) {
  const auto with_examples = [](const auto& of) {
    return fmt::format("{}\n\nWrong:\n\n{}\n\nRight:\n\n{}\n", of.explanation, indented(of.wrong),
                       indented(of.right));
  };
  const OpenAccExample* openacc = openacc_example(rule);
  return fmt::format("{}\n\n{}\nIn OpenACC: {}", rule.summary, with_examples(rule),
                     openacc ? with_examples(*openacc) : "this rule does not apply.\n");
}

std::string format_summary(const Report& report, const Options& options) {
  constexpr std::size_t kFewGroups = 3;
  constexpr std::size_t kMostLines = 20;
  std::vector<FindingGroup> groups = grouped(report.findings_that_are(Standing::open));
  if (options.notes != Notes::full)
    std::erase_if(groups, [](const FindingGroup& each) { return each.worst() == Severity::note; });
  Shortener shortener(options);
  std::string text;
  std::size_t lines = 0;
  for (FindingGroup& group : groups) {
    // A note on a finding's cause is no further occurrence of it.
    if (group.worst() != Severity::note)
      std::erase_if(group.others,
                    [](const Finding* each) { return each->severity == Severity::note; });
    const Finding whole = summed(group);
    std::string spread = format_spread(whole);
    if (spread.empty() && groups.size() > kFewGroups && group.worst() == Severity::error)
      spread = " occurred once";
    if (spread.empty() || ++lines > kMostLines) continue;
    Location place = whole.location;
    shortener.shorten(place);
    const bool has_spread_to_others = !std::ranges::all_of(
        group.others, [&](const Finding* each) { return group.is_alike(*each); });
    text +=
        fmt::format("mapsan: {} at {}{}{}\n", printable(whole.rule.text()), format_location(place),
                    has_spread_to_others ? ", with what follows from it," : "", spread);
  }
  if (lines > kMostLines)
    text += fmt::format("mapsan: and so on for {}\n", counted(lines - kMostLines, "more place"));
  return text + format_totals(report, options);
}

std::string format_totals(const Report& report, const Options& options) {
  std::string text = format_failure(report, options);
  if (!report.complete) text += "mapsan: the run has not finished\n";
  if (report.signal != 0 && report.cut_short())
    text += fmt::format("mapsan: the program was ended by signal {}\n", report.signal);
  if (!report.saw_offloading())
    return text +
           "mapsan: nothing was checked: the program made no call to an offload runtime\n"
           "mapsan: clang and Flang make those calls only with a target, such as "
           "-fopenmp-targets=" MAPSAN_HOST_TRIPLE "; see mapsan flags\n";
  text += format_unknown_rules(report, options) + format_filters(report);
  for (const Unchecked& gap : report.unchecked) {
    text +=
        fmt::format("mapsan: unchecked: {}{}: {}\n", printable(gap.what),
                    gap.count > 1 ? fmt::format(" ({} times)", gap.count) : "", printable(gap.why));
  }
  // No process had a runtime that mapsan could follow, so a count of findings would mean nothing.
  if (report.runtimes.empty() && report.findings.empty() && !report.offloaded() &&
      std::ranges::any_of(report.unchecked, &Unchecked::fails_strict))
    return text + fmt::format("mapsan: {}\n", lack_of_offloading(report));
  if (report.past_budget > 0) {
    text += fmt::format("mapsan: contents were checked at {} of {}\n",
                        report.constructs - report.past_budget,
                        counted(report.constructs, "construct"));
  }
  std::string setting = fmt::format("level {}", name_of(report.level()));
  for (const auto* names : {&report.runtimes, &report.devices}) {
    for (const std::string& name : *names) setting += ", " + printable(name);
  }
  return text +
         fmt::format(
             "mapsan: {}, {}, {} in {}{} ({}){}\n", counted(report.count(Severity::error), "error"),
             counted(report.count(Severity::warning), "warning"),
             counted(report.count(Severity::note), "note"), counted(report.constructs, "construct"),
             report.api_calls > 0 ? " and " + counted(report.api_calls, "API call") : "", setting,
             format_accesses(report)) +
         format_doubt(report);
}

}  // namespace mapsan
