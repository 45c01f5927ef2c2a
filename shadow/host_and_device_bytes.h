#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "shadow/mapping.h"

namespace mapsan {

// How bytes of the two sides of a mapping have come to differ.
enum class Difference : std::uint8_t {
  host_changed,
  device_changed,
  only_host_changed,
  only_device_changed,
  // The host must not read them, since the device has changed them later.
  stale_on_host,
};

// A copy that was skipped, with its mapping, whose contents have just been compared.
struct SkippedCopy {
  const Mapping* mapping;
  Skip skip;
};

// What the checks may ask the observer that compares the two sides of mappings.
class HostAndDeviceBytes {
 public:
  virtual ~HostAndDeviceBytes() = default;

  // From the first such byte outside the holes to the last. The mapping must have contents.
  virtual HostRange differing(const Mapping& mapping, HostRange range, Difference kind,
                              const std::vector<HostRange>& holes) = 0;
  // Of the first words that the device has of the mapping, those that could be the host's pointers and are not
  // attached, with their places on the host.
  virtual std::vector<std::pair<HostAddress, std::uintptr_t>> leading_words(
      const Mapping& mapping) = 0;
};

}  // namespace mapsan
