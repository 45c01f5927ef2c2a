#include "reporters/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "checks/wording.h"

namespace mapsan {
namespace {

constexpr std::string_view kIndent = "      ";

std::string format_source(const Location& location) {
  if (location.source.empty()) return "";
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
  for (std::size_t depth = 0; depth < stack.size(); ++depth) {
    const Location& frame = stack[depth];
    const bool named = frame.line > 0 && !frame.function.empty();
    text += fmt::format("{}#{} {}{}\n", kIndent, depth,
                        named ? printable(frame.function) + " at " : "", format_location(frame));
  }
  return text;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  unsigned char previous = 0;
  for (const char c : text) {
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

std::string format_finding(const Finding& finding) {
  std::string text =
      fmt::format("{}: {}: {} [{}]\n", format_location(finding.location), name_of(finding.severity),
                  printable(finding.message), printable(finding.rule));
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

std::string format_summary(const Report& report) {
  if (!report.saw_offloading()) {
    return "mapsan: nothing was checked: the program made no call to an offload runtime\n";
  }
  std::string text;
  for (const Finding& finding : report.findings) {
    if (finding.count < 2) continue;
    text += fmt::format("mapsan: {} at {} occurred {} times\n", printable(finding.rule),
                        format_location(finding.location), finding.count);
  }
  for (const Unchecked& gap : report.unchecked) {
    text +=
        fmt::format("mapsan: unchecked: {}{}: {}\n", printable(gap.what),
                    gap.count > 1 ? fmt::format(" ({} times)", gap.count) : "", printable(gap.why));
  }
  if (report.past_budget > 0) {
    text += fmt::format(
        "mapsan: contents were checked at {} of {}; --exhaustive lifts the budget\n",
        report.constructs - report.past_budget, counted(report.constructs, "construct"));
  }
  std::string setting = fmt::format("level {}", name_of(report.level));
  for (const auto* names : {&report.runtimes, &report.devices}) {
    for (const std::string& name : *names) setting += ", " + printable(name);
  }
  return text +
         fmt::format(
             "mapsan: {}, {}, {} in {}{} ({})\n", counted(report.count(Severity::error), "error"),
             counted(report.count(Severity::warning), "warning"),
             counted(report.count(Severity::note), "note"), counted(report.constructs, "construct"),
             report.api_calls > 0 ? " and " + counted(report.api_calls, "API call") : "", setting);
}

}  // namespace mapsan
