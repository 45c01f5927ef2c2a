#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "shadow/address.h"

namespace mapsan {

// One bit for each byte of some host storage: those that a comparison has found, or a kernel has used.
class ByteMarks {
 public:
  static constexpr std::size_t kBits = 64;

  explicit ByteMarks(HostRange storage)
      : storage_(storage), words_((storage.size + kBits - 1) / kBits) {}

  [[nodiscard]] HostRange storage() const { return storage_; }
  // Before anyone else has the marks. `bits` must not reach past a multiple of 64 bytes.
  void set(std::size_t offset, std::uint64_t bits) {
    auto& word = words_[offset / kBits];
    word.store(word.load(std::memory_order_relaxed) | (bits << (offset % kBits)),
               std::memory_order_relaxed);
  }
  // Likewise, the bytes in which two copies of the storage differ.
  void mark_differences(std::span<const std::byte> one, std::span<const std::byte> other);
  // Any number of threads may call this at once.
  void mark(HostRange range);
  // This is quicker, for a thread that has the marks to itself.
  void mark_alone(HostRange range);
  // Returns whether any were set.
  bool clear(HostRange range);

  [[nodiscard]] std::optional<HostAddress> first_in(HostRange range) const;
  [[nodiscard]] std::optional<HostAddress> last_in(HostRange range) const;
  [[nodiscard]] bool any_in(HostRange range) const { return first_in(range).has_value(); }
  // The first byte that has a mark in both.
  [[nodiscard]] std::optional<HostAddress> first_shared_with(const ByteMarks& other) const;
  // Counted in pieces of 8 bytes, since a new number may share bytes with the old one. It may stop
  // counting at `enough`.
  [[nodiscard]] std::size_t unmarked_bytes(HostRange range, std::size_t enough = SIZE_MAX) const;
  // Whether each byte of the range has a mark.
  [[nodiscard]] bool covers(HostRange range) const;
  [[nodiscard]] bool any() const { return any_in(storage_); }
  // The word that holds the byte, counted from the start of the storage as on the device.
  [[nodiscard]] HostRange word_of(HostAddress byte) const {
    return storage_.intersection({storage_.begin + ((byte - storage_.begin) / 4 * 4), 4});
  }

 private:
  // The bits of word `index` that lie in the range, which is inside the storage.
  [[nodiscard]] std::uint64_t mask(std::size_t index, HostRange range) const;

  HostRange storage_;
  std::vector<std::atomic<std::uint64_t>> words_;
};

}  // namespace mapsan
