#pragma once

#include <cstdint>

#include "shadow/address.h"

namespace mapsan {

// What a device's driver was asked to do, by the runtime or by the program itself.
struct DriverEvent {
  enum class Kind : std::uint8_t {
    allocated,
    frees,
    copied_to_device,
    copied_to_host,
    // Device memory was set, or copied to from a device.
    wrote_device,
    launched,
    // All of a context's work has ended well.
    synchronised,
    illegal_address,
  };

  Kind kind = Kind::allocated;
  DeviceRange device;
  HostAddress host;
};

}  // namespace mapsan
