#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "shadow/caps.h"
#include "shadow/spin_lock.h"
#include "shadow/word_state.h"

namespace mapsan {

// The state of every word of the process, and the notes on those that must not be read. A word whose bytes
// differ has a state for each byte.
//
// Threads may use different bytes at once. Nothing here allocates but through `Reserve`, so a signal
// handler may use it too, unless it has interrupted `set`.
class WordStates {
 public:
  static constexpr std::size_t kWord = 4;
#ifdef __aarch64__
  static constexpr int kAddressBits = 48;
#else
  static constexpr int kAddressBits = 47;
#endif
  static constexpr std::size_t kAllAddresses = std::size_t{1} << kAddressBits;
  static constexpr std::size_t kAllStates = kAllAddresses / kWord;

  // Gives zeros that take no memory until they are written. It does not return if there are none.
  using Reserve = void* (*)(std::size_t size);

  // `in_one_array` has kAllStates of such zeros, for rebuilt code to read. It may be null.
  WordStates(Reserve reserve, WordState* in_one_array);

  struct Run {
    AnyRange range;
    WordState state;
  };
  // The bytes from the beginning of a range that is not empty, as far as they have the same state.
  [[nodiscard]] Run first_run(AnyRange range) const {
    if (range.size <= 2 * kWord && in_one_array_ && range.end().value() >> kAddressBits == 0) {
      const WordState* first = in_one_array_ + (range.begin.value() / kWord);
      const WordState* last = in_one_array_ + ((range.end().value() - 1) / kWord);
      const WordState state = WordState::from(first->bits());
      if (*first == *last && last - first < 2 && state != kMixed) return {range, state};
    }
    return first_long_run(range);
  }
  // `visit` may change the states of the run that it is given.
  template <typename Visit>
  void for_each_run(AnyRange range, const Visit& visit) const {
    while (!range.empty()) {
      const Run run = first_run(range);
      visit(run.range, run.state);
      range = {run.range.end(), range.size - run.range.size};
    }
  }
  [[nodiscard]] WordState at(AnyAddress byte) const { return first_run({byte, 1}).state; }

  // These two are for a record in one array, and call nothing.
  [[nodiscard]] const WordState* in_one_array() const { return in_one_array_; }
  [[nodiscard]] WordState of_byte(std::uintptr_t address) const {
    const WordState word = in_one_array_[address / kWord];
    return word == kMixed ? find(AnyAddress(address))->of_bytes[address % kChunk] : word;
  }

  // From now on `listener` hears of each change. It is told whether loads of the bytes may matter now.
  void tell_of_changes(void (*listener)(AnyRange range, bool may_be_bad)) { listener_ = listener; }

  // A page is worth comparing if it may have a word whose stores matter, and a store there may have gone
  // unseen. A change of state makes it so. The first gives the first such pages in the range, cut to the range.
  [[nodiscard]] AnyRange first_worth_comparing(AnyRange range) const;
  void expect_unseen_stores(AnyRange range, bool are_expected = true);

  void set(AnyRange range, WordState state);
  // Makes all words that the range touches the host's and current. It is quick where they are so already.
  void forget(AnyRange range);
  // The two ranges must not overlap, and must begin at the same place in a word. The notes stay.
  void swap(AnyRange one, AnyAddress other);

  // The states of the words that the range touches, with the bits of WordState that say what has been noted.
  // Only for a record in one array.
  [[nodiscard]] std::span<std::uint8_t> with_noted_bits(AnyRange range) {
    const std::size_t first = range.begin.value() / kWord;
    return {reinterpret_cast<std::uint8_t*>(in_one_array_) + first,
            ((range.end().value() + kWord - 1) / kWord) - first};
  }

  // The notes. They mean something only while a word's state needs them.

  // Notes the values that the bytes have now, or are about to get.
  void keep_values(AnyRange range, const std::byte* values);
  // They go on to the end of the page.
  [[nodiscard]] const std::byte* kept_values(AnyAddress first) {
    return &chunk_of(first).values[first.value() % kChunk];
  }
  [[nodiscard]] bool has_kept_values(AnyRange range, const std::byte* values) const;
  // A word has one cause for its copied bytes, and one for the others.
  void set_cause(AnyRange range, WordState state, Cause cause);
  // Gives each byte of the word a cause of its own, until the whole word gets one again. No other thread may
  // set a cause in that word meanwhile.
  void split_cause(AnyAddress in_word, WordState state);
  [[nodiscard]] Cause cause(AnyAddress byte, WordState state) const;
  // The number of bytes at the beginning of a range that have the same cause.
  [[nodiscard]] std::size_t with_same_cause(AnyRange range, WordState state) const;
  // Notes which bytes happen to have the value that they should have. There is no other side to compare
  // a dropped word or a copy with. Each bit is for one byte, and there are at most 16.
  void set_harmless(AnyRange range, unsigned bytes);
  [[nodiscard]] bool is_harmless(AnyAddress byte) const;

  // Calls `visit` with the memory that holds the states and the notes of the range.
  void for_each_table(AnyRange range, void (*visit)(AnyRange table));

  // The other threads are gone, and may have been inside `set`.
  void after_fork_in_child() { parts_lock_.unlock(); }

 private:
  static constexpr std::size_t kChunk = std::size_t{1} << 24;
  static constexpr std::size_t kPage = 4096;
  static constexpr WordState kMixed = on_host(Value::mixed);
  static constexpr Cause kSplitCause = UINT16_MAX;
  static_assert(caps::kMostCauses < kSplitCause);

  // For kChunk bytes of the process. Only the pages of it that are written take memory.
  struct Chunk {
    std::array<WordState, kChunk> of_bytes;
    std::array<std::uint8_t, kChunk / kWord> harmless;
    std::array<WordState, kChunk / kWord> own_states;
    // Whether a page of the process may have any state but the first.
    std::array<bool, kChunk / kPage> is_used;
    std::array<bool, kChunk / kPage> is_worth_comparing;
    std::array<std::array<Cause, kChunk / kWord>, 2> causes;
    std::array<std::array<Cause, kChunk>, 2> causes_of_bytes;
    std::array<std::byte, kChunk> values;
  };

  [[nodiscard]] Run first_long_run(AnyRange range) const;
  [[nodiscard]] Chunk* find(AnyAddress address) const {
    return address.value() >> kAddressBits == 0
               ? chunks_[address.value() / kChunk].load(std::memory_order_acquire)
               : nullptr;
  }
  Chunk& chunk_of(AnyAddress address) {
    Chunk* known = find(address);
    return known ? *known : add_chunk(address);
  }
  Chunk& add_chunk(AnyAddress address);
  [[nodiscard]] WordState* state_in(Chunk& chunk, AnyAddress address) const {
    return in_one_array_ ? in_one_array_ + (address.value() / kWord)
                         : &chunk.own_states[address.value() % kChunk / kWord];
  }
  // Calls `visit` with each chunk, the part of the range in it, and the offset of that part in the chunk.
  template <typename Visit>
  void for_each_chunk(AnyRange range, const Visit& visit);
  void set_part_of_word(Chunk& chunk, AnyRange part, WordState state);

  Reserve reserve_;
  WordState* in_one_array_;
  std::atomic<Chunk*>* chunks_;
  void (*listener_)(AnyRange range, bool may_be_bad) = nullptr;
  SpinLock parts_lock_;
};

}  // namespace mapsan
