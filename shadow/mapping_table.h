#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <ranges>
#include <vector>

#include "shadow/mapping.h"

namespace mapsan {

struct Hit {
  Mapping* mapping = nullptr;
  bool contained = false;
};

// The mappings of one device, by host address.
class MappingTable {
 public:
  explicit MappingTable(int device = 0) : device_(device) {}

  // The runtime's own search: it looks at the two neighbours of `range.begin` and no further.
  [[nodiscard]] Hit find(HostRange range, bool zero_length_finds_base) const;
  [[nodiscard]] Mapping* starting_at(HostAddress begin) const;
  [[nodiscard]] std::vector<Mapping*> overlapping(HostRange range) const;
  // Mappings of parts of the struct at `base`, among those next to `inside` that begin at or after it.
  [[nodiscard]] std::vector<const Mapping*> with_base(HostAddress base, HostAddress inside) const;
  [[nodiscard]] auto all() const {
    return std::ranges::subrange(live_.begin(), live_.end()) |
           std::views::transform([](const auto& entry) { return entry.second.get(); });
  }

  // The mapping whose device block, which an association does not own, has the address in it.
  [[nodiscard]] const Mapping* copy_holding(DeviceAddress address) const;

  Mapping& insert(std::unique_ptr<Mapping> mapping);
  // The program has mapped no elements there, and nothing longer since. libgomp makes an entry for an
  // array of no elements, but not for an empty section.
  void note_empty(HostAddress address, bool has_entry) { empty_[address] |= has_entry; }
  [[nodiscard]] bool has_empty_entry(HostAddress address) const {
    return mapped_empty(address) && empty_.find(address)->second;
  }
  [[nodiscard]] bool mapped_empty(HostAddress address) const { return empty_.contains(address); }
  void place(Mapping& mapping, DeviceAddress device);

  // A removed mapping stays valid, as leaving, until the constructs that use it have finished.
  void remove(Mapping& mapping);
  [[nodiscard]] Mapping* leaving(HostRange range) const;
  void reinstate(const Mapping& mapping);
  void free_unused();

 private:
  void unplace(const Mapping& mapping);

  int device_;
  absl::btree_map<DeviceAddress, const Mapping*> by_device_;
  absl::btree_map<HostAddress, std::unique_ptr<Mapping>> live_;
  std::vector<std::unique_ptr<Mapping>> leaving_;
  absl::btree_map<HostAddress, bool> empty_;
};

}  // namespace mapsan
