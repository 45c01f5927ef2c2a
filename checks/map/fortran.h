#pragma once

#include "checks/context.h"
#include "checks/finding.h"
#include "shadow/plan.h"

// Causes that only Fortran programs have.
namespace mapsan {

// For an item that `is_undefined`, and for one that `has_reversed_bounds`.
Finding undefined_pointer(const Plan& plan, const Item& item);
Finding reversed_bounds(const Plan& plan, const Item& item);
// If storage that is not present is a temporary of the compiler's, or was named in a clause too early, this adds
// that to the finding and replaces its fix.
void explain_absence(const Context& context, HostRange storage, const std::string& name,
                     Finding& finding);

}  // namespace mapsan
