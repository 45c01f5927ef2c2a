#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "observe/traps.h"
#include "shadow/stale_device_words.h"

namespace mapsan {

// A block to catch accesses in while a kernel runs.
struct Armed {
  // What the program has mapped, without padding.
  DeviceRange valid;
  // The record, if it has stale words in the block. After disarming, those that are still stale have
  // certainly not been written.
  WordStates* states = nullptr;
  // Set by `arm`: whether the block is a guarded one that no other kernel has armed.
  bool armed = false;
  // Asks whether the kernel reads any word before writing it. Disarming sets the other two.
  bool watches_reads = false;
  bool may_be_read = true;
  bool is_overwritten = false;
};

// A declare-target variable of the virtual device, with bytes that its kernel must not read.
struct StaleVariable {
  // Where the kernel finds it, and where the device copy is otherwise.
  HostRange place;
  DeviceAddress copy;
  // In order.
  std::vector<HostRange> stale;
};

// The traps on the memory of a device whose kernels run in this process.
class DeviceTraps : public Traps {
 public:
  struct Request {
    std::size_t size;
    bool poison;
  };
  // The blocks that this thread's next call into the runtime allocates, in order, get guards.
  virtual void expect_blocks(std::span<const Request> requests) = 0;
  // For the virtual device, which takes the expected blocks itself, and needs no lock for that. A block is
  // aligned as `host` is, up to kAlignment. Null if it is not `wanted`, or none is expected.
  static constexpr std::size_t kAlignment = 64;
  virtual void* take_block(HostRange host, bool wanted) = 0;
  virtual void release_block(void* block) = 0;
  // For a kernel beside which no host thread runs. The device closes the variables once they are in their
  // places, and opens them before it takes them out again.
  virtual void expect_variables(std::vector<StaleVariable> variables) = 0;
  virtual void close_variables() = 0;
  virtual void open_variables() = 0;
  // `kernel` is in the image whose code counts as the kernel's.
  virtual void arm(const void* kernel, std::span<Armed> blocks) = 0;
  virtual void disarm(std::span<Armed> blocks) = 0;
  // A kernel is about to hand the range to the operating system, which fails on a closed page. Needs
  // no lock, and is safe in a signal handler.
  virtual void open_for_system(DeviceRange range) = 0;
};

}  // namespace mapsan
