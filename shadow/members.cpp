#include "shadow/members.h"

#include <algorithm>
#include <span>

namespace mapsan {
namespace {

Members classify(const Item& member, const Construct& construct) {
  const bool attached =
      member.pointee || std::ranges::any_of(construct.items, [&](const Item& other) {
        return (other.attach || other.pointee) && other.pointer.begin == member.range.begin;
      });
  if (attached) return {.kind = Members::Kind::pointers};
  const bool pointer_sized =
      member.range.size == sizeof(void*) && member.range.begin.value() % alignof(void*) == 0;
  return {member.name, pointer_sized ? Members::Kind::pointer_sized : Members::Kind::data,
          member.implicit};
}

}  // namespace

Members members_of(const Item& item, const Construct& construct) {
  if (item.list != 0 || item.pointee) return {};
  if (!item.heads_struct) {
    return item.name && names_member(item.name->expression) ? classify(item, construct) : Members{};
  }
  Members members;
  for (const Item& next : std::span(&item + 1, construct.items.data() + construct.items.size())) {
    if (!next.member && !next.attach) break;
    if (!next.maps()) continue;
    const Members one = classify(next, construct);
    if (one.kind > members.kind) members = one;
  }
  return members;
}

}  // namespace mapsan
