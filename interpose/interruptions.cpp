#include "interpose/interruptions.h"

#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <array>

#include "interpose/hook.h"
#include "interpose/libc/tracking.h"
#include "interpose/session.h"
#include "interpose/tasks.h"
#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan::interruptions {
namespace {

struct PostponedBuffer {
  Buffer::Use use{};
  std::string_view routine;
  HostRange range;
  std::uintptr_t pc = 0;

  bool operator==(const PostponedBuffer&) const = default;
};

struct Slot {
  enum class State : std::uint8_t { empty, in_use, filled };

  bool change(State from, State to) { return state.compare_exchange_strong(from, to); }

  std::atomic<State> state = State::empty;
  PostponedBuffer buffer;
};

constinit std::array<Slot, caps::kPostponedBuffers> slots;
constinit std::atomic<bool> some_are_lost = false;
constinit std::atomic<bool> has_forked = false;

bool is_in_signal_handler() {
  bool found = false;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* result) {
        int was_interrupted = 0;
        _Unwind_GetIPInfo(frame, &was_interrupted);
        *static_cast<bool*>(result) = was_interrupted != 0;
        return was_interrupted != 0 ? _URC_NORMAL_STOP : _URC_NO_REASON;
      },
      &found);
  return found;
}

void tell(Session& session, const PostponedBuffer& postponed) {
  const Buffer buffer{postponed.use, postponed.routine, {&postponed.range, 1}, postponed.pc};
  session.engine.dispatch(
      event::BufferPassed{buffer, tasks::running ? tasks::running->past : nullptr});
}

}  // namespace

bool must_postpone() {
  if (inside_allocator || rebuilt::this_thread.is_busy || !holds_no_lock()) return true;
  // The hooks do not see when an allocator in the executable is at work.
  return !heap::hooks_come_first && !program_is_plain && is_in_signal_handler();
}

void postpone_buffer(Buffer::Use use, std::string_view routine, HostRange range,
                     std::uintptr_t pc) {
  using enum Slot::State;
  const PostponedBuffer buffer{use, routine, range, pc};
  const auto has_it = [&](const Slot& each) {
    return each.state == filled && each.buffer == buffer;
  };
  if (std::ranges::any_of(slots, has_it)) return;
  auto* slot = std::ranges::find_if(slots, [](Slot& each) { return each.change(empty, in_use); });
  if (slot == slots.end()) {
    some_are_lost = true;
  } else {
    slot->buffer = buffer;
    slot->state = filled;
  }
  any_postponed = true;
}

void postpone_fork() { any_postponed = has_forked = true; }

void catch_up() {
  using enum Slot::State;
  Session* session = Session::running();
  if (!session || !any_postponed.exchange(false)) return;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  if (has_forked.exchange(false)) session->start_as_child();
  for (Slot& slot : slots) {
    if (!slot.change(filled, in_use)) continue;
    tell(*session, slot.buffer);
    slot.state = empty;
  }
  if (some_are_lost.exchange(false)) {
    session->leave_unchecked(
        cap_reached("some input and output of signal handlers",
                    "a handler that has interrupted the allocator or mapsan can leave only " +
                        caps::number(caps::kPostponedBuffers) + " buffers for a later check"));
  }
  pthread_setcancelstate(cancel_state, nullptr);
}

void catch_up_after_allocator(std::uintptr_t caller) {
  if (inside_hook || !heap::hooks_come_first || must_postpone() ||
      !is_programs_code(library_holding(caller)))
    return;
  const HookScope scope;
  catch_up();
}

}  // namespace mapsan::interruptions
