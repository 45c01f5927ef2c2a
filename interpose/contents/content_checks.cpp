#include "interpose/contents/content_checks.h"

#include <algorithm>
#include <utility>

namespace mapsan {

void ContentChecks::use(Sides::DeviceReader reader, Traps* traps) {
  sides_.read_device = std::move(reader);
  sides_.most_read = [this](int device) -> std::size_t {
    if (exhaustive_ || !devices_.driver_of(device)) return SIZE_MAX;
    return std::size_t{level_ == Level::access ? 16U : 1U} << 20;
  };
  if (traps && !access_) access_.emplace(*traps, sides_, data_, model_, program_);
}

void ContentChecks::note_global(HostRange global) {
  if (level_ != Level::map) data_.note_initial(global);
}

bool ContentChecks::begin(const Plan& plan, ContentVisit& visit, Verdict& verdict) {
  if (!active()) return true;
  std::uint64_t bytes = 0;
  bool sound = !plan.fatal();
  for (const Step& step : plan.steps) {
    bytes += step.mapping ? step.mapping->host.size : 0;
    sound &= !step.range.wraps();
  }
  // A construct that is wrong at level map gets no second finding for what follows from it.
  sound &= !verdict.has("section-out-of-bounds") && !verdict.has("pending-transfer");
  for (const Step& step : plan.steps) {
    if (!sound && step.action == Action::create) step.mapping->unsound = true;
  }
  // On a GPU, a nowait construct's copies may be under way when its call returns.
  const bool in_flight = plan.construct.task && devices_.driver_of(plan.construct.device);
  const bool admitted = !in_flight && (exhaustive_ || budget_.admits(plan.construct.site, bytes));
  visit.due = admitted && sound;
  data_.before(plan, visit.due, verdict);
  if (access_) access_->before(plan, visit.due, visit.trapping);
  return admitted;
}

std::vector<Suspect> ContentChecks::find_host_pointers(const Context& context, const Plan& plan,
                                                       Verdict& verdict) {
  constexpr std::uintptr_t kLowest = 0x10000;
  constexpr std::uintptr_t kHighest = std::uintptr_t{1} << 48;
  constexpr std::size_t kMostMappings = 64;
  std::vector<Suspect> suspects;
  if (context.unified()) return suspects;
  const auto suspect = [&](HostAddress pointer, const Memory& pointee, Finding finding) {
    // Only of a heap block is it known how far the pointee may go.
    const bool sized = pointee.kind == Memory::Kind::heap || !pointee.name.empty();
    suspects.push_back(
        {sized ? HostRange::between(pointer, pointee.range.end()) : HostRange{pointer, 1},
         std::move(finding)});
  };
  if (access_) {
    for (auto& [pointer, finding] : unmapped_arguments(context, plan))
      suspect(pointer, context.memory_at(pointer.value()), std::move(finding));
  }
  std::size_t scanned = 0;
  for (const auto& [mapping, uses] : plan.uses()) {
    if (++scanned > kMostMappings) break;
    if (!mapping->device || !mapping->certain() || mapping->dead() || mapping->descriptor) continue;
    // What looks like a pointer in an array of numbers is what the allocator left there.
    const Name* name = mapping->name;
    if (name && name->layout && name->layout->holds_numbers) continue;
    for (const auto& [place, value] : sides_.leading_words(*mapping)) {
      const Memory pointee =
          value >= kLowest && value < kHighest ? context.memory_at(value) : Memory{};
      if (!pointee.on_host() || context.reaches(plan.construct.device, HostAddress(value), pointee))
        continue;
      // Without a layout that takes the debug information, which is not read before it is needed.
      if (name && !name->layout && mapping->site &&
          program_.shape_of(*mapping->site, *name).value_or(Shape()).holds_numbers)
        break;
      Finding finding = unattached_pointer({*mapping, plan.construct.device}, plan.construct.site,
                                           place, pointee);
      // Stale pointers to the stack or to code are what unset members hold; they must be proven.
      if (pointee.kind == Memory::Kind::heap) verdict.add(finding);
      if (suspects.size() < Traps::kWatches)
        suspect(HostAddress(value), pointee, std::move(finding));
    }
  }
  return suspects;
}

void ContentChecks::kernel_starts(const Context& context, const Plan& plan, const void* code,
                                  ContentVisit& visit, Verdict& verdict) {
  if (!active()) return;
  visit.kernel_seen = true;
  if (level_ == Level::access && visit.due) markers_.plant(plan);
  data_.after(plan, visit.due);
  if (visit.due) {
    std::vector<Suspect> suspects = find_host_pointers(context, plan, verdict);
    if (access_) access_->kernel_starts(plan, code, std::move(suspects), visit.trapping);
  }
  data_.kernel_event();
}

void ContentChecks::kernel_ends(const Plan& plan, ContentVisit& visit, Verdict& verdict) {
  if (!active()) return;
  // The budget may have spared the start the lock, or the plugin may not have seen it.
  if (!visit.kernel_seen) data_.after(plan, false);
  data_.kernel_event();
  markers_.kernel_ends(plan, visit.due, verdict);
  if (access_) access_->kernel_ends(plan, visit.trapping, verdict);
  if (visit.due) data_.after_kernel(plan, verdict);
}

void ContentChecks::kernel_left(const Plan& plan, ContentVisit& visit, bool before_copies,
                                Verdict& verdict) {
  if (!active()) return;
  if (!before_copies) {
    visit.due = false;
    verdict.unchecked.push_back(
        {"levels data and access for what a kernel maps itself, and accesses by kernels",
         "mapsan cannot see this runtime start a kernel"});
  }
  data_.before(plan, visit.due, verdict);
  if (access_) access_->before(plan, visit.due, visit.trapping);
}

void ContentChecks::finish(const Plan& plan, const ContentVisit& visit, Verdict& verdict) {
  if (!active()) return;
  if (level_ == Level::access && visit.due) markers_.plant(plan);
  markers_.finish(plan, verdict);
  data_.after(plan, visit.due);
  if (access_) access_->after();
  if (std::exchange(sides_.sampled, false)) {
    verdict.unchecked.push_back(
        {"the contents of large mappings on a GPU, but for evenly spaced samples",
         "reading them would take longer than the kernels; --exhaustive reads all"});
  }
  if (std::exchange(sides_.failed, false)) {
    verdict.unchecked.push_back(
        {"the contents of some mappings", "their memory could not be read"});
  }
}

void ContentChecks::call(const ApiCall& call, Verdict& verdict) {
  if (!active() || (call.routine != Routine::copy && call.routine != Routine::set)) return;
  const Operand& target = call.target;
  written_by_hand(target.device == model_.host_device ? std::nullopt : std::optional(target.device),
                  {HostAddress(target.address) + target.offset, target.size}, verdict);
}

void ContentChecks::driver_did(const DriverEvent& event, Verdict& verdict) {
  using Kind = DriverEvent::Kind;
  if (!active()) return;
  if (event.kind == Kind::launched) data_.kernel_event();
  if (event.kind == Kind::copied_to_host)
    written_by_hand({}, {event.host, event.device.size}, verdict);
  if (event.kind != Kind::copied_to_device && event.kind != Kind::wrote_device) return;
  for (const int device : model_.shadow.devices())
    written_by_hand(device, {HostAddress(event.device.begin.value()), event.device.size}, verdict);
}

// A program that copies into mapped storage by hand has taken over keeping it current.
void ContentChecks::written_by_hand(std::optional<int> on_device, HostRange written,
                                    Verdict& verdict) {
  report_accesses(verdict);
  if (on_device) {
    const DeviceAddress address(written.begin.value());
    const Mapping* copy = model_.shadow.table(*on_device).copy_holding(address);
    if (!copy) return;
    written.begin = copy->host.begin + (address - copy->device);
  }
  if (written.wraps()) return;
  for (const int device : model_.shadow.devices()) {
    for (const Mapping* mapping : model_.shadow.table(device).overlapping(written)) {
      if (mapping->contents) mapping->contents->forget(written);
    }
  }
  if (access_) access_->overwritten(written);
}

void ContentChecks::storage_released(const Death& death, Verdict& verdict) {
  if (!access_) return;
  // Moving stale bytes along with the rest is not reading them.
  Verdict moved;
  access_->storage_released(death.range, death.how == "realloc" ? moved : verdict);
}

void ContentChecks::report_accesses(Verdict& verdict) {
  if (access_ && access_->has_accesses()) access_->report(nullptr, verdict);
}

void ContentChecks::at_exit(std::uint64_t first_own, Verdict& verdict) {
  if (!active()) return;
  if (access_) access_->report(nullptr, verdict);
  data_.at_exit(model_.shadow, first_own, verdict);
  sides_.failed = false;
}

}  // namespace mapsan
