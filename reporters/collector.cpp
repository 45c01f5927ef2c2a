#include "reporters/collector.h"

#include <elf.h>
#include <fmt/core.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "checks/access/checks.h"
#include "process/locate.h"
#include "reporters/files.h"
#include "reporters/formats.h"
#include "reporters/json.h"
#include "reporters/source_notes.h"
#include "reporters/suppressions.h"
#include "reporters/text.h"
#include "reporters/transfers.h"
#include "reporters/verdict.h"

namespace mapsan {
namespace {

struct Output {
  std::string Options::* path;
  std::string (*format)(const Report& report, const Options& options);
};

constexpr std::array kOutputs = {
    Output{&Options::json,
           [](const Report& report, const Options&) { return format_json(report); }},
    Output{&Options::sarif, format_sarif}, Output{&Options::junit, format_junit},
    Output{&Options::html, format_html},
    Output{&Options::gen_suppressions,
           [](const Report& report, const Options&) { return format_suppressions(report); }}};

// Whether a second write would replace the first, as it would not on a pipe or a terminal.
bool is_rewritable(const std::string& path) {
  std::error_code missing;
  return !path.empty() && !path.starts_with("/dev/std") && !path.starts_with("/dev/fd/") &&
         !std::filesystem::is_other(path, missing);
}

void refuse_to_overwrite(const std::string& path, const Options& options) {
  if (!is_rewritable(path)) return;
  // As in "mapsan --json ./app 3", where the path was forgotten.
  std::string start(SELFMAG, '\0');
  if (std::ifstream(path).read(start.data(), SELFMAG) &&
      (start == ELFMAG || start.starts_with("#!")))
    throw UsageError(
        fmt::format("'{}' is a program, and will not be overwritten with a report", path));
  std::vector<std::string> inputs = options.suppressions;
  inputs.push_back(options.baseline);
  std::error_code missing;
  for (const std::string& input : inputs) {
    if (std::filesystem::equivalent(path, expand_path(input), missing))
      throw UsageError(
          fmt::format("'{}' is read by this run, and will not be overwritten by it", path));
  }
}

// Says so and returns false if the file cannot be written.
bool save(const std::string& path, std::string_view contents) {
  try {
    replace_file(path, contents);
    return true;
  } catch (const std::system_error& error) {
    write_text("", fmt::format("mapsan: {}\n", printable(error.what())));
    return false;
  }
}

}  // namespace

void drop_outputs(Options& options, bool unless_own) {
  for (const Output& output : kOutputs) {
    std::string& path = options.*output.path;
    if (!unless_own || path.find("%p") == std::string::npos) path.clear();
  }
}

Collector::Collector(const Options& options, PipedInputs& piped)
    : options_(options), filter_(options, piped), report_(options.level) {
  report_.has_costs = options.transfers;
  options_.log_file = expand_path(options.log_file);
  refuse_to_overwrite(options_.log_file, options_);
  for (const Output& output : kOutputs) {
    std::string& path = options_.*output.path;
    path = expand_path(path);
    refuse_to_overwrite(path, options_);
  }
  // An old report must not pass for this run's, if this one is killed.
  for (const Output& output : kOutputs) {
    const std::string& path = options_.*output.path;
    if (is_rewritable(path)) replace_file(path, output.format(report_, options_));
  }
}

void Collector::take(Finding& finding) {
  has_news_ = true;
  if (rules_met_.emplace(finding.rule.text()).second) next_checkpoint_ = {};
  filter_.set_standing(finding);
  if (finding.standing != Standing::open ||
      (finding.severity == Severity::note && options_.notes != Notes::full))
    return;
  FindingGroup& group = grouping_.add(finding);
  if (unprinted_.empty()) unprinted_since_ = std::chrono::steady_clock::now();
  if (group.printed == group.others.size()) unprinted_.push_back(&group);
}

void Collector::print_findings(std::chrono::milliseconds patience) {
  if (unprinted_.empty() || std::chrono::steady_clock::now() - unprinted_since_ < patience) return;
  std::string text;
  for (FindingGroup* group : std::exchange(unprinted_, {})) {
    for (std::size_t index = group->printed; options_.memcheck && index <= group->others.size();
         ++index) {
      const Finding& each = index == 0 ? *group->first : *group->others[index - 1];
      if (each.severity != Severity::note) text += format_for_ctest(each);
    }
    text += format_group(*group, shortener_);
    group->printed = group->others.size() + 1;
    constexpr std::size_t kEnough = 1 << 20;
    if (text.size() > kEnough) write_text(options_.log_file, std::exchange(text, {}));
  }
  write_text(options_.log_file, text);
}

void Collector::print_notes() {
  write_text(options_.log_file,
             format_notes(grouped(report_.findings_that_are(Standing::open)), shortener_));
}

void Collector::add(Record record, const Counter* count) {
  const Report::Added added = report_.add(std::move(record));
  live_.push_back({&added.count, count});
  if (added.new_finding) take(*added.new_finding);
}

void Collector::adopt(Report report) {
  report_ = std::move(report);
  static_cast<void>(add_advice(report_));
  for (Finding& finding : report_.findings) take(finding);
}

const Report& Collector::report() {
  for (Live& each : live_) {
    const std::uint64_t count = *each.count;
    *each.total += count - std::exchange(each.added, count);
  }
  filter_.account(report_);
  return report_;
}

void Collector::checkpoint() {
  // Writing the whole report after each finding would take quadratic time. So a long report waits
  // until the writing is at most a tenth of the run.
  constexpr std::size_t kLongReport = 100;
  constexpr int kPauseFactor = 9;
  if (!has_news_) return;
  const auto start = std::chrono::steady_clock::now();
  if (report_.findings.size() > kLongReport && start < next_checkpoint_) return;
  has_news_ = false;
  if (is_rewritable(options_.json)) save(options_.json, format_json(report()));
  const auto end = std::chrono::steady_clock::now();
  next_checkpoint_ = end + (kPauseFactor * (end - start));
}

void Collector::end_run(int signal) {
  report_.complete = true;
  report_.signal = signal;
  for (const auto& [kernel, count] : report().running_kernels) {
    if (count == 0 || std::ranges::count(std::array{SIGSEGV, SIGBUS, SIGFPE, SIGILL}, signal) == 0)
      continue;
    Finding finding = crash_without_handler(kernel.location, kernel.device, signal);
    add_source(finding.location);
    SourceNotes().add_to(finding.location);
    if (Finding* added = report_.keep_latest(std::move(finding))) take(*added);
  }
}

int Collector::finish() {
  report();
  for (Finding* note : add_advice(report_)) take(*note);
  const Report& whole = report();
  print_findings();
  if (options_.notes == Notes::brief) print_notes();
  if (whole.has_costs && whole.saw_offloading())
    write_text(options_.log_file, format_transfers(whole, shortener_));
  write_text(options_.log_file, format_summary(whole, options_));
  bool saved = true;
  for (const Output& output : kOutputs) {
    const std::string& path = options_.*output.path;
    if (!path.empty()) saved &= save(path, output.format(whole, options_));
  }
  if (fails(whole, options_)) return options_.error_exitcode;
  return saved ? 0 : kUsageExitCode;
}

}  // namespace mapsan
