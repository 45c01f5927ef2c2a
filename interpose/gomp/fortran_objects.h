#pragma once

#include "interpose/gomp/calls.h"
#include "interpose/gomp/runtime.h"

namespace mapsan::gomp {

// gfortran passes its own records as if they were the program's data, and leaves out objects that a kernel
// needs. This makes the items of a construct on a virtual device what the specifications say.
void amend_fortran_objects(GompRuntime& runtime, const Call& call, Construct& construct);

}  // namespace mapsan::gomp
