#include "shadow/word_states.h"

#include <algorithm>
#include <cassert>
#include <mutex>
#include <span>
#include <utility>

namespace mapsan {
namespace {

AnyAddress round_down(AnyAddress address, std::size_t unit) {
  return address - (address.value() % unit);
}
AnyAddress round_up(AnyAddress address, std::size_t unit) {
  return round_down(address + (unit - 1), unit);
}

std::size_t leading_equal_states(const WordState* states, std::size_t count) {
  std::size_t equal = 1;
  const auto skip = [&](std::size_t step) __attribute__((always_inline)) {
    while (equal + step <= count && std::memcmp(states + equal - 1, states + equal, step) == 0)
      equal += step;
  };
  // Most runs are either short or long.
  if (count > 8 && std::memcmp(states, states + 1, 8) == 0) skip(256);
  skip(8);
  while (equal < count && states[equal] == states[0]) ++equal;
  return equal;
}

std::size_t kind_of_cause(WordState state) { return state.is_copy() ? 1 : 0; }

}  // namespace

WordStates::WordStates(Reserve reserve, WordState* in_one_array)
    : reserve_(reserve),
      in_one_array_(in_one_array),
      chunks_(static_cast<std::atomic<Chunk*>*>(
          reserve((std::size_t{1} << kAddressBits) / kChunk * sizeof(Chunk*)))) {}

// If two threads add the same chunk, one of them wastes addresses but no memory.
WordStates::Chunk& WordStates::add_chunk(AnyAddress address) {
  auto* made = static_cast<Chunk*>(reserve_(sizeof(Chunk)));
  Chunk* known = nullptr;
  return chunks_[address.value() / kChunk].compare_exchange_strong(known, made) ? *made : *known;
}

template <typename Visit>
[[gnu::always_inline]] inline void WordStates::for_each_chunk(AnyRange range, const Visit& visit) {
  while (!range.empty() && range.begin.value() >> kAddressBits == 0) {
    const std::size_t offset = range.begin.value() % kChunk;
    const std::size_t size = std::min(range.size, kChunk - offset);
    visit(chunk_of(range.begin), AnyRange{range.begin, size}, offset);
    range = {range.begin + size, range.size - size};
  }
}

WordStates::Run WordStates::first_long_run(AnyRange range) const {
  const std::size_t offset = range.begin.value() % kChunk;
  range.size = std::min(range.size, kChunk - offset);
  Chunk* chunk = find(range.begin);
  if (!chunk) return {range};
  if (!chunk->is_used[offset / kPage]) {
    std::size_t next = (offset / kPage) + 1;
    while (next * kPage < offset + range.size && !chunk->is_used[next]) ++next;
    return {{range.begin, std::min(range.size, (next * kPage) - offset)}};
  }
  const WordState* states = state_in(*chunk, range.begin);
  const std::size_t skipped = offset % kWord;
  const WordState first = WordState::from(states->bits());
  if (first == kMixed) {
    const WordState* bytes = &chunk->of_bytes[offset];
    return {{range.begin, leading_equal_states(bytes, std::min(range.size, kWord - skipped))},
            *bytes};
  }
  const std::size_t words =
      leading_equal_states(states, (skipped + range.size + kWord - 1) / kWord);
  return {{range.begin, std::min(range.size, (words * kWord) - skipped)}, first};
}

void WordStates::set_part_of_word(Chunk& chunk, AnyRange part, WordState state) {
  const std::scoped_lock held(parts_lock_);
  WordState& word = *state_in(chunk, part.begin);
  const WordState old = WordState::from(word.bits());
  if (old == state) return;
  const std::span bytes(&chunk.of_bytes[part.begin.value() % kChunk / kWord * kWord], kWord);
  if (old != kMixed) std::ranges::fill(bytes, old);
  std::ranges::fill(bytes.subspan(part.begin.value() % kWord, part.size), state);
  std::atomic_thread_fence(std::memory_order_release);
  word = std::cmp_equal(std::ranges::count(bytes, state), kWord) ? state : kMixed;
}

void WordStates::set(AnyRange range, WordState state) {
  for_each_chunk(range, [&](Chunk& chunk, AnyRange part, std::size_t offset) {
    for (std::size_t page = offset / kPage; page * kPage < offset + part.size; ++page) {
      if (!chunk.is_used[page]) chunk.is_used[page] = true;
      if (state.store_matters() && !chunk.is_worth_comparing[page])
        chunk.is_worth_comparing[page] = true;
    }
    const AnyAddress first = std::min(round_up(part.begin, kWord), part.end());
    const AnyAddress last = std::max(round_down(part.end(), kWord), first);
    if (part.begin < first) set_part_of_word(chunk, AnyRange::between(part.begin, first), state);
    if (last < part.end()) set_part_of_word(chunk, AnyRange::between(last, part.end()), state);
    WordState* states = state_in(chunk, first);
    const std::size_t count = (last - first) / kWord;
    if (count > 2) {
      std::memset(static_cast<void*>(states), state.bits(), count);
    } else if (count > 0) {
      states[0] = states[count - 1] = state;
    }
  });
  if (listener_) listener_(range, state.load_matters());
}

AnyRange WordStates::first_worth_comparing(AnyRange range) const {
  while (!range.empty()) {
    const std::size_t offset = range.begin.value() % kChunk;
    const AnyRange part{range.begin, std::min(range.size, kChunk - offset)};
    range = {part.end(), range.size - part.size};
    const Chunk* chunk = find(part.begin);
    if (!chunk) continue;
    const bool* all = chunk->is_worth_comparing.data();
    const std::size_t end = (offset + part.size + kPage - 1) / kPage;
    const auto find_page = [&](bool wanted, std::size_t from) {
      const void* found = std::memchr(all + from, wanted ? 1 : 0, end - from);
      return found ? static_cast<const bool*>(found) - all : end;
    };
    const std::size_t first = find_page(true, offset / kPage);
    if (first == end) continue;
    return part.intersection(
        {part.begin - offset + (first * kPage), (find_page(false, first) - first) * kPage});
  }
  return {};
}

void WordStates::expect_unseen_stores(AnyRange range, bool are_expected) {
  for_each_chunk(range, [&](Chunk& chunk, AnyRange part, std::size_t offset) {
    for (std::size_t page = offset / kPage; page * kPage < offset + part.size; ++page)
      chunk.is_worth_comparing[page] = are_expected;
  });
}

void WordStates::forget(AnyRange range) {
  const AnyAddress end = round_up(range.end(), kWord);
  for (AnyAddress at = round_down(range.begin, kWord); at < end;) {
    Chunk* chunk = find(at);
    const AnyAddress next = std::min(end, round_up(at + 1, chunk ? kPage : kChunk));
    bool* is_used = chunk ? &chunk->is_used[at.value() % kChunk / kPage] : nullptr;
    if (is_used && *is_used) {
      std::memset(static_cast<void*>(state_in(*chunk, at)), 0, (next - at) / kWord);
      if (next - at == kPage) *is_used = false;
      if (listener_) listener_(AnyRange::between(at, next), false);
    }
    at = next;
  }
}

void WordStates::swap(AnyRange one, AnyAddress other) {
  assert(one.begin.value() % kWord == other.value() % kWord);
  while (!one.empty()) {
    // A run is looked for only so far, or a long one would be gone through once for each short one.
    const Run first = first_run({one.begin, std::min(one.size, 16 * kPage)});
    for_each_run({other, first.range.size}, [&](AnyRange second, WordState state) {
      set({one.begin + (second.begin - other), second.size}, state);
      set(second, first.state);
    });
    one = {first.range.end(), one.size - first.range.size};
    other = other + first.range.size;
  }
}

// Zeros are common, and take no memory if they are not written.
void WordStates::keep_values(AnyRange range, const std::byte* values) {
  for_each_chunk(range, [&](Chunk& chunk, AnyRange part, std::size_t offset) {
    const auto keep = [&](std::size_t size) __attribute__((always_inline)) {
      const std::byte* from = values + (part.begin - range.begin);
      if (std::memcmp(&chunk.values[offset], from, size) != 0)
        std::memcpy(&chunk.values[offset], from, size);
    };
    // With a size that is known here, neither needs a call.
    part.size == 2 * kWord ? keep(2 * kWord) : part.size == kWord ? keep(kWord) : keep(part.size);
  });
}

bool WordStates::has_kept_values(AnyRange range, const std::byte* values) const {
  bool same = true;
  const_cast<WordStates*>(this)->for_each_chunk(range, [&](Chunk& chunk, AnyRange part,
                                                           std::size_t offset) {
    same &= std::memcmp(&chunk.values[offset], values + (part.begin - range.begin), part.size) == 0;
  });
  return same;
}

void WordStates::set_cause(AnyRange range, WordState state, Cause cause) {
  for_each_chunk(range, [&](Chunk& chunk, AnyRange part, std::size_t offset) {
    const std::size_t kind = kind_of_cause(state);
    for (const std::size_t end = offset + part.size; offset < end;) {
      if (const std::size_t words = offset % kWord == 0 ? (end - offset) / kWord : 0; words > 2) {
        std::fill_n(&chunk.causes[kind][offset / kWord], words, cause);
        offset += words * kWord;
        continue;
      }
      const std::size_t count = std::min(end - offset, kWord - (offset % kWord));
      Cause& of_word = chunk.causes[kind][offset / kWord];
      if (count < kWord && of_word == kSplitCause) {
        std::fill_n(&chunk.causes_of_bytes[kind][offset], count, cause);
      } else {
        of_word = cause;
      }
      offset += count;
    }
  });
}

void WordStates::split_cause(AnyAddress in_word, WordState state) {
  Chunk& chunk = chunk_of(in_word);
  const std::size_t word = in_word.value() % kChunk / kWord;
  Cause& of_word = chunk.causes[kind_of_cause(state)][word];
  const Cause old = of_word;
  if (old == kSplitCause) return;
  std::fill_n(&chunk.causes_of_bytes[kind_of_cause(state)][word * kWord], kWord, old);
  std::atomic_thread_fence(std::memory_order_release);
  of_word = kSplitCause;
}

Cause WordStates::cause(AnyAddress byte, WordState state) const {
  const Chunk* chunk = find(byte);
  if (!chunk) return 0;
  const std::size_t offset = byte.value() % kChunk;
  const Cause of_word = chunk->causes[kind_of_cause(state)][offset / kWord];
  return of_word == kSplitCause ? chunk->causes_of_bytes[kind_of_cause(state)][offset] : of_word;
}

std::size_t WordStates::with_same_cause(AnyRange range, WordState state) const {
  const Cause first = cause(range.begin, state);
  std::size_t count = 1;
  while (count < range.size && cause(range.begin + count, state) == first) ++count;
  return count;
}

void WordStates::set_harmless(AnyRange range, unsigned bytes) {
  for_each_chunk(range, [&](Chunk& chunk, AnyRange part, std::size_t offset) {
    for (const std::size_t end = offset + part.size; offset < end;) {
      const std::size_t count = std::min(end - offset, kWord - (offset % kWord));
      const unsigned own = ((1U << count) - 1) << (offset % kWord);
      const unsigned wanted = (bytes << (offset % kWord)) & own;
      const std::atomic_ref word(chunk.harmless[offset / kWord]);
      if (const unsigned wrong = (word.load(std::memory_order_relaxed) & own) ^ wanted)
        count == kWord ? word.store(wanted, std::memory_order_relaxed)
                       : static_cast<void>(word.fetch_xor(wrong, std::memory_order_relaxed));
      bytes >>= count;
      offset += count;
    }
  });
}

void WordStates::for_each_table(AnyRange range, void (*visit)(AnyRange table)) {
  for_each_chunk(range, [&](Chunk& chunk, AnyRange part, std::size_t offset) {
    const std::size_t words = part.size / kWord;
    visit({AnyAddress(state_in(chunk, part.begin)), words});
    visit({AnyAddress(&chunk.values[offset]), part.size});
    visit({AnyAddress(&chunk.of_bytes[offset]), part.size});
    visit({AnyAddress(&chunk.harmless[offset / kWord]), words});
    for (auto& causes : chunk.causes)
      visit({AnyAddress(&causes[offset / kWord]), words * sizeof(Cause)});
    for (auto& causes : chunk.causes_of_bytes)
      visit({AnyAddress(&causes[offset]), part.size * sizeof(Cause)});
  });
}

bool WordStates::is_harmless(AnyAddress byte) const {
  const Chunk* chunk = find(byte);
  return chunk &&
         (chunk->harmless[byte.value() % kChunk / kWord] >> (byte.value() % kWord) & 1) != 0;
}

}  // namespace mapsan
