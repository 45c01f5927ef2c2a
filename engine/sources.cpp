#include "engine/sources.h"

#include <filesystem>

#include "checks/access/scalars.h"
#include "engine/dispatch.h"
#include "process/directives.h"
#include "process/locate.h"
#include "reporters/files.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// Such as .f, .F90 and .for.
bool is_fortran(const Location& location) {
  const std::string ending = std::filesystem::path(location.file).extension();
  return ending.starts_with(".f") || ending.starts_with(".F");
}

std::unique_ptr<KernelSource> read_source(const Location& location) try {
  if (location.line == 0 || !std::filesystem::is_regular_file(location.path())) return {};
  return std::make_unique<KernelSource>(read_file(location.path(), caps::kLongestSourceFile));
} catch (const std::exception&) {
  return {};
}

}  // namespace

std::optional<bool> KernelSources::has_atomics(const Site& kernel) {
  const auto [known, is_new] = has_atomics_.try_emplace(&kernel);
  if (is_new) {
    const Location location = place_of_directive(symbols_, kernel);
    known->second = kernel_has_atomics(location.path(), location.line);
  }
  return known->second;
}

void KernelSources::check_scalars(Dispatch& dispatch, const Plan& plan) {
  const Site* site = plan.construct.site;
  if (dispatch.state.options.level != Level::access || !site || is_openacc(site) ||
      !passes_by_value(plan.construct) || !scalars_checked_.insert(site).second)
    return;
  const Location location = place_of_directive(symbols_, *site);
  const auto [file, is_new] = files_.try_emplace(location.path());
  if (is_new && !is_fortran(location)) file->second = read_source(location);
  if (const KernelSource* source = file->second.get()) {
    check_lost_scalars(dispatch.context, plan.construct, *source, location.line, dispatch.results);
  } else {
    dispatch.results.unchecked.push_back(
        {"lost-scalar-write", "it needs -g, and source files in C or C++ that can be read"});
  }
}

}  // namespace mapsan
