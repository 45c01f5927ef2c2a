#include "observe/contents/comparer.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstring>

#include "process/heap.h"
#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

constexpr std::size_t kPiece = Comparer::kPiece;

HostAddress piece_holding(const Mapping& mapping, HostAddress address) {
  const HostAddress origin = mapping.storage().begin;
  return address < origin ? origin : origin + ((address - origin) / kPiece * kPiece);
}

// Selects the granules whose flags have all of `wanted` and none of `unwanted`.
struct Selection {
  Fingerprints::Flags wanted = 0;
  Fingerprints::Flags unwanted = 0;
};

// If both sides have changed a granule, it is not known which side has made which difference.
Selection selection_for(Difference kind) {
  using F = Fingerprints;
  switch (kind) {
    case Difference::host_changed:
      return {F::kHostChanged};
    case Difference::device_changed:
      return {F::kDeviceChanged};
    case Difference::only_host_changed:
      return {F::kHostChanged, F::kDeviceChanged | F::kMaybeWritten};
    case Difference::only_device_changed:
      return {F::kDeviceChanged, F::kHostChanged};
    case Difference::stale_on_host:
      break;
  }
  return {F::kDeviceLast, F::kHostChanged};
}

void hide_attached_pointers(const Mapping& mapping, HostRange piece, std::span<std::byte> bytes) {
  if (!mapping.attachments) return;
  auto pointer = mapping.attachments->lower_bound(piece.begin);
  if (pointer != mapping.attachments->begin()) --pointer;
  for (; pointer != mapping.attachments->end() && pointer->first < piece.end(); ++pointer) {
    const HostRange masked = piece.intersection({pointer->first, pointer->second});
    if (!masked.empty()) std::memset(&bytes[masked.begin - piece.begin], 0, masked.size);
  }
}

// A bit for each of 64 bytes, eight at a time.
std::uint64_t differing_bytes(const std::byte* one, const std::byte* other) {
  constexpr std::uint64_t kLowBits = 0x7f7f'7f7f'7f7f'7f7f;
  constexpr std::uint64_t kGather = 0x0002'0408'1020'4081;
  std::uint64_t bits = 0;
  for (std::size_t offset = 0; offset < 64; offset += 8) {
    const std::uint64_t changed =
        boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(one + offset)) ^
        boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(other + offset));
    const std::uint64_t top_bits = (changed | ((changed & kLowBits) + kLowBits)) & ~kLowBits;
    bits |= (top_bits * kGather) >> 56 << offset;
  }
  return bits;
}

}  // namespace

std::vector<HostRange> Comparer::pieces(const Mapping& mapping, HostRange range) {
  std::vector<HostRange> pieces;
  const HostRange storage = mapping.storage();
  range = range.intersection(storage);
  if (range.empty()) return pieces;
  const HostAddress first = range.begin - ((range.begin - storage.begin) % Contents::kGranule);
  range = storage.intersection(HostRange::between(
      first, range.end() + (-(range.end() - storage.begin) % Contents::kGranule)));
  for (HostAddress at = piece_holding(mapping, range.begin); at < range.end(); at = at + kPiece)
    pieces.push_back(range.intersection({at, kPiece}));
  return pieces;
}

bool Comparer::read(const Mapping& mapping, HostRange piece) {
  host_.resize(piece.size);
  device_.resize(piece.size);
  if (!reader_.read_host(piece.begin, host_) ||
      !reader_.read_device(mapping, piece.begin, device_)) {
    failed = true;
    return false;
  }
  hide_attached_pointers(mapping, piece, host_);
  hide_attached_pointers(mapping, piece, device_);
  return true;
}

std::vector<HostRange> Comparer::changed_on_host(Mapping& mapping, HostRange range,
                                                 bool is_only_copy) {
  Fingerprints& contents = Fingerprints::of(mapping);
  const auto look_at = [&](AnyRange written, bool is_time_to_watch) {
    if (is_time_to_watch) contents.written_pages->watch(any_side(mapping.storage()), written);
    for (const HostRange piece :
         pieces(mapping, {HostAddress(written.begin.value()), written.size})) {
      host_.resize(piece.size);
      if (!reader_.read_host(piece.begin, host_)) continue;
      hide_attached_pointers(mapping, piece, host_);
      contents.observe_host(piece.begin, host_);
    }
  };
  range = range.intersection(mapping.storage());
  if (is_only_copy && range.size >= WrittenPages::kWorthAsking &&
      (heap::block_holding(range.begin) || module_holding(range.begin.value()))) {
    if (!contents.written_pages) contents.written_pages = std::make_shared<WrittenPages>();
    contents.written_pages->for_each(any_side(range), look_at);
  } else {
    look_at(any_side(range), false);
  }
  std::vector<HostRange> changed = pieces(mapping, range);
  std::erase_if(changed, [&](HostRange piece) {
    return (contents.flags(piece) & (Fingerprints::kHostDiffers | Fingerprints::kHostChanged)) == 0;
  });
  return changed;
}

bool Comparer::observe(Mapping& mapping, HostRange range, Fingerprints::Since since, bool copied) {
  Fingerprints& contents = Fingerprints::of(mapping);
  const HostRange equal = copied && !mapping.attachments ? range : HostRange{};
  range = contents.widen(range);
  bool device_changed = false;
  for (HostAddress at = piece_holding(mapping, range.begin); at < range.end(); at = at + kPiece) {
    const HostRange piece = range.intersection({at, kPiece});
    if (piece.empty()) continue;
    host_.resize(piece.size);
    if (equal.contains(piece) && reader_.read_host(piece.begin, host_)) {
      contents.observe(piece.begin, host_, host_, since);
    } else if (read(mapping, piece)) {
      device_changed |= contents.observe(piece.begin, host_, device_, since);
    } else {
      contents.forget(piece);
    }
  }
  return device_changed;
}

HostRange Comparer::difference(HostRange piece, HostRange part) const {
  const std::span host = std::span(host_).subspan(part.begin - piece.begin, part.size);
  const std::span device = std::span(device_).subspan(part.begin - piece.begin, part.size);
  const auto from = std::ranges::mismatch(host, device).in1 - host.begin();
  if (from == std::ssize(host)) return {};
  const auto to = host.rend() - std::mismatch(host.rbegin(), host.rend(), device.rbegin()).first;
  return {part.begin + static_cast<std::size_t>(from), static_cast<std::size_t>(to - from)};
}

void Comparer::differences(const Mapping& mapping, HostRange range, Difference kind,
                           const std::function<bool(HostRange)>& found, bool backwards) {
  const Fingerprints& contents = Fingerprints::of(mapping);
  const Selection selection = selection_for(kind);
  // Goes through the parts of `whole` that lie in one `size` of the storage, until `visit` is false.
  const auto each_part = [&](HostRange whole, std::size_t size, const auto& visit) {
    const HostAddress origin = mapping.storage().begin;
    const std::size_t first = (whole.begin - origin) / size;
    const std::size_t last = (whole.end() - 1 - origin) / size;
    for (std::size_t done = 0; done <= last - first; ++done) {
      const std::size_t index = backwards ? last - done : first + done;
      if (!visit(whole.intersection({origin + (index * size), size}))) return false;
    }
    return true;
  };
  range = range.intersection(mapping.storage());
  if (range.empty()) return;
  each_part(range, kPiece, [&](HostRange piece) {
    if ((contents.flags(piece) & selection.wanted) != selection.wanted || !read(mapping, piece))
      return true;
    return each_part(piece, Contents::kGranule, [&](HostRange part) {
      const Fingerprints::Flags flags = contents.flags(part);
      if ((flags & selection.wanted) != selection.wanted || (flags & selection.unwanted) != 0)
        return true;
      const HostRange run = difference(piece, part);
      return run.empty() || found(run);
    });
  });
}

HostRange Comparer::differing(const Mapping& mapping, HostRange range, Difference kind,
                              const std::vector<HostRange>& holes) {
  HostRange hull;
  const auto take_one = [&](HostRange run) {
    hull = hull.empty() ? run : hull.hull(run);
    return false;
  };
  for (const HostRange& part : without(range, holes)) {
    differences(mapping, part, kind, take_one);
    if (hull.overlaps(part)) differences(mapping, part, kind, take_one, true);
  }
  return hull;
}

void Comparer::mark_differences(const Mapping& mapping, Difference kind, ByteMarks& marks) {
  const Fingerprints& contents = Fingerprints::of(mapping);
  const Selection selection = selection_for(kind);
  const HostRange storage = mapping.storage();
  for (const HostRange piece : pieces(mapping, storage)) {
    if ((contents.flags(piece) & selection.wanted) != selection.wanted || !read(mapping, piece))
      continue;
    // Both sides get zeros up to the end of the last word of marks.
    const std::span flags = contents.each_flags(piece);
    const std::size_t words = (piece.size + ByteMarks::kBits - 1) / ByteMarks::kBits;
    host_.resize(words * ByteMarks::kBits);
    device_.resize(host_.size());
    for (std::size_t offset = 0; offset < piece.size; offset += ByteMarks::kBits) {
      if ((flags[offset / Contents::kGranule] & (selection.wanted | selection.unwanted)) ==
          selection.wanted)
        marks.set(piece.begin - storage.begin + offset,
                  differing_bytes(&host_[offset], &device_[offset]));
    }
  }
}

std::vector<std::pair<HostAddress, std::uintptr_t>> Comparer::leading_words(
    const Mapping& mapping) {
  constexpr std::size_t kSize = sizeof(std::uintptr_t);
  constexpr std::uintptr_t kLowestPointer = 0x10000;
  constexpr std::uintptr_t kHighestPointer = std::uintptr_t{1} << 48;
  const HostRange storage = mapping.storage();
  const HostAddress first((storage.begin.value() + kSize - 1) / kSize * kSize);
  const HostRange piece = storage.intersection({first, caps::kBytesSearchedForPointers});
  std::vector<std::pair<HostAddress, std::uintptr_t>> words;
  device_.resize(piece.size);
  if (piece.size < kSize || !reader_.read_device(mapping, piece.begin, device_)) return words;
  bool has_read_host = false;
  for (std::size_t offset = 0; offset + kSize <= piece.size; offset += kSize) {
    std::uintptr_t value = 0;
    std::memcpy(&value, &device_[offset], kSize);
    if (value < kLowestPointer || value >= kHighestPointer) continue;
    if (!std::exchange(has_read_host, true) && !read(mapping, piece)) break;
    // What only the device has is its own, or garbage.
    if (std::memcmp(&host_[offset], &value, kSize) == 0)
      words.emplace_back(piece.begin + offset, value);
  }
  return words;
}

}  // namespace mapsan
