#pragma once

#include "compiler/gcc/outline.h"

// Adds the steps of parallelism.h to a function that still has its directives.
namespace mapsan::rebuilt {

// openmp_steps.cpp. It also takes the routines and the atomic constructs of both languages.
void add_openmp_steps(const Outline& outline);
void add_iteration(const Statement& loop);

// openacc_steps.cpp
void add_openacc_steps(const Outline& outline);

}  // namespace mapsan::rebuilt
