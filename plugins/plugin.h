#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "plugins/traps.h"
#include "shadow/memory.h"

// What a real device says and does. Each plugin is a module of its own, loaded only when the
// program uses that kind of device. It sees its driver's ordinals, never OpenMP device numbers.
namespace mapsan {

constexpr int kHostOrdinal = -1;

// Told by a plugin that can see a kernel run. All calls come on the thread that launched it.
class KernelObserver {
 public:
  virtual ~KernelObserver() = default;

  // How many parameters the kernel has and which device runs it; nothing if its launch is unchecked.
  struct Launch {
    std::size_t parameters;
    int ordinal;
  };
  virtual std::optional<Launch> launch() = 0;
  // After the copies to the device, and before the copies back.
  virtual void kernel_starts(const void* code) = 0;
  virtual void kernel_ends() = 0;
};

class Plugin {
 public:
  virtual ~Plugin() = default;

  // Called whenever the runtime may have loaded more of itself.
  virtual void attach(KernelObserver& observer) = 0;

  // For level access, before the runtime starts its devices. Null if the plugin cannot offer it here.
  virtual Traps* start_traps(ClaimSignal claim, bool exhaustive) = 0;

  // The calls from here on are made one at a time.

  // Images may have been unloaded, so addresses of code say nothing any more.
  virtual void forget_code() = 0;

  virtual bool read(DeviceAddress address, std::span<std::byte> into) = 0;

  // Whether the device can read and write all of `range`. `known` is what mapsan has seen of its
  // first byte, with an ordinal for its device; `unified` is what the program has required.
  virtual std::optional<bool> accessible(int ordinal, HostRange range, const Memory& known,
                                         bool unified) = 0;

  // If `address` is in device code or data that is loaded into this process: the device's ordinal,
  // or kSomeDevice.
  virtual std::optional<int> image_holding(std::uintptr_t address) = 0;

  // False if the kernel certainly never reads or writes through the parameter.
  virtual std::optional<bool> may_follow(const void* kernel, std::size_t parameter) = 0;
};

constexpr const char* kPluginEntryPoint = "mapsan_create_plugin";

}  // namespace mapsan

extern "C" mapsan::Plugin* mapsan_create_plugin();
