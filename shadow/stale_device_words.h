#pragma once

#include <vector>

#include "shadow/word_states.h"

// The record of words for a device copy, while a kernel that is not rebuilt runs. Words are counted from the
// start of the copy. A stale word becomes current when the kernel is seen to store to it, and unsure when such a
// store would go unseen.
namespace mapsan::stale_device_words {

// The bytes of `word` that are not `certain` are stale only for a read of all of the word.
void mark(WordStates& states, DeviceRange word, DeviceRange certain);
// The runs of stale words, or of the bytes among them that are stale even if they are read alone.
std::vector<DeviceRange> words_in(const WordStates& states, DeviceRange range);
std::vector<DeviceRange> bytes_in(const WordStates& states, DeviceRange range);
// The runs that were stale, and that the kernel has written or may have written.
std::vector<DeviceRange> maybe_written_in(const WordStates& states, DeviceRange range);

// These are safe in a signal handler.

// `read` is the part of `word` that is read.
bool is_stale(const WordStates& states, DeviceRange word, DeviceRange read);
// Gives the value to the stale words in the range.
void end(WordStates& states, DeviceRange words, Value value);

}  // namespace mapsan::stale_device_words
