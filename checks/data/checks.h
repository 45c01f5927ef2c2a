#pragma once

#include <span>
#include <vector>

#include "checks/context.h"
#include "checks/finding.h"
#include "shadow/buffer.h"

// The rules of level data. The contents of the mappings have been compared just before.
namespace mapsan {

// transfers.cpp

// Before the runtime carries out a step that copies or removes.
void check_copy(const Context& context, const Plan& plan, const Step& step, Results& results);
// After the kernel for which the copy was skipped.
void check_skipped_copy_to(const Context& context, const SkippedCopy& skipped, Results& results);
// At exit, when what is still mapped is dropped.
void check_skipped_copy_back(const Context& context, const SkippedCopy& skipped, Results& results);
// A finding about a stale read names the skipped copy that caused it. These notes keep that copy under its
// own rule too, so that a deeper check loses nothing that a shallower one reports.
Finding note_on_skipped_copy_to(const Mapped& mapped, const Skip& skip, HostRange stale);
Finding note_on_skipped_copy_back(const Mapped& mapped, const Skip& skip, HostRange stale);

// For the exact check, which knows the bytes. `site` overwrites or drops the device's changes, and is null at
// exit.
void check_lost_changes(const Context& context, const Mapped& mapped,
                        const std::optional<Skip>& skip, const Site* site, HostRange lost,
                        bool is_unmapped, Results& results);
// The use of the older value gets a finding of its own.
void note_overwritten_host_write(const Context& context, const Mapped& mapped, const Site* site,
                                 HostRange lost, Results& results);

// buffers.cpp. These are for a buffer whose bytes leave the process, and return whether it is stale.

bool check_buffer(const Context& context, const Buffer& buffer, const Mapping& mapping,
                  Results& results);
// For an array whose mapping is gone, or that holds unset bytes.
bool check_buffer(const Context& context, const Buffer& buffer, const StaleHostData::Array& array,
                  Results& results);
// For a buffer in a device copy, where it holds `part` of the array. Returns whether the construct fills some
// of it, and nothing has waited for that.
bool check_device_buffer(const Context& context, const Buffer& buffer, const Mapping& copy,
                         HostRange part, const Operation& operation, Results& results);

// host_pointers.cpp

Finding unattached_pointer(Program& program, const Mapped& mapped, const Site* kernel,
                           HostAddress pointer, const Memory& pointee);
struct HostPointer {
  const Mapping* mapping;
  HostAddress place;
  std::uintptr_t value;
};
struct HostPointers {
  // Those in mapped data that point into the heap.
  std::vector<HostPointer> unattached;
  // What the kernel could reach through them.
  std::vector<HostRange> pointees;
  // The mappings that need not be searched again until something is copied to them.
  std::vector<Mapping*> without_any;
};
// Looks for host pointers in the mappings that a kernel names and, `with_arguments`, among its arguments.
HostPointers check_host_pointers(const Context& context, const Plan& plan, bool with_arguments,
                                 Results& results);
// After the kernel, for those that it has not replaced, as a deep copy by hand does.
void note_unattached_pointers(const Context& context, const Plan& plan,
                              std::span<const HostPointer> pointers, Results& results);

}  // namespace mapsan
