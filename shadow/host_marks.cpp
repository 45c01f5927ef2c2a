#include "shadow/host_marks.h"

#include <bit>
#include <cstring>

namespace mapsan {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;
constexpr unsigned kWholeWord = 0xf;

template <typename Side>
Address<Side> start_of(Address<Side> address, std::size_t unit) {
  return address - (address.value() % unit);
}

template <typename Side>
Range<Side> units_inside(Range<Side> range, std::size_t unit) {
  return Range<Side>::between(start_of(range.begin + (unit - 1), unit),
                              start_of(range.end(), unit));
}

// The bits of the 32 bytes from `first` on that lie in the range.
std::uint32_t bits_inside(HostRange range, HostAddress first) {
  if (range.begin <= first && first + 32 <= range.end()) return UINT32_MAX;
  const HostRange part = range.intersection({first, 32});
  if (part.empty()) return 0;
  return static_cast<std::uint32_t>(((std::uint64_t{1} << part.size) - 1) << (part.begin - first));
}

// Gives each four bits a byte of their own.
std::uint64_t spread_nibbles(std::uint64_t bits) {
  bits = (bits | (bits << 16)) & 0x0000'ffff'0000'ffff;
  bits = (bits | (bits << 8)) & 0x00ff'00ff'00ff'00ff;
  return (bits | (bits << 4)) & (kEachByte * kWholeWord);
}

std::uint32_t gather_nibbles(std::uint64_t bytes) {
  bytes = (bytes | (bytes >> 4)) & 0x00ff'00ff'00ff'00ff;
  bytes = (bytes | (bytes >> 8)) & 0x0000'ffff'0000'ffff;
  return static_cast<std::uint32_t>(bytes | (bytes >> 16));
}

// 1 in each byte whose low four bits are not all zeros. Its other bits must be zeros.
std::uint64_t nonzero_nibbles(std::uint64_t bytes) {
  return ((bytes + (kEachByte * kWholeWord)) >> 4) & kEachByte;
}

std::uint64_t load_eight(const void* bytes) {
  std::uint64_t eight = 0;
  std::memcpy(&eight, bytes, sizeof eight);
  return eight;
}

// Replaces the bytes in which `which` has a 1. The others may be another thread's, and a page of zeros takes
// no memory until it is written.
void store_some(void* bytes, std::uint64_t which, std::uint64_t values) {
  if (((load_eight(bytes) ^ values) & (which * 0xff)) == 0) return;
  if (which == kEachByte) {
    std::memcpy(bytes, &values, sizeof values);
    return;
  }
  for (; which != 0; which &= which - 1) {
    const int shift = std::countr_zero(which);
    static_cast<std::uint8_t*>(bytes)[shift / 8] = static_cast<std::uint8_t>(values >> shift);
  }
}

}  // namespace

struct HostMarks::Group {
  HostAddress begin;
  WordState* states;
  std::uint8_t* harmless;
  const WordState* of_bytes;
  bool& is_page_used;

  // The group so many bytes further on in the same page.
  [[nodiscard]] Group plus(std::size_t bytes) const {
    return {begin + bytes, states + (bytes / kWord), harmless + (bytes / kWord), of_bytes + bytes,
            is_page_used};
  }

  // 1 for each word that has the value on the host.
  [[nodiscard]] std::uint64_t words_with(Value value) const {
    const std::uint64_t other = load_eight(states) ^ (kEachByte * on_host(value).bits());
    return kEachByte ^ nonzero_nibbles((other | (other >> 4)) & (kEachByte * kWholeWord));
  }

  // A bit for each marked byte in the range.
  [[nodiscard]] std::uint32_t marks_in(HostRange range) const {
    const std::uint64_t all = load_eight(states);
    const std::uint64_t matter =
        (all / WordState::kStoreMatters) & ~(all / WordState::kOnDevice) & kEachByte;
    if (matter == 0) return 0;
    std::uint32_t bits = gather_nibbles((matter * kWholeWord) & ~load_eight(harmless));
    const bool has_mixed = words_with(Value::mixed) != 0;
    for (std::size_t byte = 0; has_mixed && byte < kGroup; ++byte) {
      if (states[byte / kWord].value() == Value::mixed && !of_bytes[byte].store_matters())
        bits &= ~(1U << byte);
    }
    return bits & bits_inside(range, begin);
  }
};

HostMarks::HostMarks(WordStates& states, HostRange storage) : states_(states), storage_(storage) {
  for (HostAddress at = start_of(storage.begin, WordStates::kChunk); at < storage.end();
       at = at + WordStates::kChunk)
    states.chunk_of(AnyAddress(at.value()));
}

HostMarks::Group HostMarks::group_at(HostAddress begin) const {
  const AnyAddress address(begin.value());
  WordStates::Chunk& chunk = *states_.find(address);
  const std::size_t offset = begin.value() % WordStates::kChunk;
  return {begin, states_.state_in(chunk, address), &chunk.harmless[offset / kWord],
          &chunk.of_bytes[offset], chunk.is_used[offset / WordStates::kPage]};
}

HostRange HostMarks::whole_words() const { return units_inside(storage_, kWord); }

template <typename Visit>
void HostMarks::for_each_group(HostRange range, bool backwards, const Visit& visit) const {
  for (range = range.intersection(storage_); !range.empty();) {
    const HostRange page{start_of(backwards ? range.end() - 1 : range.begin, WordStates::kPage),
                         WordStates::kPage};
    const HostRange part = range.intersection(page);
    const Group first = group_at(start_of(part.begin, kGroup));
    const std::size_t count =
        first.is_page_used ? (part.end() - first.begin + kGroup - 1) / kGroup : 0;
    for (std::size_t done = 0; done < count; ++done) {
      if (!visit(first.plus((backwards ? count - 1 - done : done) * kGroup))) return;
    }
    range = backwards ? HostRange::between(range.begin, page.begin)
                      : HostRange::between(page.end(), range.end());
  }
}

[[gnu::flatten]] void HostMarks::mark(const ByteMarks& bytes, Value value) {
  const HostRange whole = whole_words();
  const auto mark_group = [&](const Group& group) {
    const HostAddress at = group.begin;
    const std::uint32_t bits = bytes.bits_from(at);
    if (bits == 0) return;
    const std::uint32_t in_whole = bits & bits_inside(whole, at);
    const std::uint64_t marked = spread_nibbles(in_whole);
    const std::uint64_t words = nonzero_nibbles(marked);
    store_some(group.harmless, words, marked ^ (kEachByte * kWholeWord));
    store_some(group.states, words, kEachByte * on_host(value).bits());
    // The first word and the last may hold a part of another array too.
    for (std::uint32_t rest = bits ^ in_whole; rest != 0; rest &= rest - 1) {
      const AnyRange byte{AnyAddress(at.value() + std::countr_zero(rest)), 1};
      states_.set_harmless(byte, 0);
      states_.set(byte, on_host(value));
    }
  };
  constexpr std::size_t kPage = WordStates::kPage;
  for (HostAddress page = start_of(storage_.begin, kPage); page < storage_.end();
       page = page + kPage) {
    const HostRange part = storage_.intersection({page, kPage});
    if (!bytes.any_in(part)) continue;
    const Group first = group_at(start_of(part.begin, kGroup));
    first.is_page_used = true;
    for (std::size_t offset = 0; first.begin + offset < part.end(); offset += kGroup)
      mark_group(first.plus(offset));
  }
}

[[gnu::flatten]] void HostMarks::change(Value from, Value to) {
  const HostRange whole = whole_words();
  for_each_group(whole, false, [&](const Group& group) {
    if (const std::uint64_t words = group.words_with(from)) {
      const std::uint64_t own = spread_nibbles(bits_inside(whole, group.begin));
      store_some(group.states, words & own, kEachByte * on_host(to).bits());
    }
    return true;
  });
  for (const HostRange edge : without(storage_, {whole})) {
    states_.for_each_run(any_side(edge), [&](AnyRange run, WordState state) {
      if (state == on_host(from)) states_.set(run, on_host(to));
    });
  }
}

// A part of a word becomes harmless, since changing its state would take a lock.
[[gnu::flatten]] bool HostMarks::clear(HostRange range) {
  range = range.intersection(storage_);
  const HostRange whole = units_inside(range, kWord);
  bool any = false;
  for_each_group(range, false, [&](const Group& group) {
    const std::uint32_t bits = group.marks_in(range);
    if (bits == 0) return true;
    any = true;
    const std::uint32_t in_whole = bits & bits_inside(whole, group.begin);
    store_some(group.states, nonzero_nibbles(spread_nibbles(in_whole)), 0);
    for (std::uint32_t rest = bits ^ in_whole; rest != 0; rest &= rest - 1)
      states_.set_harmless({AnyAddress(group.begin.value() + std::countr_zero(rest)), 1}, 1);
    return true;
  });
  return any;
}

void HostMarks::clear_all() { forget_bytes(states_, any_side(storage_)); }

void HostMarks::for_each_table(WordStates& states, AnyRange range, void (*visit)(AnyRange table)) {
  for (AnyRange rest = units_inside(range, WordStates::kPage); !rest.empty();) {
    const AnyRange part =
        rest.intersection({start_of(rest.begin, WordStates::kChunk), WordStates::kChunk});
    rest = AnyRange::between(part.end(), rest.end());
    WordStates::Chunk* chunk = states.find(part.begin);
    if (!chunk) continue;
    const std::size_t word = part.begin.value() % WordStates::kChunk / kWord;
    visit({AnyAddress(states.state_in(*chunk, part.begin)), part.size / kWord});
    visit({AnyAddress(&chunk->harmless[word]), part.size / kWord});
  }
}

[[gnu::flatten]] std::optional<HostAddress> HostMarks::first_in(HostRange range) const {
  range = range.intersection(storage_);
  std::optional<HostAddress> found;
  for_each_group(range, false, [&](const Group& group) {
    if (const std::uint32_t bits = group.marks_in(range))
      found = group.begin + std::countr_zero(bits);
    return !found;
  });
  return found;
}

std::optional<HostAddress> HostMarks::last_in(HostRange range) const {
  range = range.intersection(storage_);
  std::optional<HostAddress> found;
  for_each_group(range, true, [&](const Group& group) {
    if (const std::uint32_t bits = group.marks_in(range))
      found = group.begin + (kGroup - 1 - std::countl_zero(bits));
    return !found;
  });
  return found;
}

void forget_bytes(WordStates& states, AnyRange range) {
  const AnyRange whole = units_inside(range, WordStates::kWord);
  if (!whole.empty()) states.forget(whole);
  for (const AnyRange edge : without(range, {whole})) {
    states.for_each_run(edge, [&](AnyRange run, WordState state) {
      if (state != WordState()) states.set(run, WordState());
    });
  }
}

}  // namespace mapsan
