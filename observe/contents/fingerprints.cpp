#include "observe/contents/fingerprints.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cassert>
#include <cstring>
#include <utility>

namespace mapsan {
namespace {

using Flags = Fingerprints::Flags;

// A word is its own fingerprint.
[[gnu::always_inline]] inline std::uint32_t fingerprint(std::span<const std::byte> bytes) {
  std::uint32_t word = 0;
  if (bytes.size() != sizeof word)
    return static_cast<std::uint32_t>(XXH3_64bits(bytes.data(), bytes.size()));
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

// All bits if any of these is set, and none otherwise.
[[gnu::always_inline]] inline Flags all_if(std::uint32_t bits) {
  return static_cast<Flags>(static_cast<std::int32_t>(bits | -bits) >> 31);
}

// Level access needs this for every word. So its conditions are masks, of which the compiler makes
// vector code.
[[gnu::always_inline]] inline Flags next_flags(Flags flags, Flags host, Flags device, Flags equal,
                                               Fingerprints::Since since) {
  using C = Fingerprints;
  constexpr Flags kLast = C::kHostLast | C::kDeviceLast;
  const auto has = [&](Flags flag) { return static_cast<Flags>(-(flags / flag % 2)); };
  const auto since_is = [&](C::Since other) {
    return static_cast<Flags>(~all_if(static_cast<unsigned>(since) ^ static_cast<unsigned>(other)));
  };
  // A part was copied. The rest keeps its changes, unless it differs only for never being set,
  // but the latest of them may be the one that was copied.
  const Flags copied = since_is(C::Since::transfer);
  flags &= ~copied | (has(C::kOnceEqual) & ~kLast) | C::kKernelsWrite;
  const Flags known = has(C::kKnown) & ~copied;
  host &= known;
  device &= known;
  flags &= ~((host | device) & kLast);
  flags |= host & (C::kHostChanged | (~device & C::kHostLast));
  flags |= device & (C::kDeviceChanged | C::kKernelsWrite | (~host & C::kDeviceLast));
  const Flags rewritten = known & has(C::kKernelsWrite) & ~since_is(C::Since::nothing);
  flags |= rewritten & C::kMaybeWritten;
  flags &= ~(rewritten & since_is(C::Since::kernels) & C::kHostLast);
  return C::kKnown | (flags & (~equal | C::kKernelsWrite)) | (equal & C::kOnceEqual);
}

}  // namespace

Fingerprints::Fingerprints(HostRange storage, std::size_t granule)
    : Contents(storage, granule),
      host_((storage.size + granule - 1) / granule),
      device_(host_.size()),
      flags_(host_.size()) {}

template <std::size_t kGranule>
bool Fingerprints::observe_granules(std::size_t index, std::span<const std::byte> host,
                                    std::span<const std::byte> device, Since since) {
  Flags device_changed = 0;
  // Through plain pointers, since the compiler cannot know that the stores leave the vectors alone.
  std::uint32_t* host_before = host_.data() + index;
  std::uint32_t* device_before = device_.data() + index;
  Flags* flags = flags_.data() + index;
  const bool same_bytes = kGranule != kFine && device.data() == host.data();
  const auto take = [&](std::size_t number, std::size_t size) __attribute__((always_inline)) {
    const std::uint32_t host_now = fingerprint(host.subspan(number * kGranule, size));
    const std::uint32_t device_now =
        same_bytes ? host_now : fingerprint(device.subspan(number * kGranule, size));
    const Flags on_host = all_if(std::exchange(host_before[number], host_now) ^ host_now);
    const Flags on_device = all_if(std::exchange(device_before[number], device_now) ^ device_now);
    device_changed |= flags[number] & on_device & kKnown;
    flags[number] =
        next_flags(flags[number], on_host, on_device, ~all_if(host_now ^ device_now), since);
  };
  const std::size_t whole = host.size() / kGranule;
  for (std::size_t number = 0; number < whole; ++number) take(number, kGranule);
  if (host.size() % kGranule != 0) take(whole, host.size() % kGranule);
  return device_changed != 0 && since != Since::transfer;
}

bool Fingerprints::observe(HostAddress begin, std::span<const std::byte> host,
                           std::span<const std::byte> device, Since since) {
  assert(storage_.contains(HostRange{begin, host.size()}) && host.size() == device.size());
  assert((begin - storage_.begin) % granule_ == 0);
  const std::size_t index = (begin - storage_.begin) / granule_;
  return granule_ == kFine ? observe_granules<kFine>(index, host, device, since)
                           : observe_granules<kCoarse>(index, host, device, since);
}

std::span<Flags> Fingerprints::flags_of(HostRange range) {
  range = widen(range);
  return std::span(flags_).subspan((range.begin - storage_.begin) / granule_,
                                   (range.size + granule_ - 1) / granule_);
}

void Fingerprints::forget(HostRange range) {
  for (Flags& flags : flags_of(range)) flags &= kKernelsWrite;
}

void Fingerprints::note_possible_write(HostRange range) {
  for (Flags& flags : flags_of(range)) flags = (flags & ~kHostLast) | kMaybeWritten;
}

void Fingerprints::note_host_write(HostRange range) {
  for (Flags& flags : flags_of(range)) flags &= ~kDeviceLast;
}

void Fingerprints::note_host_bytes(HostAddress begin, std::span<const std::byte> bytes) {
  host_[(begin - storage_.begin) / granule_] = fingerprint(bytes);
}

bool Fingerprints::host_had(HostAddress begin, std::span<const std::byte> bytes) const {
  return host_[(begin - storage_.begin) / granule_] == fingerprint(bytes);
}

Flags Fingerprints::flags(HostRange range) const {
  Flags any = 0;
  for (const Flags each : each_flags(range)) any |= each;
  return any;
}

Comparison Fingerprints::in(HostRange range) const {
  const Flags any = flags(range);
  return {.is_known = (any & kKnown) != 0,
          .host_changed = (any & kHostChanged) != 0,
          .device_changed = (any & kDeviceChanged) != 0,
          .device_may_have_written = (any & kMaybeWritten) != 0,
          .host_is_newer = (any & kHostLast) != 0,
          .device_is_newer = (any & kDeviceLast) != 0};
}

}  // namespace mapsan
