#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "shadow/address.h"
#include "shadow/source.h"

namespace mapsan {

// An explicit `to` or `from` that copied nothing.
struct Skip {
  const Site* site = nullptr;
  const Name* name = nullptr;
  HostRange range;
  // It was `tofrom`, which programs write without meaning either direction in particular.
  bool both_ways = false;
};

// What the exact check remembers of the directives that have named a mapping.
struct CopyHistory {
  std::optional<Skip> skipped_to;
  std::optional<Skip> skipped_from;
  // What the host has sent, from the first byte to the last.
  HostRange sent;
  // A finding has named the skipped copy back already.
  bool is_reported = false;
  // The use_device_ptr and use_device_addr regions that are open, and the latest to begin.
  int regions_with_address = 0;
  const Site* address_given_at = nullptr;
};

// A call by which MPI or the operating system has stored new bytes on the host.
struct Receipt {
  HostRange range;
  std::string_view routine;
  std::vector<std::uintptr_t> calls;
};

// Which side of a mapping has changed since the two were last equal, granule by granule.
class Contents {
 public:
  // Two 32-bit fingerprints and the flags come to 1.95% of this.
  static constexpr std::size_t kCoarse = 512;
  // A word is its own fingerprint.
  static constexpr std::size_t kFine = 4;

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

  // What has happened since the last comparison, besides the program's own writes on the host.
  enum class Since : std::uint8_t { nothing, watched_kernel, kernels, transfer };

  // The granule is one of the two above.
  Contents(HostRange storage, std::size_t granule);

  [[nodiscard]] HostRange storage() const { return storage_; }
  [[nodiscard]] std::size_t granule() const { return granule_; }
  // The granules that hold `range`, as far as they are in the storage.
  [[nodiscard]] HostRange widen(HostRange range) const;
  // Takes both sides' bytes from `begin`, which starts a granule. Returns whether the device changed.
  bool observe(HostAddress begin, std::span<const std::byte> host,
               std::span<const std::byte> device, Since since);
  // Both sides are about to change unobserved.
  void forget(HostRange range);
  // The device may have written there without changing anything.
  void note_possible_write(HostRange range);

  // The host has written there, perhaps the values that it already had.
  void note_host_write(HostRange range);
  // A copy back has changed a part of this granule, and the mapping is gone.
  void note_host_bytes(HostAddress begin, std::span<const std::byte> bytes);
  // Whether the host had these bytes at the last comparison. They are those of one granule.
  [[nodiscard]] bool host_had(HostAddress begin, std::span<const std::byte> bytes) const;

  [[nodiscard]] std::span<const Flags> each_flags(HostRange range) const {
    return const_cast<Contents*>(this)->flags_of(range);
  }
  // Those of any granule that holds a part of `range`.
  [[nodiscard]] Flags flags(HostRange range) const;

  std::optional<Skip> skipped_to;
  std::optional<Skip> skipped_from;
  // The kernel that last changed the device copy, if it was seen to do so.
  const Site* writer = nullptr;
  // The count of kernel starts and ends at the last comparison.
  std::uint64_t kernel_events = 0;
  // The latest few that no copy has taken to the device, oldest first.
  std::vector<Receipt> received;

 private:
  template <std::size_t kGranule>
  bool observe_granules(std::size_t index, std::span<const std::byte> host,
                        std::span<const std::byte> device, Since since);
  [[nodiscard]] std::span<Flags> flags_of(HostRange range);

  HostRange storage_;
  std::size_t granule_;
  std::vector<std::uint32_t> host_;
  std::vector<std::uint32_t> device_;
  std::vector<Flags> flags_;
};

}  // namespace mapsan
