#pragma once

#include <atomic>
#include <cstdint>

#include "compiler/quick_tests.h"
#include "shadow/caps.h"
#include "shadow/kernel_race.h"
#include "shadow/word_states.h"

namespace mapsan::rebuilt {

// One access, in eight bytes.
class UseRecord {
 public:
  static constexpr int kPlaceBits = 29;
  static constexpr std::uint32_t kPlaces = 1U << kPlaceBits;

  constexpr UseRecord() = default;
  // `place` is the low end of the instruction's address or, under a lock, a number for both.
  constexpr UseRecord(Stamp stamp, std::uintptr_t place, bool is_store,
                      Clash::Guard guard = Clash::Guard::none)
      : bits_((std::uint64_t{stamp | (guard == Clash::Guard::none ? 0 : kGuarded)} << 32) |
              static_cast<std::uint32_t>(place << 3) | (static_cast<unsigned>(guard) << 1) |
              unsigned{is_store}) {}

  static constexpr UseRecord long_ago() { return {1, 0, false}; }
  // The word's bytes have records of their own.
  static constexpr UseRecord split() { return {kGuarded - 1, 1, false, Clash::Guard::atomic}; }

  // In place of a load: the word has clashed so often since this stamp that more would change no finding.
  static constexpr UseRecord known_to_race(Stamp stamp) {
    return {stamp, 0, true, Clash::Guard::atomic};
  }
  [[nodiscard]] bool is_known_to_race(Stamp since) const {
    return *this == known_to_race(stamp()) && stamp() >= since;
  }

  // The stamp of an access without a guard. For any other it is higher than all stamps.
  [[nodiscard]] Stamp plain_stamp() const { return static_cast<Stamp>(bits_ >> 32); }
  [[nodiscard]] Stamp stamp() const { return plain_stamp() & ~kGuarded; }
  [[nodiscard]] std::uint32_t place() const { return static_cast<std::uint32_t>(bits_) >> 3; }
  [[nodiscard]] std::uint32_t lower_half() const { return static_cast<std::uint32_t>(bits_); }
  [[nodiscard]] bool is_store() const { return (bits_ & 1) != 0; }
  [[nodiscard]] Clash::Guard guard() const { return static_cast<Clash::Guard>((bits_ >> 1) & 3); }
  [[nodiscard]] UseRecord with(Stamp stamp) const { return {stamp, place(), is_store(), guard()}; }
  bool operator==(const UseRecord&) const = default;

 private:
  static constexpr Stamp kGuarded = 1U << 31;

  std::uint64_t bits_ = 0;
};

// What kernels have last done to a word or a byte.
struct LastUse {
  // The last store that has changed it.
  std::atomic<UseRecord> change;
  // A load, or a store of the value that it had. If there were several at the same time, it stands for them all.
  std::atomic<UseRecord> load;
};

// A LastUse for each word of the process, and for each byte of the words that are used in parts. Only those that
// are written take memory. Thread-safe.
class LastUses {
 public:
  LastUses();
  // Before any record is used. Without the addresses for that table, the device's words are like all others.
  void add_device_memory(AnyAddress first);
  // The records of the device's words lie in one table, which rebuilt code uses too.
  void describe_table(QuickTests& tests) const {
    tests.first = device_.begin.value();
    tests.pairs_for_loads = device_.size / 8;
    tests.records = of_device_;
  }

  // Null if no word near it has one yet.
  [[nodiscard]] LastUse* find(std::uintptr_t word) const {
    if (const std::size_t offset = AnyAddress(word) - device_.begin; offset < device_.size)
      return of_device_ + (offset / 8) + ((word & 4) * (kPairs / 4));
    LastUse* chunk = chunks_[(word / kChunk) % kChunks].load(std::memory_order_acquire);
    return chunk ? chunk + index_of(word) : nullptr;
  }
  LastUse& of_word(std::uintptr_t word) {
    LastUse* known = find(word);
    return known ? *known : chunk_of(word)[index_of(word)];
  }
  LastUse& of_byte(std::uintptr_t byte) { return chunk_of(byte)[(kChunk / 4) + (byte % kChunk)]; }

  // For a new device block. Huge pages make the records of a large one quicker.
  void expect_many(AnyRange range);
  // For memory that holds something else from now on. It may leave the records at the ends of the range.
  void clear(AnyRange range);
  void give_back(AnyRange range);
  void give_back_all();

 private:
  static constexpr std::size_t kChunk = std::size_t{1} << 26;
  static constexpr std::size_t kChunks = WordStates::kAllAddresses / kChunk;
  static constexpr std::size_t kChunkBytes = ((kChunk / 4) + kChunk) * sizeof(LastUse);

  static constexpr std::size_t kPairs = caps::kDeviceAddresses / 8;
  static_assert(sizeof(LastUse) == kRecordsOfWord && kPairs * sizeof(LastUse) == kToOddRecords);

  // Every other word lies apart, so that the records of an array of doubles have no gaps.
  static std::size_t index_of(std::uintptr_t word) {
    return (word % kChunk / 8) + ((word & 4) * (kChunk / 32));
  }
  LastUse* chunk_of(std::uintptr_t address);
  // Calls `visit` with the memory of the records, and whether they are those of bytes.
  template <typename Visit>
  void for_each_table(AnyRange range, const Visit& visit);

  AnyRange device_;
  LastUse* of_device_ = nullptr;
  std::atomic<LastUse*>* chunks_;
  SpinLock lock_;
};

}  // namespace mapsan::rebuilt
