#include "interpose/gomp/fortran_sections.h"

#include <algorithm>
#include <array>
#include <span>

#include "interpose/gomp/descriptor.h"
#include "observe/pages/closed_pages.h"
#include "process/heap.h"

namespace mapsan::gomp {
namespace {

// The mapping, heap block or static variable that an item begins in. Empty if there is none.
HostRange room_for(GompRuntime& runtime, int device, HostAddress address) {
  if (const VirtualDevices::Found found = runtime.virtual_devices()->find(device, {address, 1});
      !found.mapped.empty())
    return found.mapped;
  if (const std::optional<heap::Block> block = heap::block_holding(address)) return block->range;
  if (!module_holding(address.value())) return {};
  return runtime.session().symbols.object_at(address).value_or(Symbols::Object()).range;
}

std::optional<HostRange> true_range(const std::optional<Descriptor>& array, const Item& item) {
  return array && array->mapped_by_gcc() == item.range ? array->storage() : std::nullopt;
}

// GCC does not pass the descriptor of an assumed-shape argument, but the caller has it in its frame. An old one
// may lie there too, so this serves only for an item that could not be mapped as it is.
std::optional<HostRange> range_known_to_caller(GompRuntime& runtime, const Call& call,
                                               const Item& item, HostRange room) {
  // Those of the procedure, of the one that contains it, and of their caller.
  std::array<Frame, 3> frames;
  const std::size_t count = runtime.session().symbols.frames(call.caller_stack, frames);
  std::optional<HostRange> longest;
  for (const Frame& frame : std::span(frames).first(count)) {
    for (void* const& word : std::span(static_cast<void* const*>(frame.locals.begin.pointer()),
                                       frame.locals.size / sizeof(void*))) {
      if (word != item.range.begin.pointer()) continue;
      const std::optional<HostRange> range = true_range(
          Descriptor::in(HostRange::between(HostAddress(&word), frame.locals.end())), item);
      if (range && room.contains(*range) && (!longest || range->size > longest->size))
        longest = range;
    }
  }
  return longest;
}

bool is_dummy_array(const Item& item) {
  return item.pointer.size == sizeof(void*) && !item.pointee;
}

void measure_argument(GompRuntime& runtime, const Call& call, const Construct& construct,
                      std::span<const Descriptor> arguments, Item& item) {
  std::optional<HostRange> range;
  for (const Descriptor& each : arguments) {
    const std::optional<HostRange> own = true_range(each, item);
    if (own && (!range || own->size > range->size)) range = own;
  }
  if (!range && (is_dummy_array(item) || construct.kind != ConstructKind::kernel)) {
    const HostRange room = room_for(runtime, construct.device, item.range.begin);
    if (!room.empty() && !room.contains(item.range))
      range = range_known_to_caller(runtime, call, item, room);
  }
  item.range = range.value_or(item.range);
}

void make_empty(Item& item) {
  item.range.size = 0;
  item.empty_section = true;
  item.present = false;
}

// gfortran may set the type of a local pointer at the start of its procedure, but leaves its span 0 until it is
// associated. Its library does not set the span of an array that it allocates.
bool is_allocation(HostRange range) {
  const std::optional<heap::Block> block = heap::block_holding(range.begin);
  return block && block->range.begin == range.begin && range.size <= block->range.size;
}

void measure_described(bool is_virtual, Item& item) {
  const std::optional<Descriptor> array = Descriptor::in(item.pointer);
  if (!array || array->size() != item.pointer.size || array->span == 0) {
    item.is_undefined = !is_allocation(item.range);
    if (item.is_undefined && is_virtual) make_empty(item);
  } else if (is_virtual) {
    item.range = true_range(array, item).value_or(item.range);
  }
}

// GCC 12 computes the size of an array of texts from a length that it has not set, if that is deferred.
void measure_texts(Item& item) {
  constexpr std::uint8_t kCharacter = 6;
  const std::optional<Descriptor> array = Descriptor::in(item.pointer);
  if (!array || array->type != kCharacter || array->data != item.range.begin.pointer()) return;
  const HostRange whole = array->storage().value_or(item.range);
  if (item.range.empty() || item.range.size > whole.size) item.range = whole;
}

bool is_null(HostAddress pointer) {
  void* value = nullptr;
  pages::move_bytes(AnyAddress(static_cast<void*>(&value)),
                    any_side(HostRange{pointer, sizeof value}));
  return value == nullptr;
}

}  // namespace

void measure_arrays(GompRuntime& runtime, const Call& call, Construct& construct) {
  const bool is_virtual = runtime.is_virtual(construct.device);
  std::vector<Descriptor> arguments;
  for (const HostRange each : construct.notes.variables(DirectiveNotes::kAssumedShape)) {
    if (const auto array = each.begin ? Descriptor::in(each) : std::nullopt)
      arguments.push_back(*array);
  }
  for (Item& item : construct.items) {
    const bool is_described = Descriptor::is_size(item.pointer.size);
    if (item.attach) item.is_unassociated = is_described && is_null(item.pointer.begin);
    if (is_described && is_virtual && item.maps() && !item.descriptor) measure_texts(item);
    if (!item.maps() || item.descriptor || item.range.empty()) continue;
    if (is_described) {
      measure_described(is_virtual, item);
    } else if (is_virtual) {
      measure_argument(runtime, call, construct, arguments, item);
    }
  }
}

std::optional<Layout> described_layout(const Item& item) {
  const std::optional<Descriptor> array =
      Descriptor::is_size(item.pointer.size) ? Descriptor::in(item.pointer) : std::nullopt;
  return array && array->storage() ? std::optional(array->layout()) : std::nullopt;
}

void find_empty_sections(const GompRuntime& runtime, Construct& construct) {
  for (Item& item : construct.items) {
    if (static_cast<std::ptrdiff_t>(item.range.size) >= 0 || item.is_undefined) continue;
    const bool is_described = Descriptor::is_size(item.pointer.size);
    const std::optional<Descriptor> array =
        is_described ? Descriptor::in(item.pointer) : std::nullopt;
    item.has_reversed_bounds =
        array ? array->storage().has_value() : item.name && item.name->fortran;
    if (item.has_reversed_bounds && runtime.is_virtual(construct.device)) make_empty(item);
  }
}

}  // namespace mapsan::gomp
