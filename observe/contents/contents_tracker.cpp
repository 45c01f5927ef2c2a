#include "observe/contents/contents_tracker.h"

#include <algorithm>

namespace mapsan {
namespace {

using C = Fingerprints;

bool is_copied_back_whole(const Plan& plan, const Mapping& mapping) {
  return std::ranges::any_of(plan.steps_on(&mapping), [&](const Step& step) {
    return step.copy == Copy::to_host && step.range.contains(mapping.storage());
  });
}

void clear_if_copied(std::optional<Skip>& skip, HostRange copied) {
  if (skip && copied.contains(skip->range)) skip.reset();
}

// Of what a kernel maps for itself alone, a comparison can only find changes that are not copied back.
bool is_worth_following(const Model& model, const Plan& plan, const Step& created) {
  const Item& item = *created.item;
  if (plan.construct.kind != ConstructKind::kernel || item.heads_struct || item.list != 0)
    return true;
  return !item.from && (item.to || model.words);
}

}  // namespace

void ContentsTracker::note_initial(HostRange global, MemoryReader& reader) {
  auto contents = std::make_unique<Fingerprints>(global);
  std::vector<std::byte> bytes;
  for (HostAddress at = global.begin; at < global.end(); at = at + Comparer::kPiece) {
    bytes.resize(std::min(Comparer::kPiece, global.end() - at));
    if (reader.read_host(at, bytes)) contents->observe(at, bytes, bytes, C::Since::transfer);
  }
  model_.initial_contents[global.begin] = std::move(contents);
}

bool ContentsTracker::follow(Mapping& mapping, bool shared) {
  if (mapping.doubt.about_contents() || shared || mapping.storage_released() || !mapping.device ||
      (mapping.lifetime && mapping.lifetime->device_freed) || mapping.origin == Origin::pointer ||
      mapping.descriptor) {
    mapping.contents.reset();
    return false;
  }
  if (mapping.contents) return true;
  const auto initial = mapping.origin == Origin::global && !mapping.contents_began
                           ? model_.initial_contents.find(mapping.host.begin)
                           : model_.initial_contents.end();
  mapping.contents_began = true;
  mapping.contents = initial != model_.initial_contents.end()
                         ? initial->second->clone()
                         : std::make_unique<Fingerprints>(mapping.storage());
  return true;
}

bool ContentsTracker::compare(Mapping& mapping, HostRange range) {
  Fingerprints& contents = Fingerprints::of(mapping);
  const bool kernels = contents.kernel_events != model_.kernel_events;
  const bool has_changed =
      bytes_.observe(mapping, range, kernels ? C::Since::kernels : C::Since::nothing);
  if (has_changed) contents.writer = nullptr;
  if (range.contains(mapping.storage())) contents.kernel_events = model_.kernel_events;
  return has_changed;
}

std::vector<HostRange> ContentsTracker::changed_on_host(const Plan& plan, const Step& step) {
  Mapping& mapping = *step.mapping;
  if (!follow(mapping, plan.shares(mapping))) return {};
  return bytes_.changed_on_host(mapping, step.range, model_.shadow.devices().size() == 1);
}

void ContentsTracker::note_skip(const Plan& plan, const Step& step, bool can_compare) {
  const Item& item = *step.item;
  Contents& contents = *step.mapping->contents;
  if (item.implicit || item.descriptor) return;
  const Skip skip{plan.construct.site, item.name, step.range, item.to && item.from};
  if (step.copy == Copy::skipped_still_referenced) {
    if (!contents.skipped_from || contents.skipped_from->both_ways || !skip.both_ways)
      contents.skipped_from = skip;
    return;
  }
  if (!can_compare) return;
  const std::vector<HostRange> changed = changed_on_host(plan, step);
  for (const HostRange part : changed) compare(*step.mapping, part);
  // Whether it matters shows only after a kernel, which may overwrite it; an update may come first.
  if (!changed.empty() &&
      !bytes_.differing(*step.mapping, step.range, Difference::host_changed, {}).empty())
    contents.skipped_to = skip;
}

std::vector<const Step*> ContentsTracker::before_copies(const Plan& plan, bool can_compare) {
  std::vector<const Step*> compared;
  for (const Step& step : plan.latest()) {
    Mapping* mapping = step.mapping;
    if (!mapping || step.action == Action::create || step.action == Action::overlap) continue;
    const bool leaves = step.action == Action::remove;
    const bool may_begin = can_compare && (mapping->origin == Origin::global || !mapping->removed);
    if ((step.copy == Copy::not_asked && !leaves) || (!mapping->contents && !may_begin)) continue;
    if (!follow(*mapping, plan.shares(*mapping))) continue;
    if (!step.copies() && !leaves) {
      note_skip(plan, step, can_compare);
    } else if (can_compare && (leaves ? !is_copied_back_whole(plan, *mapping)
                                      : mapping->contents->in(step.range).is_known)) {
      compare(*mapping, step.range);
      compared.push_back(&step);
    }
  }
  return compared;
}

void ContentsTracker::forget_skips(const Plan& plan) {
  for (const Step& step : plan.latest()) {
    if (!step.copies() || !step.mapping->contents) continue;
    clear_if_copied(step.mapping->contents->skipped_to, step.range);
    clear_if_copied(step.mapping->contents->skipped_from, step.range);
  }
}

void ContentsTracker::after_copies(const Plan& plan, bool can_compare) {
  for (const Step& step : plan.latest()) {
    Mapping* mapping = step.mapping;
    const bool created = step.action == Action::create;
    // Where a global is on the device is known only after the first construct that names it.
    if (can_compare && step.copy == Copy::skipped_already_present && mapping &&
        mapping->origin == Origin::global && !mapping->contents &&
        follow(*mapping, plan.shares(*mapping))) {
      note_skip(plan, step, can_compare);
    }
    if (!mapping || mapping->removed || (!created && !step.copies())) continue;
    if (!can_compare) {
      mapping->contents_began = true;
      if (mapping->contents) Fingerprints::of(*mapping).forget(step.range);
      continue;
    }
    const bool fresh =
        mapping->site == plan.construct.site && plan.construct.kind == ConstructKind::kernel;
    if ((fresh && !mapping->contents && (!created || !is_worth_following(model_, plan, step))) ||
        !follow(*mapping, plan.shares(*mapping)))
      continue;
    bytes_.observe(*mapping, step.range, C::Since::transfer, step.copies());
    if (step.range.contains(mapping->storage()))
      Fingerprints::of(*mapping).kernel_events = model_.kernel_events;
  }
}

std::vector<SkippedCopy> ContentsTracker::take_skipped_to(const Plan& plan) {
  std::vector<SkippedCopy> skipped;
  for (const Step& step : plan.steps) {
    Mapping* mapping = step.mapping;
    const std::optional<Skip> skip = mapping && mapping->contents
                                         ? std::exchange(mapping->contents->skipped_to, {})
                                         : std::nullopt;
    if (!skip || !follow(*mapping, plan.shares(*mapping))) continue;
    compare(*mapping, skip->range);
    skipped.push_back({mapping, *skip});
  }
  return skipped;
}

std::vector<SkippedCopy> ContentsTracker::take_skipped_back(std::uint64_t first_own) {
  std::vector<SkippedCopy> skipped;
  for (const int device : model_.shadow.devices()) {
    for (Mapping* mapping : model_.shadow.table(device).all()) {
      const std::optional<Skip> skip =
          mapping->contents ? std::exchange(mapping->contents->skipped_from, {}) : std::nullopt;
      if (!skip || mapping->serial < first_own || !follow(*mapping, mapping->users > 0)) continue;
      compare(*mapping, skip->range);
      skipped.push_back({mapping, *skip});
    }
  }
  return skipped;
}

void ContentsTracker::forget(HostRange written) {
  for (const int device : model_.shadow.devices()) {
    for (const Mapping* mapping : model_.shadow.table(device).overlapping(written)) {
      if (mapping->contents) Fingerprints::of(*mapping).forget(written);
    }
  }
}

}  // namespace mapsan
