#include "reporters/filter.h"

#include <algorithm>

#include "reporters/files.h"
#include "reporters/json.h"
#include "reporters/suppressions.h"
#include "shadow/caps.h"

namespace mapsan {
Filter::Filter(const Options& options, PipedInputs& piped) {
  for (const std::string& file : options.suppressions) {
    const std::string path = expand_path(file);
    std::ranges::move(
        parse_suppressions(read_input(path, caps::kLongestSuppressionFile, piped), path),
        std::back_inserter(suppressions_));
  }
  if (options.baseline.empty()) return;
  const std::string path = expand_path(options.baseline);
  Report saved = parse_report(read_input(path, caps::kLongestReport, piped), path);
  baseline_.emplace(std::move(saved));
}

void Filter::set_standing(Finding& finding) {
  if (baseline_ && finding.standing == Standing::known) finding.standing = Standing::open;
  if (baseline_ && baseline_->take(finding))
    finding.standing = std::max(finding.standing, Standing::known);
  if (finding.is_ignored()) finding.standing = Standing::suppressed;
  for (Suppression& entry : suppressions_) {
    if (!suppresses(entry, finding)) continue;
    ++entry.used;
    finding.standing = Standing::suppressed;
    return;
  }
}

void Filter::account(Report& report) const {
  report.suppressions = suppressions_;
  if (baseline_) report.gone_from_baseline = baseline_->unused();
}

}  // namespace mapsan
