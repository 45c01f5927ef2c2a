#include "reporters/collector.h"

#include <elf.h>
#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <system_error>

#include "reporters/files.h"
#include "reporters/json.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

// Whether a second write would replace the first, as it would not on a pipe or a terminal.
bool is_rewritable(const std::string& path) {
  std::error_code missing;
  return !path.starts_with("/dev/std") && !path.starts_with("/dev/fd/") &&
         !std::filesystem::is_other(path, missing);
}

}  // namespace

Collector::Collector(const Options& options) : options_(options), printed_(options.level) {
  options_.json = expand_path(options.json);
  options_.log_file = expand_path(options.log_file);
  // As in "mapsan --json ./app 3", where the path was forgotten.
  for (const std::string& path : {options_.json, options_.log_file}) {
    std::string start(SELFMAG, '\0');
    if (is_rewritable(path) && std::ifstream(path).read(start.data(), SELFMAG) &&
        (start == ELFMAG || start.starts_with("#!"))) {
      throw UsageError(
          fmt::format("'{}' is a program, and will not be overwritten with a report", path));
    }
  }
  if (!options_.json.empty() && is_rewritable(options_.json)) {
    replace_file(options_.json, format_json(printed_));
  }
}

void Collector::add(Record record, const Counter* count) {
  if (printed_.add(record, 0)) {
    write_text(options_.log_file, format_finding(std::get<Finding>(record)));
  }
  records_.emplace_back(std::move(record), count);
}

Report Collector::report() const {
  Report report(options_.level);
  for (const auto& [record, count] : records_) report.add(record, *count);
  return report;
}

bool Collector::save() const {
  try {
    if (!options_.json.empty()) replace_file(options_.json, format_json(report()));
    return true;
  } catch (const std::system_error& error) {
    write_text("", fmt::format("mapsan: {}\n", printable(error.what())));
    return false;
  }
}

void Collector::checkpoint() const {
  if (is_rewritable(options_.json)) static_cast<void>(save());
}

int Collector::finish() const {
  const Report whole = report();
  write_text(options_.log_file, format_summary(whole));
  const bool saved = save();
  if (options_.fail_on && whole.reaches(*options_.fail_on)) return options_.error_exitcode;
  return saved ? 0 : kUsageExitCode;
}

}  // namespace mapsan
