#include "plugins/virtual/arguments.h"

#include <algorithm>

namespace mapsan::gomp {
namespace {

using When = PointerItem::When;

Kind kind_at(const MapArguments& arguments, std::size_t index) {
  return static_cast<Kind>(arguments.kinds[index]);
}

// From GCC 13 on, such an item makes the private copy of a descriptor point to that of its array.
bool attaches_private_copy(const MapArguments& arguments, std::size_t index) {
  return index > 0 && kind_at(arguments, index) == Kind::attach &&
         kind_at(arguments, index - 1) == Kind::firstprivate;
}

std::optional<PointerItem> pointer_item(const MapArguments& arguments, std::size_t index) {
  PointerItem item{.at = HostAddress(arguments.addresses[index]), .bias = arguments.sizes[index]};
  if (!item.at || attaches_private_copy(arguments, index)) return {};
  const Kind kind = kind_at(arguments, index);
  item.may_be_null = kind == Kind::pointer_to_empty_section || kind == Kind::attach_empty_section ||
                     (index > 0 && kind_at(arguments, index - 1) == Kind::empty_section);
  // The distance that comes with the attachment of an empty section means nothing.
  if (kind == Kind::attach_empty_section) item.bias = 0;
  // Of an object that a kernel maps implicitly, only some members may be present.
  if (kind == Kind::pointer && index > 0 && (arguments.kinds[index - 1] & kImplicit) == kImplicit)
    item.reach = std::max<std::size_t>(arguments.sizes[index - 1], 1);
  switch (kind) {
    case Kind::pointer:
    case Kind::pointer_to_empty_section:
      return item;
    case Kind::always_pointer:
      return item.when = When::always, item;
    case Kind::attach:
    case Kind::attach_empty_section:
      return item.when = When::attach, item;
    case Kind::detach:
      return item.when = When::detach, item;
    case Kind::forced_detach:
      return item.when = When::detach_fully, item;
    default:
      return {};
  }
}

}  // namespace

std::vector<PointerItem> pointer_items(const Construct& construct, const MapArguments& arguments) {
  std::vector<HostRange> descriptors(arguments.count);
  std::vector<PointerItem> items;
  for (const Item& item : construct.items) {
    if (!item.attach || item.pointer.size <= sizeof(void*)) continue;
    if (!item.is_added) {
      descriptors[item.argument] = item.pointer;
      continue;
    }
    const auto object = std::ranges::find_if(construct.items, [&](const Item& each) {
      return each.is_added && each.maps() && each.argument == item.argument;
    });
    items.push_back({.when = When::attach,
                     .at = item.range.begin,
                     .reach = object == construct.items.end() ? 1 : object->range.size,
                     .descriptor = item.pointer});
  }
  for (std::size_t index = 0; index < arguments.count; ++index) {
    const std::optional<PointerItem> item = pointer_item(arguments, index);
    if (!item) continue;
    items.push_back(*item);
    items.back().follows_host = is_openacc(construct.site);
    items.back().descriptor = descriptors[index];
  }
  return items;
}

void prepare_arguments(const VirtualDevice& device, const MapArguments& given,
                       const MapArguments& made, std::span<void*> pointers) {
  for (std::size_t index = 0; index < given.count; ++index) {
    const Kind kind = kind_at(given, index);
    void*& address = made.addresses[index];
    if (kind == Kind::firstprivate || attaches_private_copy(given, index)) continue;
    made.kinds[index] = static_cast<std::uint16_t>(Kind::by_value);
    const std::optional<PointerItem> pointer = pointer_item(given, index);
    if (kind == Kind::by_value) {
      address = device.in_kernel(address);
    } else if ((kind == Kind::members || kind == Kind::unordered_members) &&
               given.sizes[index] > 0) {
      const std::size_t offset = HostAddress(given.addresses[index + 1]) - HostAddress(address);
      address = (HostAddress(made.addresses[index + 1]) - offset).pointer();
    } else if (pointer && pointer->when == When::is_new && !device.shares_all() &&
               !device.address_of(pointer->at)) {
      // A dummy argument that is a pointer comes as a pointer to the one before it.
      const bool is_chained = index > 0 && made.addresses[index - 1] == &pointers[index - 1] &&
                              *static_cast<void**>(address) == given.addresses[index - 1];
      pointers[index] = is_chained ? made.addresses[index - 1] : device.value_of(*pointer);
      address = static_cast<void*>(&pointers[index]);
    }
  }
}

void translate_held_pointers(const VirtualDevice& device, const Construct& construct,
                             const MapArguments& made, std::span<void*> pointers) {
  for (const Item& item : construct.items) {
    const DeviceAddress copy = item.held_pointer ? device.address_of(item.base) : DeviceAddress();
    if (!copy) continue;
    pointers[item.argument] = device.in_kernel(copy.pointer());
    made.addresses[item.argument] = static_cast<void*>(&pointers[item.argument]);
  }
}

}  // namespace mapsan::gomp
