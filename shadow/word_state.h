#pragma once

#include <cstdint>

#include "shadow/address.h"

namespace mapsan {

// Bytes of this process, which may be the host's or those of a device that runs in it.
using AnyAddress = Address<struct AnySide>;
using AnyRange = Range<AnySide>;

template <typename Side>
constexpr AnyRange any_side(Range<Side> range) {
  return {AnyAddress(range.begin.value()), range.size};
}

// What is known of the value in a word.
enum class Value : std::uint8_t {
  // No other copy is newer. Memory that was never mapped is like this.
  current,
  // A kernel's own memory, such as its stack. It becomes the host's again when the host uses it.
  scratch,
  // The other side has the same value.
  equal,
  // The other side may have another value, and it is not known which is newer.
  unsure,
  // The other side has a newer value.
  stale,
  // Likewise, but this value had not been copied to the other side either.
  superseded,
  // The device had a newer value, and that is gone. For the device's words, see kLeftInBlock.
  dropped,
  // Device memory that nothing has written.
  unset,
  // These two have been copied from a word that was stale, dropped or unset.
  copy_of_stale,
  copy_of_unset,
  // A nowait construct copies it back, and nothing has waited for that.
  not_awaited,
  // The bytes of the word have different states.
  mixed,
};

// A Value and a side, in the one byte that rebuilt code tests.
class WordState {
 public:
  static constexpr std::uint8_t kOnDevice = 1;
  static constexpr std::uint8_t kLoadMatters = 2;
  static constexpr std::uint8_t kStoreMatters = 4;

  // These two are no part of the state. They say what a kernel that could race has done to the word.
  static constexpr std::uint8_t kLoadIsNoted = 8;
  static constexpr std::uint8_t kStoreIsNoted = 16;

  constexpr WordState() = default;
  constexpr WordState(Value value, bool on_device) {
    const unsigned flags = (on_device ? kOnDevice : 0) |
                           (value >= Value::equal ? kStoreMatters : 0) |
                           (value >= Value::stale ? kLoadMatters : 0);
    bits_ = static_cast<std::uint8_t>(
        flags | ((static_cast<unsigned>(value) - first_with(flags)) << kValueShift));
  }
  // From the byte in the record.
  static constexpr WordState from(std::uint8_t bits) {
    WordState state;
    state.bits_ = bits & ~(kLoadIsNoted | kStoreIsNoted);
    return state;
  }

  [[nodiscard]] constexpr Value value() const {
    return static_cast<Value>(first_with(bits_) + (bits_ >> kValueShift));
  }
  [[nodiscard]] constexpr bool on_device() const { return (bits_ & kOnDevice) != 0; }
  [[nodiscard]] constexpr std::uint8_t bits() const { return bits_; }
  [[nodiscard]] constexpr WordState with(Value other) const { return {other, on_device()}; }
  [[nodiscard]] constexpr bool load_matters() const { return (bits_ & kLoadMatters) != 0; }
  [[nodiscard]] constexpr bool store_matters() const { return (bits_ & kStoreMatters) != 0; }
  [[nodiscard]] constexpr bool is_stale() const {
    return value() == Value::stale || value() == Value::superseded;
  }
  [[nodiscard]] constexpr bool is_unset() const {
    return value() == Value::unset || value() == Value::copy_of_unset;
  }
  [[nodiscard]] constexpr bool is_copy() const {
    return value() == Value::copy_of_stale || value() == Value::copy_of_unset;
  }
  constexpr bool operator==(const WordState&) const = default;

 private:
  // The highest bits tell the values apart that have the same flags.
  static constexpr int kValueShift = 5;
  static constexpr unsigned first_with(unsigned flags) {
    return static_cast<unsigned>((flags & kLoadMatters) != 0    ? Value::stale
                                 : (flags & kStoreMatters) != 0 ? Value::equal
                                                                : Value::current);
  }

  std::uint8_t bits_ = 0;
};

constexpr WordState on_host(Value value) { return {value, false}; }
constexpr WordState on_device(Value value) { return {value, true}; }

// What an array has left in a device block with which it is no longer associated. A kernel may use it through
// a pointer to the block, but not by going past another slice.
constexpr WordState kLeftInBlock = on_device(Value::dropped);

// For a stale word, the number of the store that has made it so. For a copy, the number of the access or
// the transfer that has first copied it. 0 if it is not known.
using Cause = std::uint16_t;

}  // namespace mapsan
