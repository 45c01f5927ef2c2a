#include "reporters/verdict.h"

#include <algorithm>

namespace mapsan {

bool fails(const Unchecked& gap, const Options& options) {
  return gap.fails_strict && options.strict && options.fail_on;
}

std::string_view lack_of_offloading(const Report& report) {
  const bool unseen =
      report.constructs == 0 && std::ranges::any_of(report.unchecked, &Unchecked::fails_strict);
  return unseen ? "no offloading could be checked" : "nothing was offloaded";
}

bool lacks_exact_check(const Report& report, const Options& options) {
  return options.require_exact && report.accesses() != Accesses::all;
}

std::string_view fault_of_run(const Report& report, const Options& options) {
  if (options.require_offload && !report.offloaded()) return lack_of_offloading(report);
  if (lacks_exact_check(report, options)) return "not every access was checked";
  if (report.cut_short()) return "the run did not finish";
  const bool missed = std::ranges::any_of(
      report.unchecked, [&](const Unchecked& gap) { return fails(gap, options); });
  return missed ? "a part of the run could not be checked" : "";
}

bool fails(const Report& report, const Options& options) {
  if (!options.fail_on)
    return (options.require_offload && !report.offloaded()) || lacks_exact_check(report, options);
  return report.reaches(*options.fail_on) || !fault_of_run(report, options).empty();
}

}  // namespace mapsan
