#pragma once

#include <optional>
#include <vector>

#include "options/options.h"
#include "reporters/baseline.h"
#include "reporters/files.h"
#include "reporters/report.h"

namespace mapsan {

// Decides which findings are suppressed or ignored by a comment, and which the baseline knows.
class Filter {
 public:
  // Reads the files; throws if one is missing or wrong.
  Filter(const Options& options, PipedInputs& piped);

  // Once for each distinct finding.
  void set_standing(Finding& finding);
  // Writes what has been used into the report.
  void account(Report& report) const;

 private:
  std::vector<Suppression> suppressions_;
  std::optional<Baseline> baseline_;
};

}  // namespace mapsan
