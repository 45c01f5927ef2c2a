#pragma once

#include <span>
#include <string>

#include "shadow/address.h"
#include "shadow/api_call.h"
#include "shadow/counting.h"

namespace mapsan {

class Session;

// What the session asks of an offload runtime. Never called with the session's lock held.
class Runtime {
 public:
  explicit Runtime(void* library) : library_(library) {}
  virtual ~Runtime() = default;

  // For the summary, as "LLVM 22" and "cpu".
  [[nodiscard]] virtual std::string name() const = 0;
  virtual std::string device_kind() = 0;
  [[nodiscard]] virtual Environment environment() const = 0;

  // Its handle from dlopen.
  [[nodiscard]] void* library() const { return library_; }

  // The host's device number, which is also the number of devices.
  virtual int host_device() = 0;
  // False if the user has switched offloading off, which need not hide the devices.
  virtual bool offloads() = 0;
  bool runs_on_device(int device) { return device >= 0 && device < host_device() && offloads(); }
  // Called before the runtime starts: a pool would hand out old blocks, with no guards and no poison.
  virtual void switch_off_pool() = 0;
  // Null if `host` is not mapped. Changes no count.
  virtual DeviceAddress device_address(int device, HostAddress host) = 0;
  // For devices that have no plugin. Unlike the rest, this is called under the session's lock.
  virtual bool read(int device, DeviceAddress address, std::span<std::byte> into) = 0;

  // For the hooks on the routines, which all runtimes share.
  [[nodiscard]] virtual Session& session() const = 0;
  virtual const Site* site_at(std::uintptr_t pc) = 0;
  // Puts the device numbers as the model has them. Returns false if the call cannot be checked.
  virtual bool interpret(ApiCall& call) = 0;

 private:
  void* library_;
};

}  // namespace mapsan
