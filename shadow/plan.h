#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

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
  // Why the runtime may do otherwise, apart from any doubt about the mapping.
  Doubt doubt;

  [[nodiscard]] bool copies() const { return copy == Copy::to_device || copy == Copy::to_host; }
  [[nodiscard]] bool certain() const {
    return !doubt.about_counts() && (!mapping || mapping->certain());
  }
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
  // Whether its exit steps only undo an entry that has been checked already.
  [[nodiscard]] bool ends_region() const {
    return construct.kind == ConstructKind::kernel || construct.holds;
  }
  [[nodiscard]] bool fatal() const { return !steps.empty() && steps.back().fatal; }

  // The rest is valid until the plan is settled.

  // The steps that refer to one mapping, in order. A mapper can make millions of steps, so these are
  // looked up in an index.
  [[nodiscard]] auto steps_on(const Mapping* mapping) const {
    return positions_of(mapping) |
           std::views::transform(
               [this](const Position& each) -> const Step& { return steps[each.second]; });
  }
  // Whether another unfinished construct uses the mapping too.
  [[nodiscard]] bool shares(const Mapping& mapping) const;
  // Each once, in the order of their first steps.
  [[nodiscard]] std::vector<Mapping*> mappings() const;
  // What the plan copies from the mapping to the host.
  [[nodiscard]] std::vector<HostRange> copied_back(const Mapping& mapping) const;

  void clear();

 private:
  using Position = std::pair<const Mapping*, std::size_t>;
  [[nodiscard]] std::span<const Position> positions_of(const Mapping* mapping) const;

  // Sorted, and made when first needed.
  mutable std::vector<Position> index_;
};

}  // namespace mapsan
