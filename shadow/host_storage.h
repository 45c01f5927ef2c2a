#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "shadow/address.h"
#include "shadow/caps.h"
#include "shadow/source.h"

namespace mapsan {

// One activation of a function. It is over once the slot no longer holds the return address.
struct Frame {
  // On x86-64 they end at the slot. On Arm the slot lies among them.
  HostRange locals;
  std::uintptr_t return_address = 0;
  // Where the function was when the frame was seen.
  std::uintptr_t pc = 0;
  HostAddress slot;
  // The return address as it is stored, which on Arm may be with a signature.
  std::uintptr_t in_slot = 0;
};

// The end of some host storage.
struct StorageRelease {
  HostRange range;
  // "free", "delete", "realloc" or "munmap"; empty for a frame whose function has returned.
  std::string_view how;
  // Return addresses, innermost first: of the deallocation, or of the frame's own return.
  std::vector<std::uintptr_t> calls;
};

// What only a few mappings need to know about the storage on their two sides.
struct Lifetime {
  std::optional<Frame> frame;
  std::optional<StorageRelease> release;
  // The mapping's count when its storage was released. The program no longer intends these references.
  std::uint32_t stale_count = 0;
  // How many more times the frame may be looked for on the stack.
  std::uint32_t walks_left = caps::kWalksForFrame;
  // The program has gone on to other constructs after the function of `frame` had returned.
  bool outlived_frame = false;
  // For an association: where its device block was freed.
  const Site* device_freed = nullptr;
};

}  // namespace mapsan
