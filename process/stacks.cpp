#include "process/stacks.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>

namespace mapsan {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local constinit HostRange own_stack;

// The frame's stack must still exist.
bool holds_return_address(const Frame& frame) {
  return *static_cast<const volatile std::uintptr_t*>(frame.slot.pointer()) == frame.in_slot;
}

}  // namespace

void Stacks::add_own() {
  // With no limit on its size, the main thread's stack is said to reach down to the heap.
  constexpr std::size_t kLargest = std::size_t{1} << 36;
  if (own_stack.begin) return;
  own_stack.begin = HostAddress(__builtin_frame_address(0));
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* begin = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &begin, &size);
  pthread_attr_destroy(&attributes);
  const HostAddress top = HostAddress(begin) + size;
  own_stack = HostRange::between(top - std::min(size, kLargest), top);
  stacks_.push_back(own_stack);
}

HostRange Stacks::remove_own() {
  std::erase(stacks_, own_stack);
  return own_stack;
}

std::optional<HostRange> Stacks::stack_holding(HostAddress address) const {
  if (own_stack.contains(address)) return own_stack;
  const auto found =
      std::ranges::find_if(stacks_, [&](HostRange stack) { return stack.contains(address); });
  return found == stacks_.end() ? std::nullopt : std::optional(*found);
}

std::optional<Frame> Stacks::walk_to(HostAddress address) {
  Frame frame;
  return symbols_.frames(address, {&frame, 1}) == 1 ? std::optional(frame) : std::nullopt;
}

std::optional<Frame> Stacks::frame_holding(HostAddress address) {
  const void* depth = __builtin_frame_address(0);
  if (!own_stack.contains(address) || !own_stack.contains(HostAddress(depth))) return {};
  Recent& recent = recent_.at((address.value() ^ HostAddress(depth).value()) % recent_.size());
  if (recent.address == address && recent.depth == depth && holds_return_address(recent.frame)) {
    return recent.frame;
  }
  const std::optional<Frame> frame = walk_to(address);
  if (!frame || !frame->locals.contains(address)) return {};
  recent = {address, depth, *frame};
  return frame;
}

bool Stacks::has_returned(const Frame& frame, bool walk) {
  if (!stack_holding(frame.slot) || !holds_return_address(frame)) return true;
  const HostAddress depth(__builtin_frame_address(0));
  if (!own_stack.contains(frame.slot) || !own_stack.contains(depth)) return false;
  if (!walk) return false;
  // A shallower stack proves nothing, as it may be a fiber's inside a live frame. But the slot may lie,
  // not yet overwritten, among the locals of a later function.
  const std::optional<Frame> now = walk_to(frame.slot);
  return now && now->slot != frame.slot && now->locals.contains(frame.slot);
}

}  // namespace mapsan
