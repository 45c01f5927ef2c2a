#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "observe/contents/written_pages.h"
#include "shadow/mapping.h"

namespace mapsan {

// What each side of a mapping held when they were last compared, and how that has changed since the two were
// equal, granule by granule. It is the only kind of Contents.
class Fingerprints final : public Contents {
 public:
  using Flags = std::uint16_t;
  static constexpr Flags kKnown = 1;
  static constexpr Flags kHostChanged = 2;
  static constexpr Flags kDeviceChanged = 4;
  // Which of the two came last, if that is known.
  static constexpr Flags kHostLast = 8;
  static constexpr Flags kDeviceLast = 16;
  // A kernel that writes the old value again changes nothing. Where kernels have ever written, one
  // that has run since may have done so.
  static constexpr Flags kKernelsWrite = 32;
  static constexpr Flags kMaybeWritten = 64;
  static constexpr Flags kOnceEqual = 128;
  // The host has another fingerprint now, and the device has yet to be looked at.
  static constexpr Flags kHostDiffers = 256;

  // What has happened since the last comparison, besides the program's own writes on the host.
  enum class Since : std::uint8_t { nothing, kernels, transfer };

  explicit Fingerprints(HostRange storage);

  static Fingerprints& of(const Mapping& mapping) {
    return static_cast<Fingerprints&>(*mapping.contents);
  }

  // Takes both sides' bytes from `begin`, which starts a granule. Returns whether the device changed.
  bool observe(HostAddress begin, std::span<const std::byte> host,
               std::span<const std::byte> device, Since since);
  // Takes only the host's bytes, and notes where they have changed.
  void observe_host(HostAddress begin, std::span<const std::byte> host);
  // Both sides are about to change unobserved.
  void forget(HostRange range);

  void note_host_write(HostRange range) override;
  void note_host_bytes(HostAddress begin, std::span<const std::byte> bytes) override;
  [[nodiscard]] bool host_had(HostAddress begin, std::span<const std::byte> bytes) const override;
  [[nodiscard]] Comparison in(HostRange range) const override;
  [[nodiscard]] std::unique_ptr<Contents> clone() const override {
    return std::make_unique<Fingerprints>(*this);
  }

  [[nodiscard]] std::span<const Flags> each_flags(HostRange range) const {
    return const_cast<Fingerprints*>(this)->flags_of(range);
  }
  // Those of any granule that holds a part of `range`.
  [[nodiscard]] Flags flags(HostRange range) const;

  // The count of kernel starts and ends at the last comparison.
  std::uint64_t kernel_events = 0;
  // Of the host's side. Null until the first question.
  std::shared_ptr<WrittenPages> written_pages;

 private:
  [[nodiscard]] std::span<Flags> flags_of(HostRange range);

  std::vector<std::uint32_t> host_;
  std::vector<std::uint32_t> device_;
  std::vector<Flags> flags_;
};

}  // namespace mapsan
