#pragma once

#include <absl/container/btree_map.h>

#include <deque>
#include <ranges>

#include "shadow/caps.h"
#include "shadow/mapping.h"

namespace mapsan {

// The latest device copies that have been unmapped, so that a late access can be given a name.
class UnmappedCopies {
 public:
  struct Copy {
    Mapped mapped;
    const Site* unmapped;
  };

  void add(const Mapping& mapping, const Site* site) {
    const DeviceAddress block = mapping.on_device(mapping.storage().begin);
    if (copies_.insert_or_assign(block, Copy{Mapped(mapping), site}).second)
      order_.push_back(block);
    if (order_.size() <= caps::kUnmappedCopies) return;
    copies_.erase(order_.front());
    order_.pop_front();
  }

  // The copy begins at `block`, or after a few bytes of padding.
  [[nodiscard]] const Copy* at(DeviceAddress block) const {
    constexpr std::size_t kMostPadding = 15;
    const auto found = copies_.lower_bound(block);
    return found == copies_.end() || found->first - block > kMostPadding ? nullptr : &found->second;
  }

  // The latest that was made of this host storage.
  [[nodiscard]] const Copy* with_storage(HostAddress address) const {
    for (const DeviceAddress block : std::views::reverse(order_)) {
      const Copy& copy = copies_.find(block)->second;
      if (copy.mapped.storage.contains(address)) return &copy;
    }
    return nullptr;
  }

 private:
  absl::btree_map<DeviceAddress, Copy> copies_;
  std::deque<DeviceAddress> order_;
};

}  // namespace mapsan
