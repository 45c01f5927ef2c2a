#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "shadow/address.h"

// What a plugin can offer for level access: catching the very instruction.
namespace mapsan {

// Fills device memory that nothing has written. It is a NaN, and no valid pointer.
constexpr std::uint32_t kPoison = 0xfff5a5a5;

// Returns whether the signal was mapsan's. `own` if the thread was inside mapsan or the runtime.
using SignalFilter = bool (*)(const siginfo_t& info, ucontext_t& context, bool own);
// Puts a filter in front of whatever handler the program has or installs later.
using ClaimSignal = void (*)(int signal, SignalFilter filter);

struct Access {
  enum class Kind : std::uint8_t {
    outside,
    after_unmap,
    computes_with_poison,
    loads_poison,
    stale,
    watched
  };

  Kind kind = Kind::outside;
  bool writes = false;
  std::uintptr_t address = 0;
  // The block that `address` is in or near; for `watched`, nothing.
  DeviceAddress block;
  // As return addresses: of the instruction and, if that is in a library, of its likely caller.
  std::uintptr_t pc = 0;
  std::uintptr_t caller = 0;
};

// A block to catch accesses in while a kernel runs.
struct Armed {
  // What the program has mapped, without padding.
  DeviceRange valid;
  // The words that must not be read. Disarming leaves what certainly has not been written since.
  std::vector<DeviceRange> stale;
  // The bytes among them that are stale even for a read of less than a word.
  std::vector<DeviceRange> stale_bytes;
  // Set by `arm`: whether the block is a guarded one that no other kernel has armed.
  bool armed = false;
};

struct Watch {
  std::uintptr_t address = 0;
  // Whether it is kernels' accesses that count, or the host's.
  bool by_kernel = false;
  bool reads_only = true;
  // Library routines read a little around what they are given, so near an edge they do not count.
  bool in_libraries = false;

  // For a local variable: its function has returned once this slot no longer holds this value.
  std::uintptr_t return_slot = 0;
  std::uintptr_t return_address = 0;

  bool operator==(const Watch&) const = default;
};

// All calls but `expect_blocks` and `has_accesses` are made one at a time.
class Traps {
 public:
  static constexpr std::size_t kWatches = 4;

  virtual ~Traps() = default;

  struct Request {
    std::size_t size;
    bool poison;
  };
  // The blocks that this thread's next call into the runtime allocates, in order, get guards.
  virtual void expect_blocks(std::span<const Request> requests) = 0;
  // `kernel` is in the image whose code counts as the kernel's.
  virtual void arm(const void* kernel, std::span<Armed> blocks) = 0;
  virtual void disarm(std::span<Armed> blocks) = 0;
  // Replaces the set of watched bytes. A watch ends with the first access that counts, or any write.
  virtual void watch(std::span<const Watch> watches) = 0;

  virtual bool has_accesses() = 0;
  // What was caught since the last call. A `watched` access that only writes has ended its watch.
  virtual std::vector<Access> take_accesses() = 0;

  struct Gap {
    std::string what;
    std::string why;
  };
  // What could not be caught, each told once.
  virtual std::vector<Gap> take_gaps() = 0;
};

}  // namespace mapsan
