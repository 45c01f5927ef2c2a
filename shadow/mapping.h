#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <cstdint>
#include <limits>
#include <memory>

#include "shadow/address.h"
#include "shadow/construct.h"
#include "shadow/contents.h"
#include "shadow/doubt.h"
#include "shadow/host_storage.h"
#include "shadow/members.h"
#include "shadow/source.h"

namespace mapsan {

struct Counts {
  static constexpr std::uint32_t kInfinite = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t dynamic = 0;
  std::uint32_t hold = 0;

  [[nodiscard]] bool infinite() const { return dynamic == kInfinite; }
  [[nodiscard]] std::uint32_t total() const { return infinite() ? kInfinite : dynamic + hold; }
  bool operator==(const Counts&) const = default;
};

enum class Origin : std::uint8_t {
  clause,
  // The runtime creates these two with a count that no exit takes back.
  mapper_root,
  pointer,
  global,
  association,
};

// Pointers whose device value differs from their host value by design, with their sizes.
using Attachments = absl::btree_map<HostAddress, std::size_t>;

// One entry of the runtime's table.
struct Mapping {
  // Includes `host_padding`.
  HostRange host;
  HostAddress base;
  // Of `host.begin`; null until the runtime has been asked.
  DeviceAddress device;
  const Name* name = nullptr;
  Members members;
  const Site* site = nullptr;
  // The latest kernel that has named it, or construct that has given its device address to the program.
  const Site* last_user = nullptr;
  std::unique_ptr<Attachments> attachments;
  // The pointers that OpenACC has attached, and not yet detached.
  std::unique_ptr<absl::btree_set<HostAddress>> still_attached;
  std::unique_ptr<Lifetime> lifetime;
  // From level data on.
  std::unique_ptr<Contents> contents;
  std::unique_ptr<CopyHistory> history;
  // Rises with each mapping created.
  std::uint64_t serial = 0;
  Counts counts;
  // The part of the count that OpenACC's exit data can take back: its dynamic reference count.
  std::uint32_t entered = 0;
  // For Origin::mapper_root: entries through the mapper that no exit has matched yet.
  std::uint32_t mapper_entries = 0;

  // Steps of unfinished constructs that refer to this mapping, and how many of them raised a count.
  std::uint32_t users = 0;
  std::uint32_t pending_increments = 0;
  // Rises with each step, so that an answer from the runtime can be told from an outdated one.
  std::uint32_t stamp = 0;

  // Of the table that holds it.
  int device_number = 0;
  // The place of its item in the directive, from 1 on; 0 if no item has made it.
  int item_number = 0;

  std::uint8_t host_padding = 0;
  std::uint8_t device_padding = 0;
  // Open use_device_addr regions in which the compiler has given the program the host address.
  std::uint8_t untranslated_regions = 0;
  Origin origin = Origin::clause;
  Doubt doubt;
  // For the timeline: no step has copied all of it yet, and a kernel has named it since one last did.
  bool never_copied : 1 = false;
  bool kernel_since_copy : 1 = false;
  bool close : 1 = false;
  bool removed : 1 = false;
  // It holds nothing but the compiler's descriptors.
  bool descriptor : 1 = false;
  // Its device copy has been searched for host pointers in vain, and nothing has been copied to it since.
  bool lacks_host_pointers : 1 = false;
  // See Item::counted_attach.
  bool counts_attachments : 1 = false;
  // A member that OpenACC has mapped shares a device block with its siblings, but not a count.
  bool has_own_count : 1 = false;
  // A global's initial value no longer says anything about its two sides.
  bool contents_began : 1 = false;
  // An allocatable array or a pointer of an OpenACC declare directive, which its deallocation unmaps.
  bool is_declared : 1 = false;
  // No clause has mapped such an array.
  bool is_by_allocation : 1 = false;
  // See Item::is_prefix.
  bool is_prefix : 1 = false;
  // The program has been told the device address.
  bool address_given : 1 = false;

  [[nodiscard]] bool certain() const { return !doubt.about_counts(); }
  [[nodiscard]] bool storage_released() const { return lifetime && lifetime->release; }
  Lifetime& lifetime_record() {
    if (!lifetime) lifetime = std::make_unique<Lifetime>();
    return *lifetime;
  }
  // What the program asked for.
  [[nodiscard]] HostRange storage() const {
    return {host.begin + host_padding, host.size - host_padding};
  }
  [[nodiscard]] DeviceAddress on_device(HostAddress address) const {
    return device + (address - host.begin);
  }
  [[nodiscard]] HostAddress on_host(DeviceAddress address) const {
    return host.begin + (address - device);
  }
  // How much of the count the runtime keeps although the program has released it.
  [[nodiscard]] std::uint32_t leftover_count() const {
    return origin == Origin::pointer || (origin == Origin::mapper_root && mapper_entries == 0) ? 1
                                                                                               : 0;
  }
  [[nodiscard]] bool leftover() const {
    return origin == Origin::pointer || counts.total() <= leftover_count();
  }
  void attach(HostRange pointer) {
    if (!attachments) attachments = std::make_unique<Attachments>();
    attachments->insert_or_assign(pointer.begin, pointer.size);
  }
  [[nodiscard]] bool holds_attached_pointer(HostRange range) const {
    if (!attachments) return false;
    const auto first = attachments->lower_bound(range.begin);
    return first != attachments->end() && range.contains(first->first);
  }
};

// What a finding needs to know of a mapping, which may be gone by then.
struct Mapped {
  explicit Mapped(const Mapping& mapping)
      : name(mapping.members.name ? mapping.members.name
             : mapping.name       ? mapping.name
                                  : mapping.members.first),
        site(mapping.site),
        storage(mapping.storage()),
        base(mapping.base),
        device(mapping.device_number),
        item_number(mapping.item_number),
        is_association(mapping.origin == Origin::association),
        spans_members(mapping.members.kind != MemberKind::none),
        is_prefix(mapping.is_prefix),
        is_by_allocation(mapping.is_by_allocation),
        swapped_with(mapping.history ? mapping.history->swapped_with : nullptr) {}
  Mapped(const Item& item, const Site* at, int on_device)
      : name(item.name),
        site(at),
        storage(item.range),
        base(item.base),
        device(on_device),
        item_number(static_cast<int>(item.argument) + 1) {}
  // For a device block, which has no host storage. Its own addresses stand in.
  Mapped(const Name* of_pointer, const Site* allocated, HostRange block, int on_device)
      : name(of_pointer),
        site(allocated),
        storage(block),
        base(block.begin),
        device(on_device),
        item_number(0),
        is_block(true) {}

  const Name* name;
  const Site* site;
  HostRange storage;
  HostAddress base;
  int device;
  int item_number;
  bool is_block = false;
  // No clause has made such a mapping, so a fix cannot change one.
  bool is_association = false;
  // It is the part of the struct at `base` that holds the members which a directive has named.
  bool spans_members = false;
  bool is_prefix = false;
  bool is_by_allocation = false;
  const Name* swapped_with = nullptr;
};

}  // namespace mapsan
