#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "shadow/mapping.h"

namespace mapsan {

// Reads both sides of mappings, piece by piece. Attached pointers, which differ by design, read as 0.
class Sides {
 public:
  // Brings the mapping's contents up to date for the range. Returns whether the device has changed.
  // With `copied` the two sides are known to be equal there, and only the host's is read.
  bool observe(Mapping& mapping, HostRange range, Contents::Since since, bool copied = false);

  // Calls `found` with each run of bytes in `range` that differ, until it returns false. Only pieces
  // of `unit` bytes are looked at whose flags, together, have all of `wanted` and none of `unwanted`.
  struct Selection {
    Contents::Flags wanted = 0;
    Contents::Flags unwanted = 0;
    std::size_t unit = Contents::kCoarse;
  };
  void differences(const Mapping& mapping, HostRange range, const Selection& selection,
                   const std::function<bool(HostRange)>& found, bool backwards = false);
  // From the first such byte outside the holes to the last.
  HostRange differing(const Mapping& mapping, HostRange range, const Selection& selection,
                      const std::vector<HostRange>& holes = {});

  // The first words that the device has of the mapping, with their host addresses, but not the
  // attached ones.
  std::vector<std::pair<HostAddress, std::uintptr_t>> leading_words(const Mapping& mapping);

  // Empty while there is no way to read the devices.
  using DeviceReader = std::function<bool(int device, DeviceAddress, std::span<std::byte>)>;
  DeviceReader read_device;
  // How many bytes of one mapping may be read. Of a longer one, only some pieces ever are.
  std::function<std::size_t(int device)> most_read;
  bool sampled = false;
  // Some read has failed since this was last cleared.
  bool failed = false;

 private:
  bool is_sample(const Mapping& mapping, HostAddress piece);
  bool read(const Mapping& mapping, HostRange piece);
  // Within `part` of the `piece` that was read last, from the first byte that differs to the last.
  [[nodiscard]] HostRange difference(HostRange piece, HostRange part) const;

  std::vector<std::byte> host_;
  std::vector<std::byte> device_;
};

}  // namespace mapsan
