#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "plugins/gomp_arguments.h"
#include "plugins/kernel_code.h"
#include "shadow/api_call.h"
#include "shadow/construct.h"

namespace mapsan {

// Devices whose memory lies in this process. They take the calls that libgomp would pass to a GPU, and
// libgomp only runs each kernel, as it does for the host. Thread-safe.
class VirtualDevices {
 public:
  // A construct with the arguments that it was decoded from. The device writes the addresses that
  // use_device_ptr asks for into those arguments.
  struct Request {
    const Construct& construct;
    gomp::MapArguments arguments;
  };

  // The hooks' part in running a kernel. The device calls it with none of mapsan's locks held.
  class Kernel {
   public:
    virtual ~Kernel() = default;

    // Whether the runtime has already copied the firstprivate data.
    [[nodiscard]] virtual bool has_private_data() const = 0;
    [[nodiscard]] virtual const void* code() const = 0;
    // Nothing if not all of it can be read.
    [[nodiscard]] virtual std::optional<KernelCode> read_code() const = 0;
    // Between these two, no other host thread runs the program's code, or else the summary says so.
    virtual void hold_host_threads() = 0;
    virtual void release_host_threads() = 0;
    // These three come in this order, after the copies to the device and before the copies back.
    virtual void starts(UsedVariables variables) = 0;
    virtual void run(const gomp::MapArguments& on_device) = 0;
    virtual void ends() = 0;
  };

  // A data region that has begun.
  class Region {
   public:
    virtual ~Region() = default;
    virtual void end() = 0;
  };

  virtual ~VirtualDevices() = default;

  [[nodiscard]] virtual int count() const = 0;

  // A declare-target variable. A link variable has a device copy only while it is mapped.
  virtual void add_variable(HostRange variable, bool is_link) = 0;
  // A declare-target variable that is always present, but gets no copy.
  virtual void share_variable(HostRange variable) = 0;
  // Static storage in which there may be declare-target variables that nothing lists. It gets no copies.
  virtual void share(HostRange storage) = 0;
  // Under unified shared memory nothing gets a copy.
  virtual void share_all() = 0;
  // The variables of a library that has been unloaded.
  virtual void forget_variables(HostRange storage) = 0;

  // While a kernel runs, the declare-target variables have changed places with their device copies. So in a
  // program that has such variables, constructs run one at a time: each holds this from beginning to end.
  using Exclusion = std::unique_lock<std::recursive_mutex>;
  [[nodiscard]] virtual Exclusion exclude_other_constructs() = 0;

  // Whether the code of the kernel may name the declare-target variable.
  virtual bool may_use(const Kernel& kernel, HostRange variable) = 0;

  // These three return false or null where libgomp would end the program.
  [[nodiscard]] virtual bool run_kernel(const Request& request, Kernel& kernel) = 0;
  // For enter data, exit data and update.
  [[nodiscard]] virtual bool move_data(const Request& request) = 0;
  [[nodiscard]] virtual std::unique_ptr<Region> begin_region(const Request& request) = 0;

  // The result of a routine, or nothing for a copy, which libgomp can make as one within the host.
  virtual std::optional<std::uintptr_t> answer(const ApiCall& call) = 0;
  // These two return null if the byte is not mapped.
  virtual DeviceAddress address_of(int device, HostAddress host) = 0;
  virtual HostAddress host_address_of(int device, DeviceAddress address) = 0;
  struct Found {
    // The first mapping that has some of the storage. Empty if there is none.
    HostRange mapped;
    // That holds nothing but a descriptor.
    bool is_descriptor = false;
    // As that of Mapping.
    bool is_by_allocation = false;
    // Some pointer in it is attached.
    bool has_attachments = false;
    // The storage gets no copies.
    bool is_shared = false;
  };
  virtual Found find(int device, HostRange host) = 0;
  // The descriptors in an absent object whose arrays were put on the device through them, and are still there.
  virtual std::vector<HostRange> unattached_in(int device, HostRange object) = 0;
  // Removes the mapping that begins there, whatever its count.
  virtual void drop(int device, HostAddress host) = 0;
  virtual std::size_t bytes_in_use(int device) = 0;
  virtual bool owns(int device, DeviceAddress address) = 0;
};

}  // namespace mapsan
