#pragma once

#include "compiler/gcc/outline.h"

namespace mapsan::rebuilt {

// gfortran leaves some variables of derived type out of the kernels that use them. This maps them as it does any
// other variable, and returns the notes that say so.
std::string map_whole_objects(const Statement& kernel);

// GCC maps the storage of a firstprivate scalar argument, so a kernel would get the device's value where that is
// present. This makes the argument refer to a copy of its value during the kernel.
void copy_scalar_arguments(const Statement& kernel);

// The variables that contained procedures use lie in one record. GCC maps all of that as well as those that a kernel
// uses, which fails if one is present. The kernel needs the record only to call such a procedure.
void drop_unused_frame(const Statement& kernel);

}  // namespace mapsan::rebuilt
