#pragma once

#include "compiler/gcc/accesses.h"

// What the check for races needs to know of a function's loads and stores.
namespace mapsan::rebuilt {

// The note of each access that threads could race on. See parallelism.h.
std::map<gimple*, std::string> notes_of(const Accesses& accesses);
// The step that a call of libgomp is, or null.
const Routine* gomp_routine(std::string_view name);

}  // namespace mapsan::rebuilt
