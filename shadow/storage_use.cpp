#include "shadow/storage_use.h"

#include <algorithm>

#include "shadow/caps.h"
#include "shadow/operations.h"

namespace mapsan {
namespace {

Use kind_of(ConstructKind construct, const Item& item) {
  switch (construct) {
    case ConstructKind::enter_data:
      return Use::map;
    case ConstructKind::exit_data:
      return Use::unmap;
    case ConstructKind::update:
      return item.to ? Use::update_to : Use::update_from;
    case ConstructKind::kernel:
      break;
  }
  return Use::kernel;
}

bool concerns_data(const Step& step, ConstructKind construct) {
  const Item& item = *step.item;
  if (step.on_pointer || item.descriptor || item.returns_address || !item.maps() ||
      step.action == Action::share || step.action == Action::remove || !item.range.begin ||
      item.range.wraps())
    return false;
  if (item.range.empty() && construct == ConstructKind::update) return false;
  return !item.range.empty() || step.mapping ||
         (construct == ConstructKind::kernel && item.parameter);
}

// A reference of a data construct that is still kept, to the mapping of a use.
struct Reference {
  const Operation* taker;
  StorageUse* use;
};

std::vector<Reference> references_to(const StorageUse& use, const Operation& operation,
                                     const Operations& operations) {
  std::vector<Reference> found;
  for (Operation& other : operations.begun()) {
    if (&other == &operation || other.device != operation.device) continue;
    const auto held = std::ranges::find_if(other.uses, [&](const StorageUse& each) {
      return each.holds_reference && each.serial == use.serial;
    });
    if (held != other.uses.end()) found.push_back({&other, &*held});
  }
  return found;
}

void give_back(const Operation& taker, std::uint64_t serial, const Operations& operations) {
  for (Operation& each : operations.begun()) {
    if (&each != &taker) continue;
    for (StorageUse& use : each.uses) use.holds_reference &= use.serial != serial;
  }
}

// Kernels and unfinished constructs have references too, but only for a while.
std::uint32_t lasting_references(const StorageUse& use, const Step& step) {
  const Mapping& mapping = *step.mapping;
  const std::uint32_t all = use.kind == Use::unmap ? step.before.total() : mapping.counts.total();
  return all - std::min(all, mapping.pending_increments);
}

void count_references(StorageUse& use, const Step& step, const Operation& operation,
                      const Operations& operations) {
  const Mapping& mapping = *step.mapping;
  use.old_references = lasting_references(use, step);
  const std::vector<Reference> kept = references_to(use, operation, operations);
  const Operation* latest = nullptr;
  for (const auto& [taker, held] : kept) {
    if (taker->stage == Operation::Stage::finished && use.old_references > 0) --use.old_references;
    if (order_of(*taker, operation) == Order::not_awaited) continue;
    use.references.push_back(taker->id);
    if (!latest || has_finished(operation.past, taker->id)) latest = taker;
  }
  if (use.kind != Use::unmap || mapping.counts.infinite()) return;
  if (latest || use.old_references > 0)
    use.released = latest ? latest->id : StorageUse::kOldReference;
  if (!use.released && !kept.empty()) latest = kept.back().taker;
  if (latest) give_back(*latest, use.serial, operations);
}

}  // namespace

bool StorageUse::needs_presence() const {
  if (kind == Use::kernel) return item.range.empty() || item.present;
  return kind != Use::map;
}

bool StorageUse::copies_to_device() const {
  return item.to && !item.range.empty() && kind != Use::unmap &&
         (kind == Use::update_to || item.always || !is_kept_present());
}

bool StorageUse::copies_to_host() const {
  if (!item.from || item.range.empty() || kind == Use::map) return false;
  if (kind == Use::update_from || item.always) return true;
  if (kind == Use::unmap && counts_are_settled) return removes;
  return kind == Use::unmap ? item.deletes || reference_count() == 1 : !is_kept_present();
}

bool StorageUse::takes_last_reference_of(const StorageUse& other) const {
  if (!released || serial != other.serial) return false;
  if (item.deletes) return true;
  return other.reference_count() == 1 &&
         *released == (other.references.empty() ? kOldReference : other.references.front());
}

bool describe_uses(const Plan& plan, Operation& operation, const Operations& operations) {
  const ConstructKind construct = plan.construct.kind;
  const Item* previous = nullptr;
  for (const Step& step : plan.steps) {
    if (!concerns_data(step, construct) || std::exchange(previous, step.item) == step.item)
      continue;
    if (operation.uses.size() == caps::kComparedItems) return false;
    const Item& item = *step.item;
    StorageUse use{.kind = kind_of(construct, item), .range = item.range, .item = item};
    if (item.range.empty())
      use.range = step.mapping ? step.mapping->storage() : HostRange{item.range.begin, 1};
    use.counts_are_settled = is_openacc(plan.construct.site);
    if (step.mapping) use.serial = step.mapping->serial;
    if (step.mapping && use.counts_are_settled) {
      use.old_references = lasting_references(use, step);
      use.removes = step.mapping->removed;
    } else if (step.mapping) {
      use.holds_reference = use.kind == Use::map && !step.mapping->counts.infinite();
      // The members of a struct have one reference between them.
      const auto same = std::ranges::find(operation.uses, use.serial, &StorageUse::serial);
      if (same == operation.uses.end() || use.serial == 0) {
        count_references(use, step, operation, operations);
      } else {
        use.references = same->references;
        use.old_references = same->old_references;
        use.released = same->released;
      }
    }
    operation.uses.push_back(std::move(use));
  }
  return true;
}

void take_references(const Operation& operation, const Operations& operations) {
  for (const StorageUse& unmap : operation.uses) {
    if (!unmap.released ||
        &*std::ranges::find(operation.uses, unmap.serial, &StorageUse::serial) != &unmap)
      continue;
    const OperationId released = *unmap.released;
    for (Operation& other : operations.begun()) {
      if (&other == &operation || order_of(other, operation) != Order::not_awaited) continue;
      for (StorageUse& use : other.uses) {
        // The last one stays, so that the use still says what it has copied.
        if (use.serial != unmap.serial || use.kind == Use::unmap || use.reference_count() < 2)
          continue;
        if (released == StorageUse::kOldReference && use.old_references > 0) --use.old_references;
        use.references.erase(std::ranges::remove(use.references, released).begin(),
                             use.references.end());
      }
    }
  }
}

}  // namespace mapsan
