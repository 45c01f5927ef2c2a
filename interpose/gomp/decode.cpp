#include "interpose/gomp/decode.h"

#include <algorithm>
#include <ranges>

namespace mapsan::gomp {
namespace {

class Decoder {
 public:
  explicit Decoder(Construct& construct) : construct_(construct), items_(construct.items) {}

  bool add(std::uint32_t index, HostAddress address, std::size_t size, unsigned bits) {
    Item item{.range = {address, size}, .base = address, .argument = index};
    item.implicit = (bits & ~(kCopiesTo | kCopiesFrom)) == kImplicit;
    const auto kind = static_cast<Kind>(item.implicit ? bits & ~kImplicit : bits);
    if (members_left_ > 0) {
      --members_left_;
      item.base = struct_;
      item.sibling = true;
      item.first_sibling = std::exchange(first_member_, false);
    }
    switch (kind) {
      case Kind::members:
      case Kind::unordered_members:
        struct_ = address;
        members_left_ = size;
        first_member_ = true;
        return true;
      case Kind::pointer:
      case Kind::pointer_to_empty_section:
      case Kind::always_pointer:
      case Kind::attach:
      case Kind::attach_empty_section:
      case Kind::detach:
        if (address) add_pointer(item, kind);
        return true;
      default:
        if (!describe(item, kind, bits)) return false;
        // The runtime passes over null addresses: absent arguments and unallocated arrays.
        if (address) items_.push_back(item);
        return true;
    }
  }

 private:
  bool describe(Item& item, Kind kind, unsigned bits) const {
    const bool kernel = construct_.kind == ConstructKind::kernel;
    switch (kind) {
      case Kind::present_to:
      case Kind::present_from:
      case Kind::present_tofrom:
        item.present = true;
        [[fallthrough]];
      case Kind::always_to:
      case Kind::always_from:
      case Kind::always_tofrom:
        item.always = true;
        [[fallthrough]];
      case Kind::alloc:
      case Kind::to:
      case Kind::from:
      case Kind::tofrom:
        item.to = (bits & kCopiesTo) != 0;
        item.from = (bits & kCopiesFrom) != 0;
        // gfortran passes the bounds of a dummy argument in temporaries.
        item.descriptor = item.implicit && kind == Kind::to && item.range.size == sizeof(void*);
        return true;
      case Kind::descriptor:
        item.to = item.descriptor = true;
        return true;
      case Kind::present:
        item.present = true;
        return true;
      case Kind::deletes:
        item.deletes = true;
        return true;
      case Kind::release:
        return true;
      case Kind::delete_empty_section:
        item.deletes = true;
        [[fallthrough]];
      case Kind::empty_section:
        item.empty_section = true;
        item.parameter = kernel;
        item.range.size = 0;
        return true;
      case Kind::firstprivate:
        item.is_private = true;
        return true;
      case Kind::by_value:
        item.literal = true;
        item.parameter = kernel;
        item.range.size = 0;
        return true;
      case Kind::use_device_ptr:
        item.returns_address = true;
        item.range.size = 0;
        return true;
      default:
        return false;
    }
  }

  // A pointer follows the section that it points to, and its descriptor if it has one.
  void add_pointer(Item item, Kind kind) {
    const std::size_t bias = item.range.size;
    item.pointer = item.range = {item.range.begin, sizeof(void*)};
    const bool counted = kind == Kind::attach || kind == Kind::attach_empty_section;
    const auto earlier = std::views::reverse(items_);
    const auto holder = std::ranges::find_if(earlier, [&](const Item& other) {
      // GCC 12 passes the descriptor of a component as a plain member.
      const bool is_component = other.sibling && kind == Kind::always_pointer;
      return other.range.begin == item.range.begin && other.maps() &&
             (is_component || (other.descriptor && other.to));
    });
    const bool in_descriptor = holder != earlier.end();
    if (in_descriptor) {
      holder->always |= kind == Kind::always_pointer && !holder->sibling;
      holder->descriptor = true;
      item.pointer = holder->range;
    }
    const auto section = std::ranges::find_if(earlier, [&](const Item& other) {
      return !other.descriptor || other.argument + 2 < item.argument;
    });
    // The distance that comes with the attachment of an empty section means nothing.
    if (kind != Kind::attach_empty_section && section != earlier.end() &&
        section->argument + 2 >= item.argument && section->maps() && !section->sibling &&
        !section->descriptor && !section->pointer.begin &&
        (in_descriptor || section->argument + 1 == item.argument)) {
      section->pointer = item.pointer;
      section->base = section->range.begin - bias;
    }
    if (kind == Kind::detach) return;
    item.attach = in_descriptor || counted || kind == Kind::always_pointer;
    item.counted_attach = counted;
    item.descriptor = true;
    items_.push_back(item);
  }

  Construct& construct_;
  decltype(Construct::items)& items_;
  HostAddress struct_;
  std::size_t members_left_ = 0;
  bool first_member_ = false;
};

}  // namespace

bool decode(const Traits& traits, const MapArguments& arguments, Construct& construct) {
  Decoder decoder(construct);
  for (std::uint32_t index = 0; index < arguments.count; ++index) {
    const std::size_t size = arguments.sizes[index];
    if ((traits.has_iterator_lists && size == SIZE_MAX) ||
        !decoder.add(index, HostAddress(arguments.addresses[index]), size,
                     arguments.kinds[index] & 0xffU)) {
      return false;
    }
  }
  return true;
}

}  // namespace mapsan::gomp
