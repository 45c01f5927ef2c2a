// Memory into which other processes store, as that of an MPI window.
#include "engine/handlers.h"
#include "observe/rebuilt/thread.h"
#include "process/own_memory.h"

namespace mapsan {
namespace {

// Returns whether any bytes have become unsure.
bool take_in_stores(Words& words, AnyRange memory, const Store& store) {
  const rebuilt::Busy busy;
  CopyPairs::Cache cache;
  WordAccesses accesses(words, cache, 0);
  bool any_unsure = false;
  words.states.for_each_run(memory, [&](AnyRange run, WordState state) {
    if (!state.load_matters() || state.on_device() || state.value() == Value::not_awaited) return;
    for (AnyRange rest = run; !rest.empty();) {
      AnyRange piece = first_piece(rest, kPageSize);
      bool is_unchanged = accesses.is_unchanged(piece, state);
      if (!is_unchanged) {
        piece = first_piece(rest, sizeof(double));
        is_unchanged = accesses.is_unchanged(piece, state);
      }
      if (is_unchanged) {
        accesses.doubt(piece);
      } else {
        accesses.store(piece, state, words.number_of(store));
      }
      any_unsure |= is_unchanged;
      rest = after(piece, rest);
    }
  });
  return any_unsure;
}

bool take_in_stores(EngineState& state, const event::OthersMayHaveStored& event) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is a string literal.
  const Store store{.pc = event.pc, .routine = event.routine.data()};
  bool any_unsure = false;
  Dispatch::run(state, [&](Dispatch& /*dispatch*/) {
    for (const HostRange range : event.memory)
      any_unsure |= take_in_stores(state.exact.observer()->words, any_side(range), store);
  });
  return any_unsure;
}

// To the comparison of contents, a receive says only that the device's bytes need not be the newer ones.
bool take_as_received(EngineState& state, const event::OthersMayHaveStored& event) {
  bool is_mapped = false;
  for (const HostRange& range : event.memory) {
    if (!state.mapped_pages.may_overlap(range)) continue;
    is_mapped = true;
    const Buffer buffer{Buffer::Use::received, event.routine, {&range, 1}, event.pc};
    handle(state, event::BufferPassed{buffer, nullptr});
  }
  return is_mapped;
}

}  // namespace

void handle(EngineState& state, const event::OthersMayHaveStored& event) {
  if (!(state.exact.is_on() ? take_in_stores(state, event) : take_as_received(state, event)))
    return;
  state.sink.publish(
      {.unchecked = {
           {"stale data in an MPI window, once the ranks have synchronised",
            "another rank may have stored the same values there again, which mapsan cannot see"}}});
}

}  // namespace mapsan
