#pragma once

#include <string_view>

#include "options/options.h"
#include "reporters/report.h"

// Whether a run fails. The exit status, the summary, SARIF and JUnit all ask here.
namespace mapsan {

bool fails(const Unchecked& gap, const Options& options);
// How to put it that the report has no construct on a device.
std::string_view lack_of_offloading(const Report& report);
bool lacks_exact_check(const Report& report, const Options& options);
// What is wrong with the run itself, whatever its findings are; empty if nothing is.
std::string_view fault_of_run(const Report& report, const Options& options);
bool fails(const Report& report, const Options& options);

}  // namespace mapsan
