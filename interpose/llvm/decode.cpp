#include "interpose/llvm/decode.h"

#include <absl/container/inlined_vector.h>
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>

#include "process/locks.h"

namespace mapsan::llvm {
namespace {

thread_local std::vector<Component>* expanding = nullptr;

std::uint64_t parent_number(std::int64_t type) {
  return static_cast<std::uint64_t>(type) >> map_type::kMemberOfShift;
}

Item decode_item(const Component& raw, const Dialect& dialect) {
  const auto has = [&](std::uint64_t bit) {
    return (static_cast<std::uint64_t>(raw.type) & bit) != 0;
  };
  Item item{.range = {HostAddress(raw.begin), static_cast<std::size_t>(raw.size)},
            .base = HostAddress(raw.base),
            .to = has(map_type::kTo),
            .from = has(map_type::kFrom),
            .always = has(map_type::kAlways),
            .deletes = has(map_type::kDelete),
            .implicit = has(map_type::kImplicit),
            .close = has(map_type::kClose),
            .present = has(map_type::kPresent),
            .hold = has(map_type::kHold),
            .pointee = has(map_type::kPointerAndObject),
            .attach = has(dialect.attach_bit),
            .member = parent_number(raw.type) != 0,
            .returns_address = has(map_type::kReturnParameter),
            .parameter = has(map_type::kTargetParameter),
            .literal = has(map_type::kLiteral),
            .is_private = has(map_type::kPrivate)};
  if (item.attach) {
    item.pointer = {item.base, std::exchange(item.range.size, 0)};
  } else if (item.pointee) {
    item.pointer = {item.base, sizeof(void*)};
  }
  return item;
}

// The last dimension is one element. The others have a stride in bytes and a lower bound in rows,
// each of which is at least as long as what the section reaches of it.
std::optional<HostRange> span_as_written(HostAddress base,
                                         std::span<const NonContiguousDimension> dimensions) {
  std::uint64_t begin = 0;
  std::uint64_t end = dimensions.back().count * dimensions.back().stride;
  for (std::size_t index = dimensions.size() - 1; index-- > 0;) {
    const NonContiguousDimension& each = dimensions[index];
    if (each.count == 0) return {};
    const std::uint64_t skipped = each.offset * end;
    begin += skipped;
    end += skipped + (each.count - 1) * each.stride;
  }
  return HostRange{base + begin, end - begin};
}

// Likewise, where the lower bounds are in bytes.
std::optional<HostRange> span_from_bytes(HostAddress base,
                                         std::span<const NonContiguousDimension> dimensions) {
  std::uint64_t begin = 0;
  std::uint64_t size = dimensions.back().stride;
  for (const NonContiguousDimension& each : dimensions) {
    if (each.count == 0) return {};
    begin += each.offset;
    size += (each.count - 1) * each.stride;
  }
  return HostRange{base + begin, size};
}

class Decoder {
 public:
  Decoder(const Dialect& dialect, Construct& construct)
      : dialect_(dialect),
        bounds_in_bytes_(dialect.traits.strided_bounds_in_bytes),
        construct_(construct) {}

  void add_arguments(const MapArguments& arguments) {
    for (std::int32_t index = 0; index < arguments.count; ++index) {
      const Component raw{arguments.bases[index], arguments.begins[index], arguments.sizes[index],
                          arguments.types[index],
                          arguments.names ? arguments.names[index] : nullptr};
      Item item = item_of(raw);
      item.argument = static_cast<std::uint32_t>(index);
      const bool skipped = item.literal || item.is_private;
      if (!skipped && arguments.mappers && arguments.mappers[index]) {
        add_mapper(arguments.mappers[index], raw, item);
      } else if (!skipped && construct_.kind == ConstructKind::update &&
                 (static_cast<std::uint64_t>(raw.type) & map_type::kNonContiguous) != 0) {
        add_non_contiguous(raw, item);
      } else {
        item.heads_struct = !item.member && index + 1 < arguments.count &&
                            parent_number(arguments.types[index + 1]) == item.argument + 1;
        add(item, raw.name);
      }
    }
  }

  void intern_names(Strings& strings) {
    for (std::size_t index = 0; index < names_.size(); ++index) {
      Item& item = construct_.items[index];
      item.name = strings.name(names_[index]);
      // Flang names a descriptor, but not the data behind it.
      if (!item.name && item.member && index > 0) item.name = construct_.items[index - 1].name;
    }
  }

  // Flang maps a descriptor in pieces, which come right before the data that it describes.
  void mark_descriptors() {
    auto& items = construct_.items;
    for (auto data = items.begin(); data != items.end(); ++data) {
      if (!data->pointee) continue;
      HostRange descriptor = data->pointer;
      const Name* written = nullptr;
      auto first = data;
      for (; first != items.begin(); --first) {
        Item& piece = first[-1];
        // The bounds come after an empty piece, and are copied `always` only on entry.
        const bool after_empty =
            first - items.begin() > 1 && first[-2].range == HostRange{data->pointer.begin, 0};
        const bool follows =
            piece.range.begin == data->pointer.end() && (piece.always || after_empty);
        if (piece.pointee || (piece.range.begin != descriptor.begin && !follows)) break;
        const bool spans_more = piece.heads_struct && piece.range.size > descriptor.size &&
                                descriptor.size > sizeof(void*);
        if (spans_more) break;
        descriptor = descriptor.hull(piece.range);
        piece.descriptor = true;
        if (piece.range != data->pointer && (!written || written->expression.empty()))
          written = piece.name;
      }
      // The data and its pointer have no name, or that of an earlier construct's section. Of an
      // implicit item, only the first piece has the line of the declaration.
      for (; written && first <= data; ++first) first->name = written;
    }
  }

  // The mappers that Flang makes for derived types name nothing.
  void name_components() {
    const Name* whole = nullptr;
    for (Item& item : construct_.items) {
      if (item.mapper_root) whole = item.name;
      if (item.list != 0 && (!item.name || item.name->expression.empty())) item.name = whole;
    }
  }

 private:
  // A bit that mapsan does not know may change the meaning of all the others, and of the size.
  Item item_of(const Component& raw) {
    const Item item = decode_item(raw, dialect_);
    const std::uint64_t unknown = static_cast<std::uint64_t>(raw.type) & ~dialect_.known_bits;
    if (unknown == 0) return item;
    construct_.unknown_map_bits |= unknown;
    return {
        .range = item.range, .base = item.base, .parameter = item.parameter, .is_private = true};
  }

  void add(Item item, const char* name) {
    // The runtime reads the pointer only on entry; on exit its storage may be gone.
    const bool enters =
        construct_.kind == ConstructKind::enter_data || construct_.kind == ConstructKind::kernel;
    if (item.pointee && item.maps()) {
      const bool readable = enters && item.pointer.begin.value() >= kFirstValidAddress;
      item.base = readable ? HostAddress(*static_cast<void**>(item.pointer.begin.pointer()))
                           : item.range.begin;
    }
    construct_.items.push_back(item);
    names_.push_back(name);
  }

  void add_mapper(Mapper mapper, const Component& raw, const Item& replaced) {
    std::vector<Component> components;
    std::vector<Component>* outer = std::exchange(expanding, &components);
    mapper(&components, raw.base, raw.begin, raw.size, raw.type, raw.name);
    expanding = outer;
    ++lists_;
    for (std::size_t index = 0; index < components.size(); ++index) {
      Item item = item_of(components[index]);
      item.argument = replaced.argument;
      item.list = lists_;
      item.mapper_root = index == 0;
      item.parameter = index == 0 && replaced.parameter;
      item.heads_struct = !item.member && index + 1 < components.size() &&
                          parent_number(components[index + 1].type) == index + 1;
      add(item, index == 0 && raw.name ? raw.name : components[index].name);
    }
  }

  // Follows the runtime even where it departs from the specification, as it does when it merges
  // dimensions without widening the piece.
  void add_non_contiguous(const Component& raw, Item item) {
    const std::span all(static_cast<const NonContiguousDimension*>(raw.begin),
                        static_cast<std::size_t>(raw.size));
    if (all.empty()) return;
    std::size_t kept = all.size();
    for (std::size_t index = 1; index < all.size(); ++index) {
      if (all[index].count * all[index].stride == all[index - 1].stride) --kept;
    }
    const NonContiguousDimension& piece = bounds_in_bytes_ ? all[kept - 1] : all.back();
    item.range.size = piece.count * piece.stride;
    item.range.begin = item.base;
    item.piece = true;
    const std::size_t first = construct_.items.size();
    add_pieces(all.first(kept), item, raw.name);
    // The base of a member is its struct or its pointer, which says nothing of where it lies.
    if (construct_.items.size() == first || item.pointee || item.member) return;
    const std::optional<HostRange> span =
        bounds_in_bytes_ ? span_from_bytes(item.base, all) : span_as_written(item.base, all);
    if (span) construct_.strided.push_back({first, *span});
  }

  void add_pieces(std::span<const NonContiguousDimension> dimensions, const Item& piece,
                  const char* name) {
    if (dimensions.empty()) {
      add(piece, name);
      return;
    }
    const NonContiguousDimension& outer = dimensions.front();
    const std::uint64_t skipped = bounds_in_bytes_ ? outer.offset : outer.offset * outer.stride;
    for (std::uint64_t index = 0; index < outer.count; ++index) {
      Item inner = piece;
      inner.range.begin = piece.range.begin + skipped + index * outer.stride;
      add_pieces(dimensions.subspan(1), inner, name);
      if (dimensions.size() == 1) break;
    }
  }

  static constexpr std::uintptr_t kFirstValidAddress = 4096;

  const Dialect& dialect_;
  bool bounds_in_bytes_;
  Construct& construct_;
  absl::InlinedVector<const char*, 12> names_;
  std::uint32_t lists_ = 0;
};

template <typename Entry>
std::span<const Entry> entries(const Descriptor& descriptor) {
  return {static_cast<const Entry*>(descriptor.entries_begin),
          static_cast<const Entry*>(descriptor.entries_end)};
}

template <typename Entry>
void add_entry(const Entry& entry, const Descriptor& descriptor, Strings& strings,
               Registration& library) {
  if (entry.size > 0) {
    library.globals.push_back({{HostAddress(entry.address), entry.size},
                               strings.keep({.expression = std::string(fortran_name(entry.name))}),
                               &descriptor});
  } else if (entry.address) {
    if (entry.name) strings.add_kernel(entry.address, entry.name);
  } else if ((entry.flags & kEntryHoldsRequirements) != 0) {
    library.unified_shared_memory |= (entry.data & kRequiresUnifiedSharedMemory) != 0;
  }
}

// From LLVM 15 on, a short header of the packager comes before the ELF file.
std::string_view device_kind(const Image& image) {
  constexpr std::size_t kLongestHeader = 1024;
  const std::string_view bytes(image.begin, image.end);
  const std::size_t start = bytes.substr(0, kLongestHeader).find(ELFMAG);
  Elf64_Ehdr header{};
  if (start == std::string_view::npos || bytes.size() - start < sizeof header) return "other";
  std::memcpy(&header, bytes.data() + start, sizeof header);
  switch (header.e_machine) {
    case EM_X86_64:
    case EM_AARCH64:
    case EM_PPC64:
    case EM_S390:
    case EM_RISCV:
      return "cpu";
    case EM_CUDA:
      return "cuda";
    case EM_AMDGPU:
      return "hsa";
    default:
      return "other";
  }
}

}  // namespace

void decode(const Ident* location, std::uintptr_t pc, const MapArguments& arguments,
            const Dialect& dialect, Strings& strings, Construct& construct) {
  const bool has_leading_environment =
      arguments.version == KernelArguments::kWithLeadingEnvironment ||
      (construct.kind == ConstructKind::kernel && dialect.traits.always_passes_environment);
  construct.leading_parameters = has_leading_environment ? 1 : 0;
  if (arguments.version >= KernelArguments::kFirstWithParameterArray)
    construct.passing = Passing::array_of_addresses;
  Decoder decoder(dialect, construct);
  decoder.add_arguments(arguments);
  const std::scoped_lock lock(lock_named(LockName::llvm_strings));
  decoder.intern_names(strings);
  const bool fortran = is_fortran(construct);
  // Flang passes no place for a kernel, and DWARF may give the line of the procedure.
  construct.site =
      strings.site(pc, location ? location->source : nullptr, fortran ? arguments.kernel : nullptr);
  if (!fortran) return;
  decoder.mark_descriptors();
  decoder.name_components();
}

bool is_fortran(const Construct& construct) {
  return std::ranges::any_of(construct.items,
                             [](const Item& item) { return item.name && item.name->fortran; });
}

std::vector<Component>* own_components(const void* handle) {
  return handle == expanding ? expanding : nullptr;
}

Registration decode_library(const Descriptor& descriptor, Strings& strings) {
  Registration library;
  for (const Image& image :
       std::span(descriptor.images, static_cast<std::size_t>(descriptor.image_count))) {
    library.device_kinds.push_back(device_kind(image));
  }
  if (descriptor.entries_begin == descriptor.entries_end) return library;
  const std::scoped_lock lock(lock_named(LockName::llvm_strings));
  // A plain entry of requirements begins with a null word too, but its name follows.
  const auto& first = *static_cast<const PlainEntry*>(descriptor.entries_begin);
  const bool plain =
      first.address != nullptr || (first.size == 0 && first.flags == kEntryHoldsRequirements);
  if (plain) {
    for (const auto& entry : entries<PlainEntry>(descriptor)) {
      add_entry(entry, descriptor, strings, library);
    }
    return library;
  }
  for (const auto& entry : entries<VersionedEntry>(descriptor)) {
    if (entry.zero != 0 || entry.version != VersionedEntry::kKnownVersion) {
      library.understood = false;
      break;
    }
    if (entry.kind == VersionedEntry::kOpenMp) add_entry(entry, descriptor, strings, library);
  }
  return library;
}

}  // namespace mapsan::llvm
