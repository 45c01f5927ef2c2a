// The optimiser removes both the kernel's store and the host's load of a lost scalar, so the compiler's plugin
// finds them before it does.
#include "checks/access/scalars.h"

#include <fmt/core.h>

#include <algorithm>

namespace mapsan {
namespace {

Location on_line(const Site* site, int line) {
  Location location = at(site);
  location.line = line;
  location.column = 0;
  return location;
}

std::string fix_of(const Site* site, const LostScalar& scalar) {
  const bool accumulates =
      scalar.how != LostScalar::How::reduced && !scalar.update.empty() && scalar.update != "?";
  const std::string reduction = fmt::format("reduction({}: {})", scalar.update, scalar.name);
  const std::string copy =
      is_openacc(site) ? fmt::format("copy({}) to the directive", scalar.name)
                       : fmt::format("map(tofrom: {}) to the target directive", scalar.name);
  return fmt::format(
      "add {}{}, or firstprivate({}) if the old value is meant", copy,
      accumulates ? fmt::format(" and, if its loop is parallel, {} to the loop", reduction) : "",
      scalar.name);
}

}  // namespace

void check_lost_scalars(const Construct& kernel, const KernelRaces& run, Results& results) {
  for (const LostScalar& scalar : kernel.notes.lost_scalars()) {
    const std::string name(scalar.name);
    if (scalar.how == LostScalar::How::passed && std::ranges::count(run.changed_scalars, name) == 0)
      continue;
    const auto race = std::ranges::find_if(results.findings, [&](const Finding& each) {
      return each.rule == Rule::kernel_race && each.variable == name;
    });
    if (race != results.findings.end()) {
      if (!is_openacc(kernel.site))
        race->fix += fmt::format(
            ". The kernel gets {0} by value, so also add map(tofrom: {0}) to the target directive",
            name);
      continue;
    }
    Finding finding{.rule = Rule::lost_scalar_write,
                    .severity = Severity::warning,
                    .message = fmt::format(
                        "{} is passed to this kernel by value, so {} is lost", name,
                        scalar.how == LostScalar::How::reduced ? "the result of its reduction"
                                                               : "what the kernel stores in it"),
                    .variable = name,
                    .device = kernel.device,
                    .location = at(kernel.site),
                    .related = {{"written here",
                                 fmt::format("the kernel's own copy of {} is written here", name),
                                 on_line(kernel.site, scalar.written_line)}},
                    .fix = fix_of(kernel.site, scalar)};
    if (scalar.read_line != 0) {
      finding.related.push_back({"read here", fmt::format("the old value of {} is read here", name),
                                 on_line(kernel.site, scalar.read_line)});
    }
    results.add(std::move(finding));
  }
}

}  // namespace mapsan
