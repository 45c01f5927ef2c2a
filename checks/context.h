#pragma once

#include <cstdint>
#include <optional>

#include "shadow/host_and_device_bytes.h"
#include "shadow/kernel_parameter.h"
#include "shadow/memory.h"
#include "shadow/memory_reader.h"
#include "shadow/model.h"

namespace mapsan {

// What the checks may ask about the running program and its devices.
class Program {
 public:
  virtual ~Program() = default;

  // Nothing if the debug information at `site` does not say.
  virtual std::optional<bool> member_is_pointer(const Site& site, const Name& member) = 0;

  virtual std::optional<Shape> shape_of(const Site& site, const Name& variable) = 0;
  // In C and C++: the member of a mapped struct that has the byte in it.
  virtual std::optional<StructMember> member_at(const Mapped& mapped, HostAddress byte) = 0;
  virtual std::optional<Layout> static_holding(HostAddress byte) = 0;
  // What the function with the site calls the storage, which it may reach through a pointer at `pointer`. Only
  // on the thread that is calling from there. `use` is the return address of an access to it, or 0.
  virtual std::optional<Name> variable_at(const Site& site, HostRange storage, HostAddress pointer,
                                          std::uintptr_t use) = 0;
  // If the byte is in a temporary that the compiler has made for an argument: the return address of that call.
  virtual std::optional<std::uintptr_t> call_that_copied(HostAddress byte) = 0;
  virtual bool are_in_one_procedure(const Site& one, const Site& other) = 0;
  // From the machine code of a kernel; nothing if that cannot be read.
  virtual std::optional<bool> has_atomics(const Site& site) = 0;

  // The heap block, global or thread stack at an address. The runtime's own blocks are unknown.
  virtual Memory object_at(HostAddress address) = 0;
  // Only frames of the calling thread are found.
  virtual std::optional<Frame> frame_holding(HostAddress address) = 0;
  // When it says so, the function has returned. The converse needs `walk`, and the frame's thread.
  virtual bool has_returned(const Frame& frame, bool walk) = 0;

  // Whether a variable of the frame was out of scope, as that of an inlined function may be, at these calls.
  virtual bool has_left_scope(const Frame& frame, const Name& variable,
                              std::span<const std::uintptr_t> calls) = 0;

  // The return addresses of the calling thread; nothing if an offload runtime is among its callers.
  virtual std::optional<std::vector<std::uintptr_t>> calls_of_program() = 0;

  // Whether mapsan hears of every allocation on the devices, so that a freed address is still free.
  virtual bool knows_devices() = 0;
  // The truth about omp_target_is_accessible, or nothing. `memory` is what holds `range.begin`.
  virtual std::optional<bool> accessible(int device, HostRange range, const Memory& memory) = 0;
  // False if the kernel that is starting certainly never reads or writes through this parameter.
  virtual std::optional<bool> kernel_may_follow(KernelParameter parameter) = 0;
};

struct Context {
  const Model& model;
  const Shadow& shadow;
  Program& program;
  MemoryReader& memory_reader;
  HostAndDeviceBytes& both_sides;

  [[nodiscard]] bool unified() const { return shadow.environment().unified_shared_memory; }
  [[nodiscard]] bool simulated() const { return shadow.environment().simulated; }
  // What lies at an address that the program has passed, whichever side it meant.
  [[nodiscard]] Memory memory_at(std::uintptr_t address) const;
  // The same for an address that is said to be a device's. The CPU device's freed blocks go back to
  // the host's allocator, and a pointer to one is a dangling pointer before it is a host pointer.
  [[nodiscard]] Memory memory_of(int device, std::uintptr_t address) const;
  // Whether the device's driver says that it can use the byte, which lies in `memory`.
  [[nodiscard]] bool reaches(int device, HostAddress address, const Memory& memory) const {
    return program.accessible(device, {address, 1}, memory) == true;
  }
  // Whether the byte is another device's, and out of this one's reach.
  [[nodiscard]] bool is_remote(int device, HostAddress address, const Memory& memory) const {
    if (!memory.on_device() || memory.device == device) return false;
    return !program.accessible(device, {address, 1}, memory).value_or(memory.device == kSomeDevice);
  }
  // Whether the program has been given this host address in place of a device address, by the compiler or
  // by a virtual device that shares the storage.
  [[nodiscard]] bool is_untranslated(int device, HostAddress address) const {
    const Mapping* mapping = shadow.holder(device, address);
    const bool is_virtual = shadow.environment().is_virtual;
    if (!mapping) return is_virtual && shadow.may_have_unseen_mapping({address, 1});
    return mapping->untranslated_regions > 0 ||
           (is_virtual && mapping->doubt.has(Doubt::Reason::unseen_mappings));
  }
  // As `memory_at` for the first byte, but a stack is narrowed to the frame.
  [[nodiscard]] Memory bounds_of(HostRange range) const;
  // Whether the range runs out of `memory`, and not into pages that may continue it.
  [[nodiscard]] bool leaves(HostRange range, const Memory& memory) const;
};

}  // namespace mapsan
