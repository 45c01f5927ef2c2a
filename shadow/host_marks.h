#pragma once

#include <atomic>
#include <optional>

#include "shadow/byte_marks.h"
#include "shadow/word_states.h"

namespace mapsan {

// The part of the record of words that is about one array on the host, for a program that is not
// rebuilt. It keeps no state of its own. A byte is marked if a store would change its state, and it
// is not noted as harmless.
//
// The constructor, `mark`, `change` and `clear_all` are called one at a time. Signal handlers may use the rest.
class HostMarks {
 public:
  // Reserves all that the record needs for the storage, so nothing after this can fail.
  HostMarks(WordStates& states, HostRange storage);

  [[nodiscard]] WordStates& states() const { return states_; }
  [[nodiscard]] HostRange storage() const { return storage_; }

  // `bytes` are of the same storage. Each word that has one of them loses its other marks.
  void mark(const ByteMarks& bytes, Value value);
  void change(Value from, Value to);
  // Returns whether any were marked.
  bool clear(HostRange range);
  void clear_all();
  // Calls `visit` with the memory that holds the states and the notes of the whole pages in the range.
  static void for_each_table(WordStates& states, AnyRange range, void (*visit)(AnyRange table));

  [[nodiscard]] WordState state_at(HostAddress byte) const {
    return any_in({byte, 1}) ? states_.at(AnyAddress(byte.value())) : WordState();
  }
  [[nodiscard]] std::optional<HostAddress> first_in(HostRange range) const;
  [[nodiscard]] std::optional<HostAddress> last_in(HostRange range) const;
  [[nodiscard]] bool any_in(HostRange range) const { return first_in(range).has_value(); }
  [[nodiscard]] bool any() const { return any_in(storage_); }
  // The word that holds the byte, counted from the start of the storage as on the device.
  [[nodiscard]] HostRange word_of(HostAddress byte) const {
    return storage_.intersection(
        {storage_.begin + ((byte - storage_.begin) / kWord * kWord), kWord});
  }

  // Set by a trap that has cleared marks, until the mapping's contents have been told.
  std::atomic<bool> cleared_by_trap = false;
  // Set when a marked byte has been read, or could have been read unseen.
  std::atomic<bool> may_be_read = false;

 private:
  static constexpr std::size_t kWord = WordStates::kWord;
  // The states of eight words are handled as one number.
  static constexpr std::size_t kGroup = 8 * kWord;

  struct Group;
  // Calls `visit` with each group that overlaps the range and may have marks, until it returns false.
  template <typename Visit>
  void for_each_group(HostRange range, bool backwards, const Visit& visit) const;
  [[nodiscard]] Group group_at(HostAddress begin) const;
  // The words that hold nothing but the storage.
  [[nodiscard]] HostRange whole_words() const;

  WordStates& states_;
  HostRange storage_;
};

// As WordStates::forget, but the other bytes of the first word and of the last keep their states.
void forget_bytes(WordStates& states, AnyRange range);

}  // namespace mapsan
