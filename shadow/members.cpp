#include "shadow/members.h"

#include <algorithm>
#include <span>

namespace mapsan {

absl::InlinedVector<const Item*, 8> member_items(const Item& item, const Construct& construct) {
  absl::InlinedVector<const Item*, 8> members;
  if (item.list != 0 || item.pointee) return members;
  if (!item.heads_struct) {
    // A recovered name says where the storage is, not how the program has reached it.
    const bool written = item.name && !item.name->recovered;
    if (item.sibling || (written && names_member(item.name->expression))) members.push_back(&item);
    return members;
  }
  for (const Item& next : std::span(&item + 1, construct.items.data() + construct.items.size())) {
    if (!next.member && !next.attach) break;
    if (next.maps()) members.push_back(&next);
  }
  return members;
}

MemberKind kind_of_member(const Item& member, const Construct& construct) {
  const auto attaches = [&](const Item& other) {
    return (other.attach || other.pointee) && other.pointer.begin == member.range.begin;
  };
  if (member.pointee || member.descriptor || std::ranges::any_of(construct.items, attaches))
    return MemberKind::pointer;
  const bool pointer_sized =
      member.range.size == sizeof(void*) && member.range.begin.value() % alignof(void*) == 0;
  return pointer_sized ? MemberKind::pointer_sized : MemberKind::data;
}

bool Members::in_gap(HostRange range) const {
  return gaps && std::ranges::any_of(*gaps, [&](HostRange gap) { return gap.contains(range); });
}

Members members_of(const Item& item, const Construct& construct) {
  Members members;
  std::vector<HostRange> mapped;
  for (const Item* member : member_items(item, construct)) {
    mapped.push_back(member->pointee ? member->pointer : member->range);
    if (!members.first) members.first = member->name;
    const MemberKind kind = kind_of_member(*member, construct);
    if (kind <= members.kind) continue;
    members.kind = kind;
    if (kind != MemberKind::pointer) members.name = member->name;
  }
  if (mapped.size() > 1) {
    std::vector<HostRange> gaps = without(item.range, mapped);
    if (!gaps.empty()) members.gaps = std::make_unique<std::vector<HostRange>>(std::move(gaps));
  }
  return members;
}

}  // namespace mapsan
