#include "shadow/byte_marks.h"

#include <bit>
#include <cstring>

namespace mapsan {

std::uint64_t ByteMarks::mask(std::size_t index, HostRange range) const {
  const HostAddress first = storage_.begin + (index * kBits);
  const HostRange part = range.intersection({first, kBits});
  return part.size == kBits ? UINT64_MAX
                            : ((std::uint64_t{1} << part.size) - 1) << (part.begin - first);
}

void ByteMarks::mark_differences(std::span<const std::byte> one, std::span<const std::byte> other) {
  for (std::size_t offset = 0; offset < one.size(); offset += kBits) {
    const std::size_t size = std::min(kBits, one.size() - offset);
    if (std::memcmp(&one[offset], &other[offset], size) == 0) continue;
    std::uint64_t bits = 0;
    for (std::size_t byte = 0; byte < size; ++byte)
      bits |= std::uint64_t{one[offset + byte] != other[offset + byte]} << byte;
    set(offset, bits);
  }
}

void ByteMarks::mark_alone(HostRange range) {
  range = range.intersection(storage_);
  if (range.empty()) return;
  const std::size_t first = (range.begin - storage_.begin) / kBits;
  const std::size_t last = (range.end() - 1 - storage_.begin) / kBits;
  for (const std::size_t edge : {first, last}) set(edge * kBits, mask(edge, range));
  for (std::size_t index = first + 1; index < last; ++index)
    words_[index].store(UINT64_MAX, std::memory_order_relaxed);
}

void ByteMarks::mark(HostRange range) {
  range = range.intersection(storage_);
  if (range.empty()) return;
  const std::size_t last = (range.end() - 1 - storage_.begin) / kBits;
  for (std::size_t index = (range.begin - storage_.begin) / kBits; index <= last; ++index) {
    const std::uint64_t bits = mask(index, range);
    if ((words_[index].load(std::memory_order_relaxed) & bits) != bits)
      words_[index].fetch_or(bits, std::memory_order_relaxed);
  }
}

bool ByteMarks::clear(HostRange range) {
  range = range.intersection(storage_);
  if (range.empty()) return false;
  bool any = false;
  const std::size_t last = (range.end() - 1 - storage_.begin) / kBits;
  for (std::size_t index = (range.begin - storage_.begin) / kBits; index <= last; ++index) {
    const std::uint64_t bits = words_[index].load(std::memory_order_relaxed) & mask(index, range);
    if (bits != 0) words_[index].fetch_and(~bits, std::memory_order_relaxed);
    any |= bits != 0;
  }
  return any;
}

std::optional<HostAddress> ByteMarks::last_in(HostRange range) const {
  range = range.intersection(storage_);
  if (range.empty()) return {};
  const std::size_t first = (range.begin - storage_.begin) / kBits;
  for (std::size_t index = ((range.end() - 1 - storage_.begin) / kBits) + 1; index-- > first;) {
    if (const std::uint64_t bits =
            words_[index].load(std::memory_order_relaxed) & mask(index, range))
      return storage_.begin + ((index * kBits) + std::bit_width(bits) - 1);
  }
  return {};
}

std::optional<HostAddress> ByteMarks::first_in(HostRange range) const {
  range = range.intersection(storage_);
  if (range.empty()) return {};
  const std::size_t last = (range.end() - 1 - storage_.begin) / kBits;
  for (std::size_t index = (range.begin - storage_.begin) / kBits; index <= last; ++index) {
    const std::uint64_t word = words_[index].load(std::memory_order_relaxed);
    if (const std::uint64_t bits = word == 0 ? 0 : word & mask(index, range))
      return storage_.begin + ((index * kBits) + std::countr_zero(bits));
  }
  return {};
}

std::optional<HostAddress> ByteMarks::first_shared_with(const ByteMarks& other) const {
  const HostAddress end = storage_.intersection(other.storage_).end();
  for (std::optional<HostAddress> own = first_in(other.storage_); own;) {
    const std::optional<HostAddress> others = other.first_in(HostRange::between(*own, end));
    if (!others || others == own) return others;
    own = first_in(HostRange::between(*others, end));
  }
  return {};
}

bool ByteMarks::covers(HostRange range) const {
  if (range.empty() || !storage_.contains(range)) return false;
  const std::size_t last = (range.end() - 1 - storage_.begin) / kBits;
  for (std::size_t index = (range.begin - storage_.begin) / kBits; index <= last; ++index) {
    if ((mask(index, range) & ~words_[index].load(std::memory_order_relaxed)) != 0) return false;
  }
  return true;
}

std::size_t ByteMarks::unmarked_bytes(HostRange range, std::size_t enough) const {
  constexpr std::size_t kPiece = 8;
  std::size_t count = 0;
  for (HostAddress at = range.begin; at < range.end() && count < enough; at = at + kPiece) {
    const std::optional<HostAddress> next = first_in(HostRange::between(at, range.end()));
    if (!next) return count + (range.end() - at);
    const std::size_t skipped = (*next - at) / kPiece * kPiece;
    count += skipped;
    at = at + skipped;
  }
  return count;
}

}  // namespace mapsan
