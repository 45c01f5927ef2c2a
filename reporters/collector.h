#pragma once

#include <string>
#include <utility>
#include <vector>

#include "cli/options.h"
#include "reporters/channel.h"
#include "reporters/report.h"

namespace mapsan {

// Turns the records of a run into its outputs: in the launcher or, without one, in the process.
class Collector {
 public:
  // Expands the paths and checks that they can be written; throws if not.
  explicit Collector(const Options& options);

  // A new finding is printed at once. `count` may go on rising, and must outlive the collector.
  void add(Record record, const Counter* count);
  // Writes the report files as they stand, in case the process does not live to `finish`.
  void checkpoint() const;
  // Prints the summary and saves. Returns the exit status for a program that has itself succeeded.
  [[nodiscard]] int finish() const;

  [[nodiscard]] const std::string& log_file() const { return options_.log_file; }
  [[nodiscard]] Report report() const;

 private:
  // Says so and returns false if a file cannot be written.
  [[nodiscard]] bool save() const;

  Options options_;
  std::vector<std::pair<Record, const Counter*>> records_;
  Report printed_;
};

}  // namespace mapsan
