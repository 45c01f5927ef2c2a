#pragma once

#include <cstdint>

namespace mapsan {

// When an exit takes a mapping whose count has run out away.
enum class Removal : std::uint8_t {
  // At the end of the item's own list, which is also when its count drops from 1.
  list_end_late_decrement,
  // At the end of the item's own list.
  list_end,
  // At the end of the construct, by whichever item touched the mapping last.
  construct_end,
};

// Everything in which the runtimes differ.
struct Traits {
  int version;
  Removal removal;
  // A partly mapped struct grows downward to a multiple of 8 on the host too, where the padding can
  // collide with other mappings. Otherwise only the device allocation is padded.
  bool pads_host_range;
  // A zero-length item also finds the mapping that begins after it but has its base before it.
  bool zero_length_finds_base;
  // `delete` resets the count even on an item that does not count.
  bool member_deletes;
  // `update` with `present` accepts unmapped storage under unified shared memory.
  bool update_finds_shared;
  // A map-entering item copies nothing if its range holds an attached pointer.
  bool attached_pointer_blocks_copy;
  // __tgt_register_requires is honoured.
  bool registers_requirements_by_call;
  // Pinned memory has a routine of its own to free it.
  bool frees_by_kind;
  // Queries see declare-target variables before the device's first construct.
  bool queries_load_globals;
  // All tables are dropped when the last library is unregistered.
  bool resets_when_unused;
};

// The traits of the nearest LLVM version that mapsan was checked against.
const Traits& llvm_traits(int version);

}  // namespace mapsan
