#pragma once

#include <absl/container/btree_map.h>

#include <cstddef>

#include "observe/rebuilt/device_memory.h"
#include "plugins/kernel_code.h"
#include "shadow/address.h"

namespace mapsan {

// A kernel on the virtual device is the host's own code, which names a declare-target variable by its
// host address. So while a kernel runs, the variable and its device copy change places.
class Exchanges {
 public:
  // Memory for the device copy of a variable that stays for good, with the variable's present contents.
  // Null if the system refuses it.
  static DeviceAddress make_copy(HostRange variable);

  // `is_whole` if the copy is from `make_copy`.
  void add(HostRange host, DeviceAddress copy, bool is_whole = false);
  void remove(HostRange host);
  [[nodiscard]] bool contains(HostAddress address) const;
  // The host address of what a kernel is to find at `address`, or null if that is in no copy.
  [[nodiscard]] HostAddress place_of(DeviceAddress address) const;
  [[nodiscard]] bool has_any_of(UsedVariables variables) const;

  // Once before a kernel, and once after it. `memory` is null below level access.
  void exchange(UsedVariables variables, rebuilt::DeviceMemory* memory);

 private:
  struct Entry {
    std::size_t size;
    DeviceAddress copy;
    bool is_whole;
  };

  template <typename Visit>
  void for_each_of(UsedVariables variables, const Visit& visit) const;

  absl::btree_map<HostAddress, Entry> by_host_;
  absl::btree_map<DeviceAddress, HostRange> by_copy_;
};

}  // namespace mapsan
