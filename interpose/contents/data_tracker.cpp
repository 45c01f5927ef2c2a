#include "interpose/contents/data_tracker.h"

#include <algorithm>

#include "plugins/reading.h"

namespace mapsan {
namespace {

using C = Contents;

// One side alone has changed.
constexpr Sides::Selection kHostAlone{C::kHostChanged, C::kDeviceChanged | C::kMaybeWritten};
constexpr Sides::Selection kDeviceAlone{C::kDeviceChanged, C::kHostChanged};

void clear_if_copied(std::optional<Skip>& skip, HostRange copied) {
  if (skip && copied.contains(skip->range)) skip.reset();
}

}  // namespace

std::size_t DataTracker::granule(std::size_t size) const {
  constexpr std::size_t kLargestFine = std::size_t{16} << 20;
  return fine_ && size <= kLargestFine ? C::kFine : C::kCoarse;
}

void DataTracker::note_initial(HostRange global) {
  constexpr std::size_t kLargest = std::size_t{4} << 20;
  std::vector<std::byte> bytes(global.size <= kLargest ? global.size : 0);
  if (bytes.empty() || !read_own_memory(global.begin.value(), bytes)) return;
  auto contents = std::make_unique<Contents>(global, granule(global.size));
  contents->observe(global.begin, bytes, bytes, C::Since::transfer);
  initial_[global.begin] = std::move(contents);
}

bool DataTracker::follow(Mapping& mapping, std::uint32_t own_uses) {
  // Another construct's copies could come between any two looks.
  if (!mapping.certain() || mapping.users > own_uses || mapping.dead() || mapping.unsound ||
      !mapping.device || (mapping.lifetime && mapping.lifetime->device_freed) ||
      mapping.origin == Origin::pointer || mapping.descriptor) {
    mapping.contents.reset();
    return false;
  }
  if (mapping.contents) return true;
  const auto initial = mapping.origin == Origin::global && !mapping.contents_began
                           ? initial_.find(mapping.host.begin)
                           : initial_.end();
  mapping.contents_began = true;
  mapping.contents =
      initial != initial_.end()
          ? std::make_unique<Contents>(*initial->second)
          : std::make_unique<Contents>(mapping.storage(), granule(mapping.storage().size));
  return true;
}

void DataTracker::observe(Mapping& mapping, HostRange range) {
  Contents& contents = *mapping.contents;
  const bool kernels = contents.kernel_events != kernel_events_;
  if (sides_.observe(mapping, range, kernels ? C::Since::kernels : C::Since::nothing))
    contents.host_rewrites = false;
  if (range.contains(mapping.storage())) contents.kernel_events = kernel_events_;
}

void DataTracker::note_skip(const Plan& plan, const Step& step, bool due) {
  const Item& item = *step.item;
  Contents& contents = *step.mapping->contents;
  if (item.implicit || item.descriptor) return;
  const Skip skip{plan.construct.site, item.name, step.range, item.to && item.from};
  if (step.copy == Copy::skipped_still_referenced) {
    if (!contents.skipped_from || contents.skipped_from->both_ways || !skip.both_ways)
      contents.skipped_from = skip;
    return;
  }
  if (!due) return;
  observe(*step.mapping, step.range);
  // Whether it matters shows only after a kernel, which may overwrite it; an update may come first.
  if (!sides_.differing(*step.mapping, step.range, {C::kHostChanged}).empty())
    contents.skipped_to = skip;
}

void DataTracker::judge_copy_back(const Plan& plan, const Step& step, Verdict& verdict) {
  const HostRange lost = sides_.differing(*step.mapping, step.range, kHostAlone);
  if (lost.empty()) return;
  verdict.add(overwritten_host_write(program_, {*step.mapping, plan.construct.device},
                                     plan.construct.site, lost));
}

void DataTracker::judge_dropped(const Plan& plan, Mapping& mapping, HostRange range, bool unmapped,
                                Verdict& verdict) {
  const std::optional<Skip>& skip = mapping.contents->skipped_from;
  if (!skip && !unmapped) return;
  const Mapped mapped(mapping, plan.construct.device);
  std::vector<HostRange> returning;
  for (const Step& step : plan.latest()) {
    if (step.mapping == &mapping && step.copy == Copy::to_host) returning.push_back(step.range);
  }
  const auto dropped_in = [&](HostRange part) {
    return sides_.differing(mapping, part, kDeviceAlone, returning);
  };
  if (const HostRange lost = skip ? dropped_in(range.intersection(skip->range)) : HostRange{};
      skip && !lost.empty()) {
    verdict.add(skipped_copy_back(program_, mapped, *skip, lost, plan.construct.site));
  } else if (const HostRange unasked = unmapped ? dropped_in(range) : HostRange{};
             !unasked.empty()) {
    verdict.add(lost_device_write(program_, mapped, plan.construct.site, unasked));
  }
}

void DataTracker::before(const Plan& plan, bool due, Verdict& verdict) {
  const auto has_contents = [](const Step& step) { return step.mapping && step.mapping->contents; };
  if (!due && std::ranges::none_of(plan.latest(), has_contents)) return;
  const auto uses = plan.uses();
  for (const Step& step : plan.latest()) {
    Mapping* mapping = step.mapping;
    if (!mapping || step.action == Action::create || step.action == Action::overlap) continue;
    const bool leaves = step.action == Action::remove;
    const bool looks = due && (mapping->origin == Origin::global || !mapping->removed);
    if ((step.copy == Copy::not_asked && !leaves) || (!mapping->contents && !looks)) continue;
    if (!follow(*mapping, uses.find(mapping)->second)) continue;
    if (!step.copies() && !leaves) {
      note_skip(plan, step, due);
      continue;
    }
    if (due && (leaves || (mapping->contents->flags(step.range) & C::kKnown) != 0)) {
      const bool just_seen =
          leaves && std::ranges::any_of(plan.latest(), [&](const Step& other) {
            return other.copy == Copy::to_host && other.range.contains(mapping->storage());
          });
      if (just_seen) continue;
      observe(*mapping, step.range);
      if (step.copy == Copy::to_host) {
        judge_copy_back(plan, step, verdict);
      } else {
        judge_dropped(plan, *mapping, step.range, leaves, verdict);
      }
    }
    if (leaves) continue;
    clear_if_copied(mapping->contents->skipped_to, step.range);
    clear_if_copied(mapping->contents->skipped_from, step.range);
  }
}

// Of what a kernel maps for itself alone, level data can only find changes that are not copied back.
bool DataTracker::is_worth_following(const Plan& plan, const Step& created) const {
  const Item& item = *created.item;
  if (plan.construct.kind != ConstructKind::kernel || item.heads_struct || item.list != 0)
    return true;
  return !item.from && !plan.construct.task && (fine_ || item.to);
}

void DataTracker::after(const Plan& plan, bool due) {
  absl::btree_map<Mapping*, std::uint32_t> uses;
  for (const Step& step : plan.latest()) {
    Mapping* mapping = step.mapping;
    const bool created = step.action == Action::create;
    // Where a global is on the device is known only after the first construct that names it.
    if (due && step.copy == Copy::skipped_already_present && mapping &&
        mapping->origin == Origin::global && !mapping->contents &&
        follow(*mapping, plan.uses()[mapping])) {
      note_skip(plan, step, due);
    }
    if (!mapping || mapping->removed || (!created && !step.copies())) continue;
    if (!due) {
      mapping->contents_began = true;
      if (mapping->contents) mapping->contents->forget(step.range);
      continue;
    }
    if (uses.empty()) uses = plan.uses();
    const bool fresh =
        mapping->site == plan.construct.site && plan.construct.kind == ConstructKind::kernel;
    if ((fresh && !mapping->contents && (!created || !is_worth_following(plan, step))) ||
        !follow(*mapping, uses[mapping]))
      continue;
    sides_.observe(*mapping, step.range, C::Since::transfer, step.copies());
    if (step.range.contains(mapping->storage())) mapping->contents->kernel_events = kernel_events_;
  }
}

void DataTracker::judge_skipped_to(Mapping& mapping, int device, Verdict& verdict) {
  const std::optional<Skip> skip = std::exchange(mapping.contents->skipped_to, {});
  if (!skip) return;
  observe(mapping, skip->range);
  if ((mapping.contents->flags(skip->range) & kHostAlone.unwanted) != 0) return;
  const HostRange stale = sides_.differing(mapping, skip->range, kHostAlone);
  if (!stale.empty()) verdict.add(skipped_copy_to(program_, {mapping, device}, *skip, stale));
}

void DataTracker::after_kernel(const Plan& plan, Verdict& verdict) {
  const auto waits = [](const Step& step) {
    return step.mapping && step.mapping->contents && step.mapping->contents->skipped_to;
  };
  if (std::ranges::none_of(plan.steps, waits)) return;
  for (const auto& [mapping, uses] : plan.uses()) {
    if (mapping->contents && follow(*mapping, uses))
      judge_skipped_to(*mapping, plan.construct.device, verdict);
  }
}

void DataTracker::at_exit(const Shadow& shadow, std::uint64_t first_own, Verdict& verdict) {
  for (const int device : shadow.devices()) {
    for (Mapping* mapping : shadow.table(device).all()) {
      const std::optional<Skip> skip =
          mapping->contents ? std::exchange(mapping->contents->skipped_from, {}) : std::nullopt;
      if (!skip || mapping->serial < first_own || !follow(*mapping, 0)) continue;
      // By now a local variable's frame holds other things.
      const bool host_gone = mapping->lifetime && mapping->lifetime->frame;
      observe(*mapping, skip->range);
      const HostRange lost = sides_.differing(
          *mapping, skip->range, host_gone ? Sides::Selection{C::kDeviceChanged} : kDeviceAlone);
      if (!lost.empty())
        verdict.findings.push_back(
            skipped_copy_back(program_, {*mapping, device}, *skip, lost, nullptr));
    }
  }
}

}  // namespace mapsan
