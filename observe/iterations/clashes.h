#pragma once

#include "observe/iterations/race_watch.h"

// Collects the clashes of a kernel. The thread must be InRaceWatch.
namespace mapsan::rebuilt {

// Takes the variable and the update from an access's note.
void describe(Clash& clash, const char* note);
// Keeps one clash for each two instructions, relation and array. Returns whether more of them would say nothing new.
bool keep(WatchedKernel& kernel, Clash clash);
// See Step::carried_scalar.
void note_carried_scalar(WatchedThread& thread, const char* note, std::uintptr_t where,
                         std::uintptr_t pc);

}  // namespace mapsan::rebuilt
