#include "engine/not_awaited.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "engine/dispatch.h"

namespace mapsan::not_awaited {
namespace {

// One that is running has not been waited for, even if the order is otherwise unknown.
bool is_pending(const Operation& operation) {
  return operation.is_nowait && !operation.was_awaited &&
         (operation.order_is_known || operation.stage != Operation::Stage::finished);
}

bool check(Dispatch& dispatch, Operation& operation, const StorageRelease& release) {
  if (!check_pending_transfer(operation, release, dispatch.results)) return false;
  operation.is_reported = true;
  for (StorageUse& use : operation.uses) use.host_hash.reset();
  return true;
}

bool check_frame(Dispatch& dispatch, Operation& operation, const Frame& frame) {
  return check(dispatch, operation, {frame.locals, "", {frame.return_address}});
}

bool copies_from(const Operation& operation, HostRange storage) {
  return std::ranges::any_of(operation.uses, [&](const StorageUse& use) {
    return use.copies() && use.range.overlaps(storage);
  });
}

std::optional<std::uint64_t> hash_of(Dispatch& dispatch, HostRange range) {
  std::vector<std::byte> bytes(range.size);
  if (!dispatch.bytes.read_host(range.begin, bytes)) return {};
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace

bool storage_is_gone(Dispatch& dispatch, Operation& operation) {
  if (!operation.is_nowait) return false;
  bool found = false;
  for (const StorageUse& use : operation.uses) {
    const StorageRelease* release =
        dispatch.model.releases.since(operation.releases_before, use.range);
    found |= release && check(dispatch, operation, *release);
  }
  for (const Frame& frame : operation.frames) {
    if (dispatch.facts.has_returned(frame, false)) found |= check_frame(dispatch, operation, frame);
  }
  for (const Frame& frame : operation.returned) found |= check_frame(dispatch, operation, frame);
  return found;
}

bool concerns(const Model& model, HostRange released) {
  return std::ranges::any_of(model.operations.begun(), [&](const Operation& each) {
    return is_pending(each) && copies_from(each, released);
  });
}

bool storage_released(Dispatch& dispatch, const StorageRelease& release) {
  bool found = false;
  for (Operation& each : dispatch.model.operations.begun())
    found |= is_pending(each) && check(dispatch, each, release);
  return found;
}

void check_frames(Dispatch& dispatch, Operation& operation) {
  if (!is_pending(operation)) return;
  const bool has_begun = operation.stage != Operation::Stage::created;
  const auto is_gone = [&](const Frame& frame) {
    if ((has_begun && !copies_from(operation, frame.locals)) ||
        !dispatch.facts.has_returned(frame, true))
      return false;
    operation.returned.push_back(frame);
    check_frame(dispatch, operation, frame);
    return true;
  };
  operation.frames.erase(std::ranges::remove_if(operation.frames, is_gone).begin(),
                         operation.frames.end());
}

void thread_exits(Dispatch& dispatch) {
  dispatch.model.operations.for_each([](Operation& each) {
    if (is_pending(each) && each.thread == std::this_thread::get_id()) each.order_is_known = false;
  });
}

void guard(Dispatch& dispatch, Operation& operation) {
  for (StorageUse& use : operation.uses) {
    if (!use.copies() || use.changes_are_mixed) continue;
    use.host_hash = hash_of(dispatch, use.range);
    if (use.copies_to_host() && use.changed) dispatch.state.exact.mark_not_awaited(*use.changed);
  }
}

void unguard(Dispatch& dispatch, Operation& operation, bool at_wait) {
  constexpr std::size_t kCalls = 24;
  if (!operation.ran_at_once) return;
  for (StorageUse& use : operation.uses) {
    if (dispatch.state.exact.is_on() && use.copies_to_host())
      dispatch.state.exact.forget_not_awaited(use.range);
    const std::optional<std::uint64_t> before = std::exchange(use.host_hash, {});
    if (!before || !operation.order_is_known ||
        hash_of(dispatch, use.range).value_or(*before) == *before)
      continue;
    operation.is_reported = true;
    check_host_write(operation, use,
                     at_wait ? dispatch.state.process.calls(kCalls) : std::vector<std::uintptr_t>(),
                     dispatch.results);
  }
}

}  // namespace mapsan::not_awaited
