#pragma once

#include <absl/container/btree_map.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plugins/virtual/exchanges.h"
#include "plugins/virtual_devices.h"
#include "shadow/counting.h"
#include "shadow/range_set.h"

namespace mapsan {

// A pointer whose device copy a construct sets.
struct PointerItem {
  enum class When : std::uint8_t {
    // If the construct has made the pointer's device copy, or that does not point anywhere yet.
    is_new,
    always,
    // These three are counted.
    attach,
    detach,
    detach_fully,
  };

  When when = When::is_new;
  HostAddress at;
  // From its value to the section that is mapped.
  std::size_t bias = 0;
  // Some of this many bytes from there on must be mapped.
  std::size_t reach = 1;
  // It becomes null if that section is absent.
  bool may_be_null = false;
  // Its descriptor is sent again even if that is present, since the host may have swapped its pointers.
  bool follows_host = false;
  // The Fortran descriptor that it is a part of, if any.
  HostRange descriptor;

  [[nodiscard]] bool detaches() const { return when == When::detach || when == When::detach_fully; }
};

// A device whose memory lies in this process, and is apart from the host's. Many builds of libgomp can
// load no plugin, so this does libgomp's part too: it keeps a table by the model's own rules, and carries
// out the steps. Not thread-safe.
class VirtualDevice {
 public:
  // `memory` is null below level access.
  VirtualDevice(const Environment& environment, rebuilt::DeviceMemory* memory)
      : environment_(environment), memory_(memory) {}

  // A declare-target variable. Its device copy starts with the contents that it has now.
  void add_variable(HostRange variable, bool is_writable);
  // One that has none.
  void share_variable(HostRange variable);
  // One that has a device copy only while it is mapped.
  void add_link_variable(HostRange variable) { linked_.add(variable); }
  // Static storage in which there may be declare-target variables that nothing lists. It gets no copies.
  void share(HostRange storage) { shared_.add(storage); }
  // The variables of a library that has been unloaded.
  void forget_variables(HostRange storage);
  // Under unified shared memory nothing gets a copy.
  void share_all();

  // These fail where libgomp ends the program. `enter` returns what the end of the region is to
  // give back, and replaces each of `arguments` that the construct maps by its address in a kernel.
  std::optional<std::vector<Hold>> enter(const Construct& construct,
                                         std::span<const PointerItem> pointers,
                                         std::span<void*> arguments);
  bool exit(const Construct& construct, std::span<const PointerItem> pointers);
  bool update(const Construct& construct);

  // Null if the byte is not mapped.
  [[nodiscard]] DeviceAddress address_of(HostAddress host) const;
  [[nodiscard]] HostAddress host_address_of(DeviceAddress address) const;
  [[nodiscard]] bool holds(HostRange range) const { return table_.find(range, false).contained; }
  [[nodiscard]] VirtualDevices::Found find(HostRange host) const;
  [[nodiscard]] std::size_t bytes_in_use() const;
  // As those of VirtualDevices.
  std::vector<HostRange> unattached_in(HostRange object);
  void drop(HostAddress host);
  // The value that the pointer has in a kernel.
  [[nodiscard]] void* value_of(const PointerItem& pointer) const;
  // The same for a device address that the program passes to a kernel.
  [[nodiscard]] void* in_kernel(void* value) const;
  void exchange(UsedVariables variables) { exchanges_.exchange(variables, memory_); }
  [[nodiscard]] bool exchanges_any_of(UsedVariables variables) const {
    return exchanges_.has_any_of(variables);
  }
  [[nodiscard]] bool shares_all() const { return environment_.unified_shared_memory; }

  // As the omp_target_ routines.
  void* allocate(std::size_t size);
  void free(void* block);
  [[nodiscard]] bool owns(DeviceAddress address) const;
  bool associate(HostRange host, DeviceAddress copy);
  bool disassociate(HostAddress host);

 private:
  // The members of a struct that are mapped together share one.
  struct Block;
  // A count that no detachment lowers.
  static constexpr unsigned kForGood = 1U << 30;

  void add_for_good(HostRange host, DeviceAddress copy, Origin origin);
  void place(Mapping& mapping, bool is_copied, std::shared_ptr<Block>& of_struct);
  void release(const Mapping& mapping);
  void copy(const Mapping& mapping, HostRange range, Copy direction);
  void set(const PointerItem& pointer, std::uint64_t first_new);
  [[nodiscard]] const Mapping* target_of(const PointerItem& pointer) const;
  void store(const Mapping& holder, HostAddress at, void* value);
  [[nodiscard]] void* in_kernel(const Mapping& mapping, HostAddress host) const;

  Environment environment_;
  rebuilt::DeviceMemory* memory_;
  MappingTable table_;
  std::uint64_t next_serial_ = 1;
  absl::btree_map<const Mapping*, std::shared_ptr<Block>> blocks_;
  // The pointers that copies leave alone, with their counts.
  absl::btree_map<HostAddress, unsigned> attached_;
  // The descriptors that a clause has attached while their objects were absent.
  struct Unattached {
    std::size_t size = 0;
    // Of the array's mapping.
    std::uint64_t serial = 0;
  };
  absl::btree_map<HostAddress, Unattached> unattached_;
  Exchanges exchanges_;
  RangeSet<HostSide> linked_;
  RangeSet<HostSide> shared_;
  // The device's values of attached pointers in shared storage.
  std::map<HostAddress, void*> shared_pointers_;
  absl::btree_map<DeviceAddress, std::size_t> allocated_;
};

}  // namespace mapsan
