#pragma once

#include "observe/instructions/trapped.h"

// A copy of an instruction that has met a closed page calls the gate, with a GateFrame on the stack.
extern "C" {
// Changes no register and no flag. It needs x86-64.
[[gnu::visibility("hidden")]] void mapsan_gate();
// The gate calls this for an access that may matter, with all registers saved.
[[gnu::visibility("hidden")]] mapsan::GateFrame::Outcome mapsan_look_closely(
    mapsan::GateFrame& frame);
}
