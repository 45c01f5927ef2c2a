#include "interpose/gomp/fortran_objects.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <vector>

#include "interpose/gomp/descriptor.h"
#include "observe/pages/closed_pages.h"
#include "process/heap.h"
#include "process/own_memory.h"

namespace mapsan::gomp {
namespace {

// gfortran passes a polymorphic variable in a container: a pointer or a descriptor, then a pointer to what it knows
// of the type, and for class(*) a length. It makes a new container on the stack for most calls.
struct Type {
  std::int32_t hash;
  std::size_t size;
};
constexpr std::size_t kWord = sizeof(void*);

// Null if it cannot be read.
const void* pointer_at(HostAddress address) {
  const void* value = nullptr;
  const AnyRange bytes = any_side(HostRange{address, kWord});
  if (pages::are_in_use() && pages::any_is_closed(bytes)) {
    pages::move_bytes(AnyAddress(static_cast<void*>(&value)), bytes);
  } else {
    read_own_memory(address.value(), std::as_writable_bytes(std::span(&value, 1)));
  }
  return value;
}

class Amendment {
 public:
  Amendment(GompRuntime& runtime, const Call& call, Construct& construct)
      : runtime_(runtime),
        devices_(*runtime.virtual_devices()),
        given_(call.arguments),
        construct_(construct),
        items_(construct.items) {}

  void run() {
    const bool is_kernel = construct_.kind == ConstructKind::kernel;
    if (is_kernel || openacc()) find_containers();
    if (openacc()) find_descriptors();
    if (openacc() && is_kernel) {
      add_parents();
      add_waiting_attachments();
      find_constants();
      find_private_scalars();
    } else if (openacc() && construct_.kind != ConstructKind::update) {
      drop_descriptors();
    }
    items_.insert(items_.begin(), parents_.begin(), parents_.end());
    items_.insert(items_.end(), attachments_.begin(), attachments_.end());
    if (openacc()) drop_shared_objects();
  }

 private:
  [[nodiscard]] bool openacc() const { return is_openacc(construct_.site); }
  [[nodiscard]] VirtualDevices::Found find(HostAddress address) const {
    return devices_.find(construct_.device, {address, 1});
  }
  [[nodiscard]] bool attaches(HostAddress pointer) const {
    return std::ranges::any_of(
        items_, [&](const Item& each) { return each.attach && each.range.begin == pointer; });
  }

  // Empty unless there is a container at the address, whose pointer or descriptor has this size.
  [[nodiscard]] HostRange object_of(HostAddress address, std::size_t size) const {
    const auto* type = static_cast<const Type*>(pointer_at(address + size));
    const std::optional<Symbols::Object> symbol =
        module_holding(type) ? runtime_.session().symbols.object_at(HostAddress(type))
                             : std::nullopt;
    const HostAddress object(symbol ? pointer_at(address) : nullptr);
    if (!symbol || !object || symbol->name.find("_vtab_") == std::string_view::npos) return {};
    if (size == kWord) return {object, type->size};
    std::optional<Descriptor> array = Descriptor::in({address, size});
    if (!array) return {};
    array->element = type->size;
    array->span = 0;
    return array->storage().value_or(HostRange());
  }

  [[nodiscard]] HostRange object_in(const Item& item) const {
    const std::size_t size = item.range.size;
    if (!item.maps() || size < kWord) return {};
    if (size == 2 * kWord || size == 3 * kWord || (size == kWord && attaches(item.range.begin)))
      return object_of(item.range.begin, kWord);
    const bool may_be_array =
        construct_.kind == ConstructKind::kernel && Descriptor::is_size(size - kWord);
    return may_be_array ? object_of(item.range.begin, size - kWord) : HostRange();
  }

  void add_parent(HostRange object, std::uint32_t argument, bool must_be_present = false) {
    parents_.push_back({.range = object,
                        .base = object.begin,
                        .argument = argument,
                        .to = !must_be_present,
                        .from = !must_be_present,
                        .implicit = true,
                        .present = must_be_present,
                        .is_added = true});
  }

  void add_attachment(HostRange descriptor, std::uint32_t argument) {
    attachments_.push_back({.range = {descriptor.begin, sizeof(void*)},
                            .base = descriptor.begin,
                            .pointer = descriptor,
                            .argument = argument,
                            .attach = true,
                            .descriptor = true,
                            .counted_attach = true,
                            .is_added = true});
  }

  // A container is a descriptor. A kernel that gets nothing but the container uses the object.
  void find_containers() {
    for (Item& item : items_) {
      const HostRange object = object_in(item);
      if (object.empty()) continue;
      objects_.push_back(object);
      if (construct_.kind == ConstructKind::kernel && !attaches(item.range.begin)) {
        add_parent(object, item.argument, item.present);
        add_attachment(item.range, item.argument);
      }
      if (construct_.kind == ConstructKind::update) continue;
      item.range.size = std::max(item.range.size, 2 * kWord);
      item.descriptor = item.to = true;
      item.from = item.present = false;
      for (Item& other : items_) {
        if (other.attach && other.range.begin == item.range.begin) other.pointer = item.range;
      }
    }
  }

  // GCC passes some descriptors as plain data, and only the first word of one that a clause attaches.
  void find_descriptors() {
    const bool leaves = construct_.kind == ConstructKind::exit_data;
    for (Item& item : items_) {
      if (item.counted_attach || item.detaches) find_descriptor_of(item, leaves);
      const Item* array = &item == items_.data() ? nullptr : &item - 1;
      if (!leaves || !array || item.from || !Descriptor::is_size(item.range.size) ||
          attaches(item.range.begin))
        continue;
      // From GCC 13 on, that of a pointer follows its array. It may have been freed, unless it is mapped.
      const std::optional<Descriptor> own = find(item.range.begin).mapped.contains(item.range)
                                                ? Descriptor::in(item.range)
                                                : std::nullopt;
      item.descriptor |= own && own->data == array->base.pointer();
    }
  }

  void find_descriptor_of(Item& attachment, bool leaves) {
    const HostAddress at = attachment.range.begin;
    const auto member = std::ranges::find_if(items_, [&](const Item& each) {
      return each.maps() && !each.descriptor && !each.to && !each.from && each.range.begin == at &&
             (each.sibling || leaves) && Descriptor::is_size(each.range.size) &&
             (attachment.pointer.size == sizeof(void*) || each.range == attachment.pointer);
    });
    if (member != items_.end() && (attachment.pointer == member->range || is_set(member->range))) {
      member->descriptor = true;
      member->to = !leaves;
      attachment.pointer = member->range;
    }
    const HostRange holder = find(at).mapped;
    if (attachment.pointer.size > sizeof(void*) || holder.empty() || leaves) return;
    if (const auto array = Descriptor::in(HostRange::between(at, holder.end())))
      attachment.pointer.size = array->size();
  }

  [[nodiscard]] bool is_set(HostRange descriptor) const {
    return find(descriptor.begin).mapped.contains(descriptor) && Descriptor::in(descriptor);
  }

  // The members of the struct that the item is one of.
  [[nodiscard]] auto siblings_of(const Item& member) const {
    return items_ | std::views::filter([base = member.base](const Item& each) {
             return each.sibling && each.base == base;
           });
  }
  [[nodiscard]] bool has_only_descriptors(const Item& member) const {
    return std::ranges::all_of(siblings_of(member),
                               [](const Item& each) { return each.descriptor; });
  }

  // A clause that names an array component does not name the object, so the object is copied as any other variable
  // that the kernel uses. Where its size is not known, that is done as far as the last of those components.
  void add_parents() {
    for (const Item& item : items_) {
      const bool is_of_components =
          item.first_sibling && has_only_descriptors(item) && Descriptor::is_size(item.range.size);
      // GCC 12 passes the name that select type gives as an array of no elements.
      const bool is_selected = item.range.empty() && item.maps() && !item.held_pointer &&
                               !item.returns_address && item.pointer.empty();
      if (!is_of_components && !is_selected) continue;
      HostRange object{item.base, 0};
      for (const Item& each : items_) {
        if (is_of_components ? each.sibling && each.base == item.base : follows(each, item))
          object = object.hull(each.range);
      }
      const auto whole = std::ranges::find(objects_, item.base, &HostRange::begin);
      if (whole != objects_.end()) object = *whole;
      if (object.empty() || find(object.begin).mapped.contains(object)) continue;
      add_parent(object, item.argument - (is_of_components ? 1 : 0));
      parents_.back().is_prefix = whole == objects_.end();
    }
  }

  // Whether it is the descriptor of a component of that object, which lies in the same storage.
  [[nodiscard]] bool follows(const Item& item, const Item& object) const {
    const std::optional<heap::Block> block = heap::block_holding(object.base);
    const bool is_near =
        block ? block->range.contains(item.range)
              : !heap::block_holding(item.range.begin) &&
                    module_range(item.range.begin.pointer()) == module_range(object.base.pointer());
    return item.descriptor && item.maps() && !item.sibling && item.argument > object.argument &&
           item.range.begin >= object.base && is_near &&
           std::ranges::any_of(items_, [&](const Item& each) {
             return each.counted_attach && each.pointer == item.range;
           });
  }

  // An object that is copied for this kernel gets the components that earlier clauses have put on the device.
  void add_waiting_attachments() {
    const auto add_for = [&](Item& item) {
      if (!item.maps() || item.descriptor) return;
      for (const HostRange each : devices_.unattached_in(construct_.device, item.range)) {
        if (each == item.range && item.present) {
          item.present = false;
          item.to = item.from = true;
        }
        if (!attaches(each.begin)) add_attachment(each, static_cast<std::uint32_t>(given_.count));
      }
    };
    std::ranges::for_each(parents_, add_for);
    std::ranges::for_each(items_, add_for);
  }

  // A named constant is no variable, so default(present) does not concern it.
  void find_constants() {
    for (Item& item : items_) {
      if (item.present && item.pointer.empty() && find(item.range.begin).mapped.empty() &&
          is_constant(item.range.begin)) {
        item.present = false;
        item.to = item.implicit = true;
      }
    }
  }

  // GCC maps the storage of a scalar argument that is firstprivate, so a kernel would get an old value where that
  // is a part of a mapped object. A scalar in a clause is a member, or is followed by its pointer.
  void find_private_scalars() {
    for (Item& item : items_) {
      if (!item.to || item.from || item.descriptor || item.sibling || !item.pointer.empty() ||
          item.range.size > kLongestScalar || item.range.empty())
        continue;
      const HostRange holder = find(item.range.begin).mapped;
      if (holder.size <= item.range.size ||
          (item.argument + 1 < given_.count && is_pointer(item.argument + 1)))
        continue;
      item = {.range = item.range, .argument = item.argument, .implicit = true, .is_private = true};
    }
  }

  [[nodiscard]] bool is_pointer(std::size_t argument) const {
    return static_cast<Kind>(given_.kinds[argument]) == Kind::pointer;
  }

  // Static storage that gets no copies is on the device as it is, whatever descriptors in it have mappings.
  void drop_shared_objects() {
    const auto has_descriptors = [&](const Item& item) {
      if (!item.maps() || item.descriptor || item.range.empty() || item.range.wraps()) return false;
      const VirtualDevices::Found found = devices_.find(construct_.device, item.range);
      return found.is_shared && found.is_descriptor;
    };
    items_.erase(std::ranges::remove_if(items_, has_descriptors).begin(), items_.end());
  }

  // A data directive maps an array, and not its descriptor. That gets a mapping only among other members, and where
  // it may be that of a declare directive which nothing lists.
  void drop_descriptors() {
    const bool enters = construct_.kind == ConstructKind::enter_data;
    std::vector<Item> kept;
    bool lacks_first = false;
    for (const Item& item : items_) {
      const VirtualDevices::Found found =
          item.descriptor && item.maps() ? find(item.range.begin) : VirtualDevices::Found();
      const bool is_needed = !item.descriptor || !item.maps() || found.is_descriptor ||
                             (found.mapped.empty() && enters &&
                              (found.is_shared || (item.sibling && !has_only_descriptors(item))));
      lacks_first |= item.first_sibling;
      if (!is_needed) continue;
      kept.push_back(item);
      kept.back().first_sibling = item.sibling && std::exchange(lacks_first, false);
    }
    items_.assign(kept.begin(), kept.end());
  }

  GompRuntime& runtime_;
  VirtualDevices& devices_;
  const MapArguments& given_;
  Construct& construct_;
  decltype(Construct::items)& items_;
  // Those of the containers.
  std::vector<HostRange> objects_;
  std::vector<Item> parents_;
  std::vector<Item> attachments_;
};

}  // namespace

void amend_fortran_objects(GompRuntime& runtime, const Call& call, Construct& construct) {
  Amendment(runtime, call, construct).run();
}

}  // namespace mapsan::gomp
