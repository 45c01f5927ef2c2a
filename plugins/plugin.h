#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "plugins/kernel_code.h"
#include "process/locks.h"
#include "shadow/driver_event.h"
#include "shadow/kernel_parameter.h"
#include "shadow/memory.h"

// What a real device says and does. Each plugin is a module of its own, loaded only when the
// program uses that kind of device. It sees its driver's ordinals, never OpenMP device numbers.
namespace mapsan {

constexpr int kHostOrdinal = -1;

// Told by whoever can see a kernel run. All calls come on the thread that launched it.
class KernelObserver {
 public:
  virtual ~KernelObserver() = default;

  // Nothing if the launch is unchecked.
  struct Launch {
    std::size_t parameters;
    // For the CPU device, whose ordinals are the runtime's.
    int ordinal;
    // Whether the device must be idle for the two calls below.
    bool reads_contents;
  };
  virtual std::optional<Launch> launch() = 0;
  // After the copies to the device, and before the copies back. `code` is null unless it is readable.
  virtual void kernel_starts(const void* code) = 0;
  virtual void kernel_ends() = 0;
};

class DriverObserver : public KernelObserver {
 public:
  // On the thread that called the driver. Until this returns, the plugin can answer nothing.
  virtual void driver_did(const DriverEvent& event) = 0;
  virtual void driver_unseen(const char* why) = 0;
};

class Plugin {
 public:
  virtual ~Plugin() = default;

  // Called whenever the runtime may have loaded more of itself.
  virtual void attach(DriverObserver& observer) = 0;
  // For level access: from now on the runtime's blocks get room for a canary, if the device needs one.
  virtual void start_padding() {}

  virtual void after_fork_in_child() {}

  // The CPU device is asked the rest under the lock of the model, and so one call at a time. A device
  // with a driver is asked with no lock held, by any number of threads.

  virtual bool read(DeviceAddress address, std::span<std::byte> into) = 0;

  // Whether the device can read and write all of `range`. `known` is what mapsan has seen of its
  // first byte, with an ordinal for its device; `unified` is what the program has required.
  virtual std::optional<bool> accessible(int ordinal, HostRange range, const Memory& known,
                                         bool unified) = 0;

  // A device whose code runs in this process has these four.

  // Images may have been unloaded, so addresses of code say nothing any more.
  virtual void forget_code() {}
  // If `address` is in device code or data: the device's ordinal, or kSomeDevice.
  virtual std::optional<int> image_holding(std::uintptr_t /*address*/) { return {}; }
  // False if the kernel certainly never reads or writes through the parameter.
  virtual std::optional<bool> may_follow(const void* /*kernel*/, KernelParameter /*parameter*/) {
    return {};
  }
  // What the instruction of a kernel that has crashed reads or writes.
  virtual std::optional<std::uintptr_t> operand_address(const mcontext_t& /*registers*/) {
    return {};
  }

  // Nothing if not all of the kernel's code can be read. Any thread may ask this, with no lock held.
  virtual std::optional<KernelCode> read_kernel(const void* /*kernel*/,
                                                const SupportAt& /*support_at*/) {
    return {};
  }

  // A device with a driver has the rest.

  // The ordinal of the device that the runtime has just allocated this on, if it is this driver's.
  virtual std::optional<int> adopt(DeviceAddress /*block*/) { return {}; }
  // The driver's own block at an address, with an ordinal for its device.
  virtual Memory memory_at(std::uintptr_t /*address*/) { return {}; }
  // Whether the observer is told of all allocations, copies and launches.
  [[nodiscard]] virtual bool sees_driver() const { return false; }
  virtual bool write(DeviceAddress /*address*/, std::span<const std::byte> /*bytes*/) {
    return false;
  }
  // At level access, what has been added to the end of the runtime's block that has the address in it.
  virtual DeviceRange margin_of(DeviceAddress /*address*/) { return {}; }
};

}  // namespace mapsan

// Null if the driver lacks something that the plugin needs.
extern "C" mapsan::Plugin* mapsan_create_plugin(mapsan::Lock& lock);
