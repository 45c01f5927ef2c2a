#include "shadow/stale_device_words.h"

namespace mapsan::stale_device_words {
namespace {

constexpr WordState kStaleOnDevice = on_device(Value::stale);

void append_run(std::vector<DeviceRange>& runs, AnyRange next) {
  const DeviceAddress begin(next.begin.value());
  if (runs.empty() || runs.back().end() != begin) runs.push_back({begin, 0});
  runs.back().size += next.size;
}

}  // namespace

void mark(WordStates& states, DeviceRange word, DeviceRange certain) {
  const unsigned bytes =
      certain.empty() ? 0 : ((1U << certain.size) - 1) << (certain.begin - word.begin);
  states.set_harmless(any_side(word), ~bytes);
  states.set(any_side(word), kStaleOnDevice);
}

std::vector<DeviceRange> words_in(const WordStates& states, DeviceRange range) {
  std::vector<DeviceRange> runs;
  states.for_each_run(any_side(range), [&](AnyRange run, WordState state) {
    if (state == kStaleOnDevice) append_run(runs, run);
  });
  return runs;
}

std::vector<DeviceRange> bytes_in(const WordStates& states, DeviceRange range) {
  std::vector<DeviceRange> runs;
  for (const DeviceRange words : words_in(states, range)) {
    for (AnyAddress at = any_side(words).begin; at < any_side(words).end(); at = at + 1) {
      if (!states.is_harmless(at)) append_run(runs, {at, 1});
    }
  }
  return runs;
}

std::vector<DeviceRange> maybe_written_in(const WordStates& states, DeviceRange range) {
  std::vector<DeviceRange> runs;
  states.for_each_run(any_side(range), [&](AnyRange run, WordState state) {
    if (state.on_device() && state != kStaleOnDevice) append_run(runs, run);
  });
  return runs;
}

bool is_stale(const WordStates& states, DeviceRange word, DeviceRange read) {
  const AnyRange bytes = any_side(read);
  if (states.at(bytes.begin) != kStaleOnDevice) return false;
  for (AnyAddress at = bytes.begin; at < bytes.end(); at = at + 1) {
    if (read == word || !states.is_harmless(at)) return true;
  }
  return false;
}

void end(WordStates& states, DeviceRange words, Value value) {
  states.for_each_run(any_side(words), [&](AnyRange run, WordState state) {
    if (state == kStaleOnDevice) states.set(run, on_device(value));
  });
}

}  // namespace mapsan::stale_device_words
