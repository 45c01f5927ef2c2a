#pragma once

#include <array>
#include <cstdint>

#include "shadow/words.h"

namespace mapsan {

// A load or a store that level access has trapped.
struct TrappedAccess {
  enum class Kind : std::uint8_t {
    // In or near a guarded block of the device.
    outside,
    after_unmap,
    computes_with_poison,
    // Optimised code may compute on both arms of a condition, and discard one result.
    may_compute_with_poison,
    loads_poison,
    stale,
    // In the host's memory, or in a declare-target variable.
    watched,
  };

  Kind kind = Kind::outside;
  bool writes = false;
  bool by_kernel = true;
  std::uintptr_t address = 0;
  // The block that `address` is in or near; for `watched`, nothing.
  DeviceAddress block;
  // As return addresses: of the instruction and, if that is in a library, of its likely caller.
  std::uintptr_t pc = 0;
  std::uintptr_t caller = 0;
  // For a read by the host: the marked word as it was read, and the callers, if they are known.
  std::uint32_t word = 0;
  std::array<std::uintptr_t, 12> callers{};
  // For a read by the host: the state that it has found in the record.
  WordState state;
};

}  // namespace mapsan
