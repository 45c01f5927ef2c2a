#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>

#include "shadow/construct.h"
#include "shadow/mapping.h"

namespace mapsan {

enum class Phase : std::uint8_t { enter, exit, update };

enum class Action : std::uint8_t {
  create,
  retain,
  release,
  remove,
  update,
  attach,
  // The item found nothing, or a mapping that it does not fit in.
  absent,
  overlap,
  // Unified shared memory: the device uses the host's storage.
  share,
};

enum class Copy : std::uint8_t {
  not_asked,
  to_device,
  to_host,
  skipped_already_present,
  skipped_still_referenced,
  skipped_attached_pointer,
  skipped_not_found,
};

// What the runtime does for one item.
struct Step {
  const Item* item = nullptr;
  // Valid until the plan is settled. Null for `absent` and `share`.
  Mapping* mapping = nullptr;
  // What the runtime looks up and copies: the item's range with any padding, or its pointer.
  HostRange range;
  Counts before;
  Counts after;
  Phase phase = Phase::enter;
  Action action = Action::absent;
  Copy copy = Copy::not_asked;
  bool counted : 1 = false;
  // Concerns the item's pointer, not the item itself.
  bool on_pointer : 1 = false;
  // The pointer is shared but the pointee is not, so the runtime attaches the host's own pointer.
  bool rewrites_shared_pointer : 1 = false;
  // The runtime ends the program here.
  bool fatal : 1 = false;
  // Another construct was at work on the same storage, or the shadow doubts that storage, so the
  // runtime may do otherwise.
  bool racing : 1 = false;

  [[nodiscard]] bool copies() const { return copy == Copy::to_device || copy == Copy::to_host; }
  [[nodiscard]] bool certain() const { return !racing && (!mapping || mapping->certain()); }
};

struct Plan {
  explicit Plan(const Construct& of) : construct(of) {}

  const Construct& construct;
  absl::InlinedVector<Step, 24> steps;
  // A kernel is applied in two halves. The steps of the latest half begin here.
  std::size_t latest_begin = 0;

  [[nodiscard]] std::span<const Step> latest() const {
    return std::span(steps.data(), steps.size()).subspan(latest_begin);
  }
  // Whether its exit steps only undo an entry that has been judged already.
  [[nodiscard]] bool ends_region() const {
    return construct.kind == ConstructKind::kernel || construct.holds;
  }
  [[nodiscard]] bool fatal() const { return !steps.empty() && steps.back().fatal; }

  // These are valid until the plan is settled.

  // How many of the steps refer to each mapping; any more users are other constructs.
  [[nodiscard]] absl::btree_map<Mapping*, std::uint32_t> uses() const;
  // Whether another unfinished construct uses one of its mappings.
  [[nodiscard]] bool is_shared() const;
  // Whether it has removed all that it created, and neither changed nor copied anything else.
  [[nodiscard]] bool leaves_no_trace() const;
};

}  // namespace mapsan
