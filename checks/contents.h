#pragma once

#include <vector>

#include "checks/context.h"
#include "checks/finding.h"

// The findings of levels data and access, from what was observed.
namespace mapsan {

// What a finding needs of a mapping, which may be gone by then.
struct Mapped {
  Mapped(const Mapping& mapping, int on_device);

  [[nodiscard]] Related here() const {
    return {"mapped here", subject + " was mapped here", at(site)};
  }

  std::string subject;
  const Name* name;
  const Site* site;
  HostRange storage;
  HostAddress base;
  int device;
};

// 0 if the debug information does not tell.
std::size_t element_size(Program& program, const Mapped& mapped);
// "grid[3:5]" where the debug information gives the type, else "bytes 12 to 31 of grid[0:n]".
std::string elements(Program& program, const Mapped& mapped, HostRange range);

// transfers.cpp. `differing` runs from the first byte that differs to the last.
Finding skipped_copy_to(Program& program, const Mapped& mapped, const Skip& skip,
                        HostRange differing);
Finding skipped_copy_back(Program& program, const Mapped& mapped, const Skip& skip,
                          HostRange differing, const Site* dropped);
Finding overwritten_host_write(Program& program, const Mapped& mapped, const Site* site,
                               HostRange differing);
Finding lost_device_write(Program& program, const Mapped& mapped, const Site* site,
                          HostRange differing);
Finding unattached_pointer(const Mapped& mapped, const Site* kernel, HostAddress pointer,
                           const Memory& pointee);

// accesses.cpp
struct Touch {
  // The host address that corresponds to the byte.
  HostAddress address;
  bool writes = false;
  std::vector<std::uintptr_t> calls;
  // Null for an access by the host.
  const Site* kernel = nullptr;
};
Finding device_out_of_bounds(Program& program, const Mapped& mapped, const Touch& touch,
                             const Site* unmapped);
Finding uninitialized_read(Program& program, const Mapped& mapped, const Touch& touch,
                           bool computes);
Finding stale_device_read(Program& program, const Mapped& mapped, const Touch& touch,
                          const std::optional<Skip>& skip);

// What a GPU's memory shows afterwards. `writer` is null if it may have been one of several kernels.
Finding overwritten_canary(Program& program, const Mapped& mapped, HostAddress address,
                           const Site* writer);
Finding poison_copied_back(Program& program, const Mapped& mapped, HostRange unset,
                           const Site* site);

// Why the host has not got the device's value.
struct Withheld {
  const Site* writer = nullptr;
  std::optional<Skip> skip;
  const Site* unmapped = nullptr;
};
Finding stale_host_read(Program& program, const Mapped& mapped, const Touch& touch,
                        const Withheld& withheld);
// `suspicion` is the warning or note about the pointer.
Finding followed_pointer(Finding suspicion, const Touch& touch);

}  // namespace mapsan
