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

std::uint32_t fingerprint(std::span<const std::byte> bytes) {
  return static_cast<std::uint32_t>(XXH3_64bits(bytes.data(), bytes.size()));
}

std::span<const std::byte> granule_at(std::span<const std::byte> bytes, std::size_t offset) {
  return bytes.subspan(offset, std::min(Contents::kGranule, bytes.size() - offset));
}

struct Changes {
  bool on_host;
  bool on_device;
  bool are_equal;
};

Flags next_flags(Flags flags, Changes changes, Fingerprints::Since since) {
  using C = Fingerprints;
  constexpr Flags kLast = C::kHostLast | C::kDeviceLast;
  const auto has = [&](Flags flag) { return (flags & flag) != 0; };
  flags &= ~C::kHostDiffers;
  if (since == C::Since::transfer) {
    // A part was copied. The rest keeps its changes, unless it differs only for never being set,
    // but the latest of them may be the one that was copied.
    flags &= has(C::kOnceEqual) ? ~kLast : C::kKernelsWrite;
  } else if (has(C::kKnown)) {
    if (changes.on_host || changes.on_device) flags &= ~kLast;
    if (changes.on_host) flags |= C::kHostChanged | (changes.on_device ? 0 : C::kHostLast);
    if (changes.on_device)
      flags |= C::kDeviceChanged | C::kKernelsWrite | (changes.on_host ? 0 : C::kDeviceLast);
    if (has(C::kKernelsWrite) && since == C::Since::kernels)
      flags = (flags & ~C::kHostLast) | C::kMaybeWritten;
  }
  return C::kKnown | (changes.are_equal ? (flags & C::kKernelsWrite) | C::kOnceEqual : flags);
}

}  // namespace

Fingerprints::Fingerprints(HostRange storage)
    : Contents(storage),
      host_((storage.size + kGranule - 1) / kGranule),
      device_(host_.size()),
      flags_(host_.size()) {}

bool Fingerprints::observe(HostAddress begin, std::span<const std::byte> host,
                           std::span<const std::byte> device, Since since) {
  assert(storage_.contains(HostRange{begin, host.size()}) && host.size() == device.size());
  assert((begin - storage_.begin) % kGranule == 0);
  bool device_changed = false;
  for (std::size_t offset = 0; offset < host.size(); offset += kGranule) {
    const std::size_t index = (begin - storage_.begin + offset) / kGranule;
    const std::span hosts = granule_at(host, offset);
    const std::span devices = granule_at(device, offset);
    const bool are_equal = hosts.data() == devices.data() ||
                           std::memcmp(hosts.data(), devices.data(), hosts.size()) == 0;
    const std::uint32_t host_now = fingerprint(hosts);
    const std::uint32_t device_now = are_equal ? host_now : fingerprint(devices);
    const Changes changes{std::exchange(host_[index], host_now) != host_now,
                          std::exchange(device_[index], device_now) != device_now, are_equal};
    device_changed |= changes.on_device && (flags_[index] & kKnown) != 0;
    flags_[index] = next_flags(flags_[index], changes, since);
  }
  return device_changed && since != Since::transfer;
}

void Fingerprints::observe_host(HostAddress begin, std::span<const std::byte> host) {
  for (std::size_t offset = 0; offset < host.size(); offset += kGranule) {
    const std::size_t index = (begin - storage_.begin + offset) / kGranule;
    if ((flags_[index] & kKnown) == 0 || fingerprint(granule_at(host, offset)) != host_[index])
      flags_[index] |= kHostDiffers;
  }
}

std::span<Flags> Fingerprints::flags_of(HostRange range) {
  range = widen(range);
  return std::span(flags_).subspan((range.begin - storage_.begin) / kGranule,
                                   (range.size + kGranule - 1) / kGranule);
}

void Fingerprints::forget(HostRange range) {
  for (Flags& flags : flags_of(range)) flags &= kKernelsWrite;
}

void Fingerprints::note_host_write(HostRange range) {
  for (Flags& flags : flags_of(range)) flags &= ~kDeviceLast;
}

void Fingerprints::note_host_bytes(HostAddress begin, std::span<const std::byte> bytes) {
  host_[(begin - storage_.begin) / kGranule] = fingerprint(bytes);
}

bool Fingerprints::host_had(HostAddress begin, std::span<const std::byte> bytes) const {
  return host_[(begin - storage_.begin) / kGranule] == fingerprint(bytes);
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
