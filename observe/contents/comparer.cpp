#include "observe/contents/comparer.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstring>

#include "shadow/caps.h"

namespace mapsan {
namespace {

// A multiple of every granule, and small enough to stay in the cache.
constexpr std::size_t kPiece = std::size_t{64} << 10;

HostAddress piece_holding(const Mapping& mapping, HostAddress address) {
  const HostAddress origin = mapping.storage().begin;
  return address < origin ? origin : origin + ((address - origin) / kPiece * kPiece);
}

bool is_among_samples(HostRange storage, HostAddress piece, std::size_t most) {
  const std::size_t index = (piece - storage.begin) / kPiece;
  return storage.size <= most || index % (storage.size / most) == 0 ||
         index == (storage.size - 1) / kPiece;
}

// Selects the pieces of `unit` bytes whose flags, together, have all of `wanted` and none of `unwanted`.
struct Selection {
  Fingerprints::Flags wanted = 0;
  Fingerprints::Flags unwanted = 0;
  std::size_t unit = Contents::kCoarse;
};

Selection selection_for(Difference kind, const Contents& contents) {
  using F = Fingerprints;
  constexpr Selection kOnlyHostChanged{F::kHostChanged, F::kDeviceChanged | F::kMaybeWritten};
  // If both sides have changed a granule that is larger than a word, it is not known which side made which
  // difference.
  const bool fine = contents.granule() == F::kFine;
  switch (kind) {
    case Difference::host_changed:
      return {F::kHostChanged};
    case Difference::device_changed:
      return {F::kDeviceChanged};
    case Difference::only_host_changed:
      return kOnlyHostChanged;
    case Difference::only_device_changed:
      return {F::kDeviceChanged, F::kHostChanged};
    case Difference::stale_on_device:
      return {F::kHostLast, fine ? F::Flags{0} : kOnlyHostChanged.unwanted, F::kFine};
    case Difference::stale_on_host:
      return {F::kDeviceLast, fine ? F::Flags{0} : F::kHostChanged, contents.granule()};
    case Difference::undone_by_copy_back:
      break;
  }
  // Traps show whether a kernel has stored its old value again. That is trusted for scalars only, such as a
  // flag that the host resets: programs often fetch more of an array than they read.
  if (!fine || contents.storage().size > sizeof(double)) return kOnlyHostChanged;
  return {F::kHostLast, F::kDeviceChanged};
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

std::vector<HostRange> Comparer::samples(const Mapping& mapping, HostRange range,
                                         std::size_t most) {
  std::vector<HostRange> pieces;
  range = range.intersection(mapping.storage());
  for (HostAddress at = piece_holding(mapping, range.begin); at < range.end(); at = at + kPiece) {
    if (is_among_samples(mapping.storage(), at, most))
      pieces.push_back(mapping.storage().intersection({at, kPiece}));
  }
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
  if (!mapping.attachments) return true;
  auto pointer = mapping.attachments->lower_bound(piece.begin);
  if (pointer != mapping.attachments->begin()) --pointer;
  for (; pointer != mapping.attachments->end() && pointer->first < piece.end(); ++pointer) {
    const HostRange masked = piece.intersection({pointer->first, pointer->second});
    if (masked.empty()) continue;
    std::memset(&host_[masked.begin - piece.begin], 0, masked.size);
    std::memset(&device_[masked.begin - piece.begin], 0, masked.size);
  }
  return true;
}

bool Comparer::is_sample(const Mapping& mapping, HostAddress piece) {
  const std::size_t most = reader_.most_read(mapping.device_number);
  sampled |= mapping.storage().size > most;
  return is_among_samples(mapping.storage(), piece, most);
}

bool Comparer::observe(Mapping& mapping, HostRange range, Fingerprints::Since since, bool copied) {
  Fingerprints& contents = Fingerprints::of(mapping);
  const HostRange equal = copied && !mapping.attachments ? range : HostRange{};
  range = contents.widen(range);
  bool device_changed = false;
  for (HostAddress at = piece_holding(mapping, range.begin); at < range.end(); at = at + kPiece) {
    const HostRange piece = range.intersection({at, kPiece});
    if (piece.empty() || !is_sample(mapping, at)) continue;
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
  const Selection selection = selection_for(kind, contents);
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
    if (!is_sample(mapping, piece.begin) ||
        (contents.flags(piece) & selection.wanted) != selection.wanted || !read(mapping, piece))
      return true;
    return each_part(piece, selection.unit, [&](HostRange part) {
      const std::size_t offset = (part.begin - mapping.storage().begin) % selection.unit;
      const Fingerprints::Flags flags = contents.flags({part.begin - offset, selection.unit});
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
  const Selection selection = selection_for(kind, contents);
  const HostRange storage = mapping.storage();
  const std::size_t granule = contents.granule();
  for (const HostRange piece :
       samples(mapping, storage, reader_.most_read(mapping.device_number))) {
    if ((contents.flags(piece) & selection.wanted) != selection.wanted || !read(mapping, piece))
      continue;
    // Both sides get zeros up to the end of the last word of marks.
    const std::span flags = contents.each_flags(piece);
    const std::size_t words = (piece.size + ByteMarks::kBits - 1) / ByteMarks::kBits;
    host_.resize(words * ByteMarks::kBits);
    device_.resize(host_.size());
    const auto is_selected = [&](Fingerprints::Flags each) {
      return (each & (selection.wanted | selection.unwanted)) == selection.wanted;
    };
    for (std::size_t offset = 0; offset < piece.size; offset += ByteMarks::kBits) {
      std::uint64_t selected =
          granule > ByteMarks::kBits && is_selected(flags[offset / granule]) ? UINT64_MAX : 0;
      const std::size_t end = std::min(flags.size(), (offset + ByteMarks::kBits) / Contents::kFine);
      for (std::size_t word = offset / Contents::kFine; granule == Contents::kFine && word < end;
           ++word)
        selected |= std::uint64_t{is_selected(flags[word]) ? 0xfU : 0}
                    << (word * Contents::kFine - offset);
      if (selected != 0)
        marks.set(piece.begin - storage.begin + offset,
                  selected & differing_bytes(&host_[offset], &device_[offset]));
    }
  }
}

std::vector<std::pair<HostAddress, std::uintptr_t>> Comparer::leading_words(
    const Mapping& mapping) {
  constexpr std::size_t kSize = sizeof(std::uintptr_t);
  const HostRange storage = mapping.storage();
  const HostAddress first((storage.begin.value() + kSize - 1) / kSize * kSize);
  const HostRange piece = storage.intersection({first, caps::kBytesSearchedForPointers});
  std::vector<std::pair<HostAddress, std::uintptr_t>> words;
  if (piece.size < kSize || !read(mapping, piece)) return words;
  for (std::size_t offset = 0; offset + kSize <= piece.size; offset += kSize) {
    std::uintptr_t value = 0;
    std::memcpy(&value, &device_[offset], kSize);
    // What only the device has is its own, or garbage.
    if (value != 0 && std::memcmp(&host_[offset], &value, kSize) == 0)
      words.emplace_back(piece.begin + offset, value);
  }
  return words;
}

}  // namespace mapsan
