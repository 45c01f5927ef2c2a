#pragma once

#include "checks/finding.h"
#include "shadow/construct.h"
#include "shadow/kernel_race.h"

namespace mapsan {

// lost-scalar-write, after the races of the same run have been added to the results.
void check_lost_scalars(const Construct& kernel, const KernelRaces& run, Results& results);

}  // namespace mapsan
