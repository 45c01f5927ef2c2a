#include "reporters/filter.h"

#include <algorithm>

#include "reporters/files.h"
#include "reporters/fingerprint.h"
#include "reporters/json.h"
#include "reporters/suppressions.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// A leak stands for all items of its directive, and is named after whichever comes first.
std::string baseline_key(Finding finding) {
  if (finding.rule == Rule::leak) finding.variable.clear();
  return rough_identity(finding);
}

}  // namespace

Filter::Filter(const Options& options, PipedInputs& piped) {
  for (const std::string& file : options.suppressions) {
    const std::string path = expand_path(file);
    std::ranges::move(
        parse_suppressions(read_input(path, caps::kLongestSuppressionFile, piped), path),
        std::back_inserter(suppressions_));
  }
  if (options.baseline.empty()) return;
  baseline_.emplace();
  const std::string path = expand_path(options.baseline);
  for (const Finding& finding :
       parse_report(read_input(path, caps::kLongestReport, piped), path).findings) {
    if (finding.standing == Standing::suppressed) continue;
    Known known{line_text(finding), directive_name(finding)};
    if (finding.item.number != ListItem::kNotRecorded)
      known.member_or_item = member_or_item(finding);
    baseline_->emplace(baseline_key(finding), std::move(known));
  }
}

bool Filter::take_from_baseline(const Finding& finding) {
  if (!baseline_) return false;
  const std::string identity = baseline_key(finding);
  const std::string place = identity + '\n' + place_key(finding.location);
  if (covered_.contains(place)) return true;
  const auto [first, last] = baseline_->equal_range(identity);
  const std::string text = line_text(finding);
  const std::string part = member_or_item(finding);
  const auto is_of_part = [&](const Known& old) {
    return old.member_or_item.value_or(part) == part || finding.rule == Rule::leak;
  };
  auto found = std::find_if(first, last, [&](const auto& old) {
    return is_of_part(old.second) && old.second.line == text;
  });
  // The directive's other items may have changed.
  if (const std::optional<std::string> directive = directive_name(finding);
      directive && found == last) {
    found = std::find_if(first, last, [&](const auto& old) {
      // gfortran may place a directive at its last line, which has no name.
      const std::optional<std::string>& name = old.second.directive;
      return is_of_part(old.second) && name &&
             (name == directive || name->empty() || directive->empty());
    });
  }
  // One of the two runs may not have had the source.
  if (found == last) {
    found = std::find_if(first, last, [&](const auto& old) {
      return is_of_part(old.second) && (old.second.line.empty() || text.empty());
    });
  }
  if (found == last) return false;
  if (!found->second.member_or_item && !part.empty()) covered_.insert(place);
  baseline_->erase(found);
  return true;
}

void Filter::set_standing(Finding& finding) {
  if (baseline_ && finding.standing == Standing::known) finding.standing = Standing::open;
  if (take_from_baseline(finding)) finding.standing = std::max(finding.standing, Standing::known);
  for (Suppression& entry : suppressions_) {
    if (!suppresses(entry, finding)) continue;
    ++entry.used;
    finding.standing = Standing::suppressed;
    return;
  }
}

void Filter::account(Report& report) const {
  report.suppressions = suppressions_;
  if (baseline_) report.gone_from_baseline = baseline_->size();
}

}  // namespace mapsan
