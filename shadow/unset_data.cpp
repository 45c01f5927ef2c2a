#include "shadow/unset_data.h"

#include <vector>

#include "shadow/words.h"

namespace mapsan {
namespace {

constexpr std::size_t kWord = sizeof kPoison;
constexpr std::uint32_t kSign = 0x8000'0000;

// Arithmetic keeps the payload of a NaN. Two words of poison are a signalling NaN, which arithmetic
// makes quiet, and a float of poison may be widened to a double.
bool is_computed_double(std::uint32_t low, std::uint32_t high) {
  constexpr std::uint32_t kQuiet = 0x0008'0000;
  constexpr std::uint64_t kWidened = 0xfffe'b4b4'a000'0000;
  return (low == kPoison && (high | kSign) == (kPoison | kQuiet)) ||
         ((std::uint64_t{high | kSign} << 32) | low) == kWidened;
}

}  // namespace

UnsetData find_unset(MemoryReader& reader, HostRange range, ByteMarks& marks) {
  constexpr std::size_t kPiece = std::size_t{64} << 10;
  const HostRange storage = marks.storage();
  range = range.intersection(storage);
  UnsetData found;
  if (range.empty()) return found;
  // Among many random words, one may equal the poison by chance. So it must have company, or be at an end.
  const bool is_short = storage.size <= kPiece;
  std::vector<std::uint32_t> words;
  const HostAddress first = marks.word_of(range.begin).begin;
  for (HostAddress at = first < range.begin ? first + kWord : first; at < range.end();
       at = at + kPiece) {
    words.resize(std::min(kPiece, range.end() - at) / kWord);
    if (!reader.read_host(at, std::as_writable_bytes(std::span(words)))) break;
    for (std::size_t index = 0; index < words.size(); ++index) {
      const std::size_t offset = (at - storage.begin) + (index * kWord);
      const std::uint32_t next = index + 1 < words.size() ? words[index + 1] : 0;
      if (!found.computed && is_computed_double(words[index], next))
        found.computed = storage.begin + offset;
      if (words[index] != kPoison) continue;
      if (is_short || offset == 0 || offset + kWord == storage.size || next == kPoison ||
          (index > 0 && words[index - 1] == kPoison))
        marks.set(offset, 0xf);
    }
  }
  return found;
}

}  // namespace mapsan
