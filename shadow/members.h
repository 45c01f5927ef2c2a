#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "shadow/construct.h"

namespace mapsan {

enum class MemberKind : std::uint8_t {
  none,
  // A pointer or descriptor that the same construct attaches.
  pointer,
  // As wide as a pointer: its type decides.
  pointer_sized,
  data,
};

// The items for the struct members that `item`, one of `construct.items`, is or spans.
absl::InlinedVector<const Item*, 8> member_items(const Item& item, const Construct& construct);
MemberKind kind_of_member(const Item& member, const Construct& construct);

// What an item maps of a struct, which decides whether the other members may be mapped later.
struct Members {
  // The member that decided the kind, from `pointer_sized` on.
  const Name* name = nullptr;
  // The first, for a struct that has no name of its own.
  const Name* first = nullptr;
  // What the item spans between its members without mapping it.
  std::unique_ptr<std::vector<HostRange>> gaps;
  // What all the mappings that share this one's count span. They share this object too.
  std::shared_ptr<const HostRange> siblings;
  // The highest of its members' kinds.
  MemberKind kind = MemberKind::none;

  [[nodiscard]] bool in_gap(HostRange range) const;
};

Members members_of(const Item& item, const Construct& construct);

}  // namespace mapsan
