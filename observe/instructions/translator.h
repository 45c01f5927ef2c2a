#pragma once

#include "observe/instructions/trapped.h"

namespace mapsan {

// As for mapsan_create_traps. Null if the system refuses the memory.
Translator* make_translator(void (*gate)());

}  // namespace mapsan
