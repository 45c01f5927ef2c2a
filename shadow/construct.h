#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "shadow/address.h"
#include "shadow/directive_notes.h"
#include "shadow/kernel_parameter.h"
#include "shadow/source.h"

namespace mapsan {

class Task;

// One list item, after mappers and non-contiguous sections have been expanded.
struct Item {
  HostRange range;
  // The array, struct or pointer value that `range` is a part of.
  HostAddress base;
  // The pointer, or Fortran descriptor, that holds `base`. Always set for `pointee` and `attach`.
  HostRange pointer;
  const Name* name = nullptr;
  // Position among the arguments of the runtime call.
  std::uint32_t argument = 0;
  // 0 for the construct's own items; the components of each mapper call share another number.
  std::uint32_t list = 0;

  bool to : 1 = false;
  bool from : 1 = false;
  bool always : 1 = false;
  bool deletes : 1 = false;
  bool implicit : 1 = false;
  bool close : 1 = false;
  bool present : 1 = false;
  // It does nothing, and that is no mistake, if its storage is absent.
  bool if_present : 1 = false;
  bool hold : 1 = false;
  // Maps `pointer` as well as `range`, and attaches the one to the other.
  bool pointee : 1 = false;
  // Maps nothing; only attaches `pointer` to whatever mapping holds `range.begin`.
  bool attach : 1 = false;
  // Spans the `member` items that follow it.
  bool heads_struct : 1 = false;
  bool member : 1 = false;
  // The first component of a mapper call, which stands for the mapped object.
  bool mapper_root : 1 = false;
  // One contiguous piece of a strided section.
  bool piece : 1 = false;
  // use_device_ptr or use_device_addr.
  bool returns_address : 1 = false;
  // Passed to the kernel as a parameter.
  bool parameter : 1 = false;
  // An empty section for the value of a pointer that an OpenACC kernel gets in the storage of the item
  // with the same `argument`. libgomp does not translate it.
  bool held_pointer : 1 = false;
  // These two never touch the table. A literal is passed by value, as `base`.
  bool literal : 1 = false;
  bool is_private : 1 = false;
  // The compiler's own record of an array or a dummy argument, which the program never names.
  bool descriptor : 1 = false;
  // A member of the struct at `base` that gets a mapping of its own, and shares its count with the
  // others from the first sibling on.
  bool sibling : 1 = false;
  bool first_sibling : 1 = false;
  // An `attach` item that the runtime counts, after which it copies the holder word by word.
  bool counted_attach : 1 = false;
  // An `attach` item that undoes an attachment. Only OpenACC has these.
  bool detaches : 1 = false;
  // The directive has it, but the compiler has not passed it to the runtime.
  bool left_out : 1 = false;
  // A section that is empty in the source or at run time, as opposed to an array of no elements.
  bool empty_section : 1 = false;
  // A Fortran section whose upper bound is below its lower one, for which GCC passes a negative size.
  bool has_reversed_bounds : 1 = false;
  // A Fortran pointer whose descriptor has never been set.
  bool is_undefined : 1 = false;
  // An `attach` item for a Fortran array that is not allocated or not associated.
  bool is_unassociated : 1 = false;
  // The specification asks for it, but GCC has not passed it. It belongs to the argument that has called for it.
  bool is_added : 1 = false;
  // An added object of unknown size, as far as the last component that the directive names.
  bool is_prefix : 1 = false;

  [[nodiscard]] bool maps() const { return !literal && !is_private && !attach; }
};

enum class ConstructKind : std::uint8_t { enter_data, exit_data, update, kernel };

// A reference that an item took when its region began.
struct Hold {
  std::size_t item = 0;
  HostAddress begin;
  std::uint64_t serial = 0;
};

// A strided section as it is written, wherever the runtime then places its pieces.
struct StridedSection {
  // The index of its first piece among the items.
  std::size_t item = 0;
  // From its first element to the end of its last. The runtime is not told the length of a row, so
  // a section that skips leading rows may lie further on than this, but never further back.
  HostRange span;
};

struct Construct {
  ConstructKind kind = ConstructKind::kernel;
  int device = 0;
  const Site* site = nullptr;
  // The task that carries it out: its own, for a nowait construct. Null if tasks are not followed.
  Task* task = nullptr;
  bool is_nowait = false;
  // An `enter_data` that begins a data region.
  bool opens_region = false;
  // A kernel that the runtime runs on the host, for want of an image for the device.
  bool lacks_code = false;
  // The runtime has no device, although the program was built for one. The model stands in for it.
  bool lacks_device = false;
  // Parameters that the runtime passes to the kernel before those of the items.
  std::size_t leading_parameters = 0;
  Passing passing = Passing::one_by_one;
  // The bits of its map types that mapsan does not know. An item that has one passes for private.
  std::uint64_t unknown_map_bits = 0;
  DirectiveNotes notes;
  // With GCC: the host's version of a kernel.
  const void* host_code = nullptr;
  absl::InlinedVector<Item, 12> items;
  std::vector<StridedSection> strided;
  // For the end of a region in libgomp, which gives these back and looks nothing up.
  std::optional<std::vector<Hold>> holds;
};

}  // namespace mapsan
