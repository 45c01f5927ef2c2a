#include "engine/lifetimes.h"

#include "engine/copies.h"
#include "engine/handlers.h"
#include "engine/not_awaited.h"
#include "engine/stale_host.h"
#include "process/heap.h"
#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

bool is_same_call(const Frame& one, const Frame& other) {
  return one.locals == other.locals && one.return_address == other.return_address;
}

void notice_return(Stacks& stacks, Mapping& mapping, Counts counts, bool walk) {
  Lifetime* lifetime = mapping.lifetime.get();
  if (!lifetime || !lifetime->frame || lifetime->release || mapping.leftover()) return;
  const Frame frame = *lifetime->frame;
  if (walk && lifetime->walks_left > 0) --lifetime->walks_left;
  if (stacks.has_returned(frame, walk)) {
    Model::mark_released(mapping, {frame.locals, "", {frame.return_address}}, counts);
  }
}

}  // namespace

void Lifetimes::watch_storage(Mapping& mapping, bool outlives_construct) {
  const HostAddress address = mapping.storage().begin;
  if (!stacks_.stack_holding(address)) {
    heap::watch_block(address);
  } else if (outlives_construct) {
    const std::optional<Frame> frame = stacks_.frame_holding(address);
    if (!frame) return;
    mapping.lifetime_record().frame = frame;
    if (std::ranges::none_of(mapped_frames_,
                             [&](const Frame& known) { return is_same_call(known, *frame); }))
      mapped_frames_.push_back(*frame);
  }
}

void Lifetimes::notice_returned_locals(const Site* site) {
  if (mapped_frames_.empty()) return;
  // A return address may outlast its call as padding. Only a walk shows that, and a walk is slow.
  const bool walk = frames_sought_.insert(site).second;
  std::erase_if(mapped_frames_, [&](const Frame& frame) {
    if (!stacks_.has_returned(frame, walk)) return false;
    std::erase_if(returned_locals_,
                  [&](const ReturnedLocal& each) { return !each.mapping(model_.shadow); });
    for (Mapping* mapping : model_.mappings_of(frame.locals)) {
      Lifetime* lifetime = mapping->lifetime.get();
      if (!lifetime || !lifetime->frame || !is_same_call(*lifetime->frame, frame) ||
          std::exchange(lifetime->outlived_frame, true))
        continue;
      returned_locals_.push_back({mapping->device_number, mapping->host.begin, mapping->serial});
    }
    return true;
  });
}

void Lifetimes::follow(const Plan& plan) {
  const bool outlives = plan.construct.kind == ConstructKind::enter_data;
  for (const Step& step : plan.steps) {
    Mapping* mapping = step.mapping;
    if (!mapping || step.action == Action::remove) continue;
    const bool adopts_leftover =
        step.item->mapper_root && step.phase == Phase::enter && mapping->mapper_entries == 1;
    if (step.action == Action::create || adopts_leftover) {
      mapping->lifetime.reset();
      watch_storage(*mapping, outlives);
    } else if (mapping->lifetime) {
      const bool other_variable = step.item->name != mapping->name || step.range != mapping->host;
      notice_return(stacks_, *mapping, step.before,
                    step.fatal || (other_variable && step.copy != Copy::not_asked &&
                                   mapping->lifetime->walks_left > 0));
    }
  }
}

void Lifetimes::release_storage(Dispatch& dispatch, const StorageRelease& release,
                                bool stays_in_place) {
  const bool tasks_unfinished = dispatch.state.tasks.has_unfinished_nowait();
  if (!not_awaited::storage_released(dispatch, release)) {
    check_release(dispatch.context, release, tasks_unfinished ? &deferred_ : nullptr,
                  dispatch.results);
  }
  if (stays_in_place) return;
  if (dispatch.state.exact.is_on()) dispatch.state.exact.storage_released(dispatch, release.range);
  model_.operations.forget_storage(release.range);
  if (tasks_unfinished) model_.releases.add(release);
  std::vector<std::pair<int, HostAddress>> dropped;
  for (Mapping* mapping : model_.mappings_of(release.range)) {
    if (mapping->is_declared && mapping->users == 0) {
      dropped.emplace_back(mapping->device_number, mapping->host.begin);
      model_.shadow.drop(*mapping);
    } else {
      Model::mark_released(*mapping, release, mapping->counts);
    }
  }
  for (const auto& [device, host] : dropped)
    dispatch.unlocked([&] { dispatch.state.runtime.drop_mapping(device, host); });
}

void Lifetimes::report_deferred(Dispatch& dispatch) {
  check_deferred(dispatch.context, std::exchange(deferred_, {}), dispatch.results);
  model_.releases.clear();
}

void handle(EngineState& state, const event::StorageReleased& event) {
  StorageRelease& release = event.release;
  Dispatch::run(state, [&](Dispatch& dispatch) {
    Model& model = state.model;
    const Allocation* block = model.allocations.holding(DeviceAddress(release.range.begin.value()));
    const bool on_device = block && !block->freed;
    // LLVM 16 frees what is left in its pool at exit, outside any hook.
    if (on_device && allocates_for_itself(library_holding(release.calls.front()))) return;
    // Enough calls to get out of a container's destructor. Most releases are not worth even that.
    constexpr std::size_t kCalls = 48;
    const bool soon_after_task =
        heap::announcements_left > caps::kFreedHostBlocks - caps::kTracedFrees;
    if (heap::announcements_left > 0 && heap::announcements_left.fetch_sub(1) == 1) {
      dispatch.results.unchecked.push_back({"pending-transfer for some freed storage",
                                            "mapsan remembers the first " +
                                                caps::number(caps::kFreedHostBlocks) +
                                                " blocks that are freed after a nowait construct"});
    }
    if (on_device || soon_after_task || !model.mappings_of(release.range).empty() ||
        not_awaited::concerns(model, release.range))
      release.calls = state.process.calls(kCalls);
    // The values of a block that moves live on in the new one.
    copies::stop_awaiting_read(dispatch, release.range,
                               release.how == "realloc" || release.how == "mremap");
    stale_host::forget(dispatch, release.range);
    check_host_free(dispatch.context, release, dispatch.results);
    if (on_device) model.allocations.forget(block->range.begin);
    state.lifetimes.release_storage(dispatch, release, event.stays_in_place);
  });
}

// Other storage may take the place of an array that lacks a device's changes, and have the same bytes.
void handle(EngineState& state, const event::ReleasesUnseen& /*event*/) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    stale_host::forget(dispatch, {HostAddress(), PTRDIFF_MAX});
    state.exact.releases_unseen(dispatch);
  });
}

void handle(EngineState& state, const event::ThreadExits& /*event*/) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    const HostRange stack = state.process.stacks.remove_own();
    state.model.thread_exits(stack);
    state.kernels.thread_exits();
    not_awaited::thread_exits(dispatch);
    stale_host::forget(dispatch, stack);
    if (state.exact.is_on()) state.exact.storage_released(dispatch, stack);
  });
}

}  // namespace mapsan
