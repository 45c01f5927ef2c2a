#pragma once

#include "shadow/tasks.h"

namespace mapsan::gomp {

// GCC's list of dependences, which may be null.
Dependences decode_dependences(void* const* list);
// Has libgomp wait for the tasks that a depend clause names. mapsan's own order of tasks stays as it is.
void wait_in_libgomp(void** depend);

}  // namespace mapsan::gomp
