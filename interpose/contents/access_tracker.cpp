#include "interpose/contents/access_tracker.h"

#include <algorithm>
#include <utility>

namespace mapsan {
namespace {

using C = Contents;

HostRange on_host(const Mapping& mapping, DeviceRange range) {
  return {mapping.host.begin + (range.begin - mapping.device), range.size};
}

std::optional<Skip> skip_at(const std::optional<Skip>& skip, HostAddress address) {
  return skip && skip->range.contains(address) ? skip : std::nullopt;
}

// The first byte, and for a longer pointee two more, in case the kernel starts further in.
std::vector<HostAddress> sample(HostRange pointee) {
  if (pointee.size < 64) return {pointee.begin};
  return {pointee.begin, pointee.begin + (pointee.size / 2), pointee.end() - 1};
}

}  // namespace

void AccessTracker::place_watches() {
  std::vector<Watch> watches;
  watches.reserve(Traps::kWatches);
  for (const StaleGlobal& each : stale_globals_)
    watches.push_back({.address = each.byte.value(), .by_kernel = true});
  for (std::size_t rank = 0; rank < 3; ++rank) {
    for (const Suspect& each : suspects_) {
      const std::vector<HostAddress> bytes = sample(each.pointee);
      if (rank < bytes.size())
        watches.push_back({.address = bytes[rank].value(), .by_kernel = true, .reads_only = false});
    }
  }
  watches.resize(std::min(watches.size(), Traps::kWatches));
  host_watches_.complete(watches);
  traps_.watch(watches);
}

void AccessTracker::withhold(const Plan& plan, const Step& step, bool due) {
  constexpr std::size_t kRemembered = 4096;
  Mapping& mapping = *step.mapping;
  const int device = plan.construct.device;
  const bool leaves = step.action == Action::remove;
  const bool lost_watch =
      step.copies() && host_watches_.drop(step.range, step.copy == Copy::to_device);
  if (due && mapping.contents && !mapping.contents->host_rewrites &&
      (lost_watch || (leaves && !host_watches_.of(mapping)))) {
    std::vector<HostRange> returning;
    for (const Step& other : plan.latest()) {
      if (other.mapping == &mapping && other.copies()) returning.push_back(other.range);
    }
    host_watches_.choose(sides_, program_, mapping, device, returning);
  }
  if (HostWatches::Stale* stale = host_watches_.of(mapping)) {
    if (mapping.contents) stale->withheld.skip = mapping.contents->skipped_from;
    if (leaves) stale->withheld.unmapped = plan.construct.site;
  }
  if (!leaves || !mapping.device) return;
  const DeviceAddress block = mapping.on_device(mapping.storage().begin);
  if (unmapped_.insert_or_assign(block, Unmapped{{mapping, device}, plan.construct.site}).second)
    unmapped_order_.push_back(block);
  if (unmapped_order_.size() > kRemembered) {
    unmapped_.erase(unmapped_order_.front());
    unmapped_order_.pop_front();
  }
}

void AccessTracker::before(const Plan& plan, bool due, Trapping& trapping) {
  const bool had_watches = !host_watches_.empty();
  for (const Step& step : plan.latest()) {
    if (step.action == Action::create && due) {
      trapping.requests.push_back(
          {step.range.size + step.mapping->device_padding, !step.copies() && !step.on_pointer});
    }
    if (step.mapping && (step.copy != Copy::not_asked || step.action == Action::remove))
      withhold(plan, step, due);
  }
  if (plan.latest_begin == 0) traps_.expect_blocks(trapping.requests);
  if (had_watches || !host_watches_.empty()) place_watches();
}

// A kernel also gets at what its arguments point to, and at globals; with few mappings, all count.
std::vector<Mapping*> AccessTracker::reachable(
    const Plan& plan, const absl::btree_map<Mapping*, std::uint32_t>& uses) const {
  constexpr std::size_t kFew = 64;
  std::vector<Mapping*> mappings;
  for (Mapping* mapping : model_.shadow.table(plan.construct.device).all()) {
    if (mappings.size() == kFew) break;
    if (!uses.contains(mapping) && mapping->users == 0) mappings.push_back(mapping);
  }
  for (const auto& [mapping, count] : uses) mappings.push_back(mapping);
  std::erase_if(mappings, [](const Mapping* mapping) {
    return !mapping->device || !mapping->certain() || mapping->removed;
  });
  return mappings;
}

void AccessTracker::find_stale(const Mapping& mapping, Armed& block) {
  const Contents& contents = *mapping.contents;
  const HostAddress origin = mapping.storage().begin;
  const auto append = [&](std::vector<DeviceRange>& ranges, HostRange run) {
    const DeviceAddress begin = mapping.on_device(run.begin);
    if (ranges.empty() || ranges.back().end() != begin) ranges.push_back({begin, 0});
    ranges.back().size += run.size;
  };
  // In a larger granule that both sides have changed, it is not known who made which difference.
  const bool fine = contents.granule() == C::kFine;
  const Sides::Selection selection{
      C::kHostLast, static_cast<C::Flags>(fine ? 0 : C::kDeviceChanged | C::kMaybeWritten),
      C::kFine};
  sides_.differences(mapping, mapping.storage(), selection, [&](HostRange run) {
    append(block.stale, mapping.storage().intersection(
                            {origin + ((run.begin - origin) / C::kFine * C::kFine), C::kFine}));
    if ((contents.flags(run) & C::kDeviceChanged) == 0) append(block.stale_bytes, run);
    return true;
  });
}

// What the host lacks, the kernel lacks too if the host has just sent it.
void AccessTracker::add_resent(const Plan& plan, const Mapping& mapping,
                               std::vector<DeviceRange>& stale) {
  const HostAddress origin = mapping.storage().begin;
  for (const Step& step : plan.steps) {
    if (step.mapping != &mapping || step.copy != Copy::to_device) continue;
    for (const HostAddress byte : host_watches_.lacking(step.range, plan.construct.site)) {
      stale.push_back(
          {mapping.on_device(origin + ((byte - origin) / C::kFine * C::kFine)), C::kFine});
    }
  }
  std::ranges::sort(stale, {}, &DeviceRange::begin);
}

void AccessTracker::kernel_starts(const Plan& plan, const void* code, std::vector<Suspect> suspects,
                                  Trapping& trapping) {
  auto uses = plan.uses();
  for (Mapping* mapping : reachable(plan, uses)) {
    Armed& block = trapping.blocks.emplace_back(
        Armed{{mapping->on_device(mapping->storage().begin), mapping->storage().size}});
    const bool own = mapping->site == plan.construct.site && !mapping->contents;
    if (!own && !mapping->leftover() && data_.follow(*mapping, uses[mapping])) {
      data_.observe(*mapping, mapping->storage());
      find_stale(*mapping, block);
    }
    if (mapping->site == plan.construct.site && !host_watches_.empty())
      add_resent(plan, *mapping, block.stale);
    trapping.armed_as.emplace_back(mapping->host.begin, block.stale);
  }
  traps_.arm(code, trapping.blocks);
  trapping.kernel_events = data_.kernel_events();
  kernel_ = plan.construct.site;
  suspects_ = std::move(suspects);
  stale_globals_.clear();
  for (const Armed& block : trapping.blocks) {
    if (!block.armed && !block.stale.empty())
      stale_globals_.push_back(
          {(block.stale_bytes.empty() ? block.stale : block.stale_bytes).front().begin,
           plan.construct.device});
  }
  if (!suspects_.empty() || !stale_globals_.empty()) place_watches();
}

void AccessTracker::kernel_ends(const Plan& plan, Trapping& trapping, Verdict& verdict) {
  traps_.disarm(trapping.blocks);
  report(plan.construct.site, verdict);
  kernel_ = nullptr;
  suspects_.clear();
  stale_globals_.clear();
  // The two events are this kernel's start and end.
  const bool alone = data_.kernel_events() == trapping.kernel_events + 2;
  auto uses = plan.uses();
  for (std::size_t index = 0; index < trapping.blocks.size(); ++index) {
    const Armed& block = trapping.blocks[index];
    const auto& [begin, was_stale] = trapping.armed_as[index];
    Mapping* mapping = model_.shadow.table(plan.construct.device).starting_at(begin);
    if (!mapping || !mapping->contents || !data_.follow(*mapping, uses[mapping])) continue;
    Contents& contents = *mapping->contents;
    auto kept = block.stale.begin();
    for (const DeviceRange& range : was_stale) {
      const auto first = kept;
      while (kept != block.stale.end() && kept->begin < range.end()) ++kept;
      for (const DeviceRange& written : without(range, std::vector(first, kept))) {
        // In a block without guards nothing was seen, and only what has changed is known to be written.
        if (block.armed) contents.doubt(on_host(*mapping, written));
      }
    }
    const bool changed =
        sides_.observe(*mapping, mapping->storage(),
                       block.armed && alone ? C::Since::watched_kernel : C::Since::kernels);
    contents.kernel_events = data_.kernel_events();
    if (!changed) continue;
    contents.writer = plan.construct.site;
    contents.host_rewrites = false;
    host_watches_.choose(sides_, program_, *mapping, plan.construct.device, {});
  }
  if (!trapping.blocks.empty() || !host_watches_.empty()) place_watches();
  trapping.blocks.clear();
}

void AccessTracker::storage_released(HostRange range, Verdict& verdict) {
  report(nullptr, verdict);
  overwritten(range);
}

void AccessTracker::overwritten(HostRange range) {
  if (host_watches_.drop(range)) place_watches();
}

void AccessTracker::report_in_block(const Access& access, Touch touch, Verdict& verdict) {
  const std::size_t offset = DeviceAddress(access.address) - access.block;
  for (int device = 0; device < model_.host_device && access.kind != Access::Kind::after_unmap;
       ++device) {
    const Mapping* mapping = model_.shadow.table(device).copy_holding(access.block);
    if (!mapping) continue;
    const Mapped mapped(*mapping, device);
    touch.address = mapping->host.begin + (DeviceAddress(access.address) - mapping->device);
    if (access.kind == Access::Kind::outside)
      return verdict.add(device_out_of_bounds(program_, mapped, touch, nullptr));
    if (access.kind != Access::Kind::stale) {
      return verdict.add(uninitialized_read(program_, mapped, touch,
                                            access.kind == Access::Kind::computes_with_poison));
    }
    for (const HostAddress byte : host_watches_.lacking({touch.address, C::kFine}, touch.kernel)) {
      const std::optional<HostWatches::Stale> stale = host_watches_.take(byte);
      if (!stale) continue;
      host_watches_.drop(stale->mapped.storage);
      return verdict.add(stale_host_read(program_, stale->mapped, touch, stale->withheld));
    }
    const std::optional<Skip> skip =
        mapping->contents ? skip_at(mapping->contents->skipped_to, touch.address) : std::nullopt;
    return verdict.add(stale_device_read(program_, mapped, touch, skip));
  }
  const auto gone = unmapped_.lower_bound(access.block);
  if (gone == unmapped_.end() || gone->first - access.block >= 16) return;
  touch.address = gone->second.mapped.storage.begin + offset;
  verdict.add(
      device_out_of_bounds(program_, gone->second.mapped, touch,
                           access.kind == Access::Kind::after_unmap ? gone->second.site : nullptr));
}

void AccessTracker::report_watched(const Access& access, Touch touch, Verdict& verdict) {
  touch.address = HostAddress(access.address);
  const bool in_kernel = access.pc != 0 && program_.object_at(HostAddress(access.pc)).kind ==
                                               Memory::Kind::device_global;
  if (in_kernel) {
    const auto suspect = std::ranges::find_if(
        suspects_, [&](const Suspect& each) { return each.pointee.contains(touch.address); });
    if (suspect != suspects_.end()) return verdict.add(followed_pointer(suspect->finding, touch));
    const auto global =
        std::ranges::find(stale_globals_, DeviceAddress(access.address), &StaleGlobal::byte);
    if (global == stale_globals_.end()) return;
    const Mapping* mapping = model_.shadow.table(global->device).copy_holding(global->byte);
    if (!mapping || !mapping->contents) return;
    touch.address = on_host(*mapping, {global->byte, 1}).begin;
    if (access.writes) return mapping->contents->doubt(mapping->storage());
    return verdict.add(stale_device_read(program_, {*mapping, global->device}, touch,
                                         skip_at(mapping->contents->skipped_to, touch.address)));
  }
  std::optional<HostWatches::Stale> stale = host_watches_.take(touch.address);
  if (!stale) return;
  // One read is one finding; and a host that stores to one element is likely to store to the rest.
  host_watches_.drop(stale->mapped.storage);
  const Mapping* mapping = model_.shadow.holder(stale->mapped.device, touch.address);
  if (mapping && mapping->contents) {
    mapping->contents->host_rewrites = true;
    if (!access.writes) mapping->contents->skipped_from.reset();
  }
  if (access.writes) return;
  touch.kernel = nullptr;
  stale->withheld.skip = skip_at(stale->withheld.skip, touch.address);
  verdict.findings.push_back(stale_host_read(program_, stale->mapped, touch, stale->withheld));
}

void AccessTracker::report(const Site* kernel, Verdict& verdict) {
  for (const Access& access : traps_.take_accesses()) {
    Touch touch{.writes = access.writes, .calls = {access.pc}, .kernel = kernel ? kernel : kernel_};
    // In a library routine, the top of the stack is most likely the return address.
    if (access.caller != 0) touch.calls.push_back(access.caller);
    // A kernel that ends in that call has left no return address of its own.
    if (access.caller != 0 && touch.kernel) touch.calls.push_back(touch.kernel->pc);
    if (access.kind == Access::Kind::watched) {
      report_watched(access, touch, verdict);
    } else {
      report_in_block(access, touch, verdict);
    }
  }
  for (Traps::Gap& gap : traps_.take_gaps())
    verdict.unchecked.push_back({std::move(gap.what), std::move(gap.why)});
}

}  // namespace mapsan
