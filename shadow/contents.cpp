#include "shadow/contents.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace mapsan {
namespace {

using Flags = Contents::Flags;

std::uint32_t fingerprint(std::span<const std::byte> bytes) {
  std::uint32_t word = 0;
  if (bytes.size() != sizeof word)
    return static_cast<std::uint32_t>(XXH3_64bits(bytes.data(), bytes.size()));
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

Flags after_changes(Flags flags, bool host, bool device, Contents::Since since) {
  using C = Contents;
  if (since == C::Since::transfer) {
    // A part was copied. The rest keeps its changes, unless it differs only for never being set,
    // but the latest of them may be the one that was copied.
    return (flags & C::kOnceEqual) != 0 ? flags & ~(C::kHostLast | C::kDeviceLast)
                                        : flags & (C::kKnown | C::kKernelsWrite);
  }
  if (host || device) flags &= ~(C::kHostLast | C::kDeviceLast);
  if (host) flags |= C::kHostChanged | (device ? 0 : C::kHostLast);
  if (device) flags |= C::kDeviceChanged | C::kKernelsWrite | (host ? 0 : C::kDeviceLast);
  if (since != C::Since::nothing && (flags & C::kKernelsWrite) != 0) {
    flags |= C::kMaybeWritten;
    if (since == C::Since::kernels) flags &= ~C::kHostLast;
  }
  return flags;
}

}  // namespace

Contents::Contents(HostRange storage, std::size_t granule)
    : storage_(storage),
      granule_(granule),
      host_((storage.size + granule - 1) / granule),
      device_(host_.size()),
      flags_(host_.size()) {}

HostRange Contents::widen(HostRange range) const {
  range = range.intersection(storage_);
  if (range.empty()) return {storage_.begin, 0};
  const std::size_t first = (range.begin - storage_.begin) / granule_ * granule_;
  const std::size_t last = (range.end() - storage_.begin + granule_ - 1) / granule_ * granule_;
  return HostRange{storage_.begin + first, last - first}.intersection(storage_);
}

bool Contents::observe(HostAddress begin, std::span<const std::byte> host,
                       std::span<const std::byte> device, Since since) {
  bool device_changed = false;
  std::size_t index = (begin - storage_.begin) / granule_;
  for (std::size_t offset = 0; offset < host.size(); offset += granule_, ++index) {
    const std::size_t size = std::min(granule_, host.size() - offset);
    const std::uint32_t host_now = fingerprint(host.subspan(offset, size));
    const std::uint32_t device_now =
        device.data() == host.data() ? host_now : fingerprint(device.subspan(offset, size));
    Flags flags = flags_[index];
    if ((flags & kKnown) != 0) {
      device_changed |= device_now != device_[index];
      flags = after_changes(flags, host_now != host_[index], device_now != device_[index], since);
    }
    flags_[index] =
        kKnown | (host_now == device_now ? kOnceEqual | (flags & kKernelsWrite) : flags);
    host_[index] = host_now;
    device_[index] = device_now;
  }
  return device_changed && since != Since::transfer;
}

std::span<Flags> Contents::flags_of(HostRange range) {
  range = widen(range);
  return std::span(flags_).subspan((range.begin - storage_.begin) / granule_,
                                   (range.size + granule_ - 1) / granule_);
}

void Contents::forget(HostRange range) {
  for (Flags& flags : flags_of(range)) flags &= kKernelsWrite;
}

void Contents::doubt(HostRange range) {
  for (Flags& flags : flags_of(range)) flags = (flags & ~kHostLast) | kMaybeWritten;
}

Flags Contents::flags(HostRange range) const {
  Flags any = 0;
  for (const Flags each : const_cast<Contents*>(this)->flags_of(range)) any |= each;
  return any;
}

}  // namespace mapsan
