#pragma once

#include "observe/pages/closed_pages.h"
#include "shadow/source.h"

// Takes the accesses to closed pages to the record of words, as the calls of rebuilt code take theirs. The
// functions are safe in a signal handler, and do nothing for mapsan's own accesses.
namespace mapsan::pages {

// Before an instruction makes its access. Returns whether `watch_copy` must follow the access.
bool judge_instruction(Trapped& trapped, AnyRange range);
// After a store, which may have put stale or unset values into host storage whose pages cannot be closed.
void watch_copy(AnyRange target, std::uintptr_t pc);
// Whether a closed page or a watchpoint waits for a load from the range.
bool needs_judging(AnyRange source);
// The next three are for whole ranges, and for the code at the return address `pc`. The first moves the bytes too.
void carry_out_copy(AnyAddress to, AnyRange from, std::uintptr_t pc);
void judge_fill(AnyRange range, std::uintptr_t pc);
void judge_read(AnyRange range, std::uintptr_t pc);
// The result of a comparison has been decided by the first byte of the range.
void judge_difference(AnyRange rest, std::uintptr_t pc);

// Enters the stores that the gate has let pass in the record. Not for a signal handler.
void enter_stores();
void after_fork_in_child();
// Leaves the pages open although they have stale words, which from then on count as maybe stored to.
void give_up(AnyRange range, bool for_good = false);
// Whether that has happened to a stale or unset word since the last call.
bool take_given_up();

}  // namespace mapsan::pages
