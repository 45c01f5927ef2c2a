#pragma once

#include <span>
#include <string>

#include "shadow/address.h"
#include "shadow/counting.h"

namespace mapsan {

// What the engine asks of an offload runtime. It holds no lock while it does.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // For the summary, as "LLVM 22" and "cpu".
  [[nodiscard]] virtual std::string name() const = 0;
  virtual std::string device_kind() = 0;
  [[nodiscard]] virtual Environment environment() const = 0;

  // The host's device number, which is also the number of devices.
  virtual int host_device() = 0;
  // False if the user has switched offloading off, which need not hide the devices.
  virtual bool offloads() = 0;
  bool runs_on_device(int device) { return device >= 0 && device < host_device() && offloads(); }
  // Null if `host` is not mapped. Changes no count.
  virtual DeviceAddress device_address(int device, HostAddress host) = 0;
  // Whether the runtime makes no device copies, but lets kernels use the host's storage.
  virtual bool maps_in_place(int /*device*/) { return false; }
  // Removes a mapping of a virtual device, whatever its count.
  virtual void drop_mapping(int /*device*/, HostAddress /*host*/) {}
  // For devices that have no plugin.
  virtual bool read(int device, DeviceAddress address, std::span<std::byte> into) = 0;
  // A block on the device shows which driver it belongs to. Null if there is none to be had.
  virtual DeviceAddress allocate_byte(int device) = 0;
  virtual void free_byte(int device, DeviceAddress block) = 0;
};

}  // namespace mapsan
