#pragma once

#include <new>

#include "checks/finding.h"
#include "shadow/model.h"

// The record of words for a program that is not rebuilt. Its addresses are reserved only when a word gets a
// state, and the program goes on if the system refuses them.
namespace mapsan::word_record {

// Makes the record if there is none. It throws std::bad_alloc, as does giving a state to a word far from all others.
WordStates& states_of(Model& model);
// The bytes get the state of memory that was never mapped, and the record gives back its memory for them.
void forget(WordStates& states, AnyRange range);
void say_that_there_is_no_room(Results& results);

// Returns early, and says so in the results, if the record has no room for the change.
template <typename Change>
void try_to_change(Results& results, const Change& change) {
  try {
    change();
  } catch (const std::bad_alloc&) {
    say_that_there_is_no_room(results);
  }
}

}  // namespace mapsan::word_record
