#include <bit>
#include <cstring>
#include <mutex>
#include <tuple>
#include <utility>

#include "shadow/words.h"

namespace mapsan {

const std::byte* poison_from(AnyAddress first) {
  static constexpr auto kPage = [] {
    std::array<std::byte, 4096> bytes{};
    for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = poison_at(at);
    return bytes;
  }();
  return &kPage[first.value() % kPage.size()];
}

void Words::keep_values(AnyAddress home, AnyRange source) {
  for (AnyRange rest = source; !rest.empty();) {
    const AnyRange part = first_in_pages(rest, rest.begin);
    states.keep_values({home + (part.begin - source.begin), part.size}, values_at(part));
    rest = after(part, rest);
  }
}

AnyRange WordAccesses::home_of(AnyRange part, bool on_device) {
  const CopyPair* pair = pair_at(part.begin, on_device).pair;
  return pair && pair->is_exchanged ? pair->other_side(part, on_device) : part;
}

void WordAccesses::keep_causes_of_neighbours(AnyAddress edge, AnyRange bytes, AnyAddress home,
                                             WordState state, Cause cause) {
  const AnyRange word{edge - (edge.value() % WordStates::kWord), WordStates::kWord};
  const Cause old = states_.cause(home, state);
  if (word.begin == edge || old == cause) return;
  // The states of another variable in the word may have changed places with those of its copy.
  bool is_needed = !pair_at(bytes.begin, state.on_device()).range.contains(word);
  states_.for_each_run(word, [&](AnyRange run, WordState other) {
    const bool has_cause = other.load_matters() && other.value() != Value::unset;
    is_needed |= !bytes.contains(run) && other.is_copy() == state.is_copy() &&
                 (has_cause || (old != 0 && (other == state || other.value() == Value::unset)));
  });
  if (is_needed) states_.split_cause(home, state);
}

void WordAccesses::set_with_cause(AnyRange bytes, AnyAddress home, WordState state, Cause cause) {
  std::unique_lock held(words_.neighbours_lock, std::defer_lock);
  if ((bytes.begin.value() | bytes.size) % WordStates::kWord != 0) {
    held.lock();
    keep_causes_of_neighbours(bytes.begin, bytes, home, state, cause);
    keep_causes_of_neighbours(bytes.end(), bytes, home + bytes.size, state, cause);
  }
  states_.set_cause({home, bytes.size}, state, cause);
  // Unset bytes only get a cause, and a kernel may be writing them now.
  if (state.value() != Value::unset) states_.set(bytes, state);
}

void WordAccesses::make_stale(AnyRange run, AnyAddress home, Cause cause) {
  states_.for_each_run(run, [&](AnyRange part, WordState state) {
    if (state.is_stale()) return;
    const AnyRange notes{home + (part.begin - run.begin), part.size};
    if (state.value() == Value::unset) return set_with_cause(part, notes.begin, state, cause);
    const bool was_newer = state == on_device(Value::current);
    CopyPair* pair = was_newer ? pair_at(part.begin, true).pair : nullptr;
    if (pair && !pair->may_be_wiped.load(std::memory_order_relaxed)) pair->may_be_wiped = true;
    words_.keep_values(notes.begin, part);
    set_with_cause(part, notes.begin, state.with(was_newer ? Value::superseded : Value::stale),
                   cause);
  });
}

void WordAccesses::store(AnyRange run, WordState state, Cause cause) {
  if (!state.store_matters()) return;
  const bool side = state.on_device();
  for (AnyRange rest = run; !rest.empty();) {
    const CopyPairs::Found found = pair_at(rest.begin, side);
    const AnyRange part = rest.intersection(found.range);
    for_each_pair(found, side, [&](CopyPair& pair) {
      if (side && pair.is_copied_back) return;
      const AnyRange other = pair.other_side(part, side);
      make_stale(other, pair.is_exchanged ? part.begin : other.begin, cause);
      if (!pair.has_stored[side].load(std::memory_order_relaxed)) pair.has_stored[side] = true;
      if (!pair.has_changed.load(std::memory_order_relaxed)) pair.has_changed = true;
    });
    // A declare-target variable's device copy is found only at the first construct.
    if (!found.pair && state == on_host(Value::equal))
      set_with_cause(part, part.begin, state, cause);
    rest = after(part, rest);
  }
  states_.set(run, state.with(Value::current));
}

bool WordAccesses::is_unchanged(AnyRange run, WordState state) {
  for (AnyRange rest = run; !rest.empty();) {
    const AnyRange part = first_in_pages(rest, rest.begin);
    const std::byte* values = words_.values_at(part);
    if (state.value() == Value::unset
            ? std::memcmp(values, poison_from(part.begin), part.size) != 0
            : !states_.has_kept_values(home_of(part, state.on_device()), values))
      return false;
    rest = after(part, rest);
  }
  return true;
}

bool WordAccesses::doubt(AnyRange range) {
  bool any = false;
  states_.for_each_run(range, [&](AnyRange run, WordState state) {
    // No store gives unset bytes their value by chance.
    if (!state.load_matters() || state.is_unset() || state.value() == Value::not_awaited) return;
    any = true;
    const bool side = state.on_device();
    for (AnyRange rest = run; !rest.empty();) {
      const CopyPairs::Found found = pair_at(rest.begin, side);
      const AnyRange part = rest.intersection(found.range);
      rest = after(part, rest);
      for_each_pair(found, side, [&](const CopyPair& pair) {
        states_.for_each_run(pair.other_side(part, side), [&](AnyRange other, WordState newer) {
          if (newer.value() == Value::current) states_.set(other, newer.with(Value::unsure));
        });
      });
      states_.set(part, state.with(found.pair ? Value::unsure : Value::current));
    }
  });
  return any;
}

std::optional<unsigned> WordAccesses::harmless_bytes(AnyRange piece, WordState state) {
  const bool side = state.on_device();
  const unsigned all = (1U << piece.size) - 1;
  unsigned harmless = 0;
  if (state.is_stale()) {
    // Of several devices, the one that has the newer value counts.
    CopyPair* newer = nullptr;
    for_each_pair(pair_at(piece.begin, side), side, [&](CopyPair& pair) {
      if (!newer || states_.at(pair.other_side(piece, side).begin).value() == Value::current)
        newer = &pair;
    });
    const AnyRange other = newer ? newer->other_side(piece, side) : piece;
    harmless = words_.same_bytes(piece, other.begin);
    bool is_current = true;
    states_.for_each_run(other, [&](AnyRange run, WordState of_run) {
      is_current &= of_run.value() == Value::current;
      // The newer value may itself be wrong.
      if (of_run.value() != Value::copy_of_stale) return;
      const AnyAddress home = home_of(run, !side).begin;
      for (std::size_t index = 0; index < run.size; ++index)
        harmless &=
            ~(unsigned{!states_.is_harmless(home + index)} << (run.begin + index - other.begin));
    });
    // From now on loads are quick again.
    if (harmless == all && is_current) {
      if (words_.keeps_equal_values)
        words_.keep_values(home_of(side ? other : piece, false).begin, piece);
      states_.set(other, WordState(Value::equal, !side));
      states_.set(piece, state.with(Value::equal));
    }
  } else if (state.value() == Value::dropped || state.value() == Value::copy_of_stale) {
    const AnyAddress home = home_of(piece, side).begin;
    for (std::size_t index = 0; index < piece.size; ++index)
      harmless |= unsigned{states_.is_harmless(home + index)} << index;
  }
  return harmless == all ? std::nullopt : std::optional(harmless);
}

std::optional<BadBytes> WordAccesses::first_bad(AnyRange run, WordState state) {
  if (state == kLeftInBlock) return {};
  std::optional<BadBytes> bad;
  // A number is judged as a whole, since a new one may share bytes with the old one.
  const bool is_one_number = run.size <= kLongestScalar;
  for (AnyRange rest = run; !rest.empty();) {
    const CopyPairs::Found found = pair_at(rest.begin, state.on_device());
    const AnyRange piece =
        (is_one_number ? rest : first_piece(rest, sizeof(double))).intersection(found.range);
    rest = after(piece, rest);
    const AnyAddress home = home_of(piece, state.on_device()).begin;
    BadBytes here{piece, state, states_.cause(home, state), home, found.pair};
    if (state.value() == Value::unset) here.cause = 0;
    // Something in between, or another thread, may have changed the state.
    const bool still_so = states_.at(piece.begin) == state;
    if (still_so && !is_unchanged(piece, state)) {
      if (!excuse(here)) store(piece, state, 0);
    } else if (const auto harmless = still_so ? harmless_bytes(piece, state) : std::nullopt) {
      here.harmless = *harmless;
      if (state.value() != Value::unset)
        here.range.size = states_.with_same_cause({home, piece.size}, state);
      rest = after(here.range, run);
      const bool is_bad = std::cmp_less(std::countr_one(here.harmless), here.range.size);
      if (bad && (!is_bad || bad->pair != here.pair || bad->cause != here.cause)) break;
      if (bad) bad->range.size += here.range.size;
      if (!bad && is_bad) bad = here;
      continue;
    }
    if (bad) break;
  }
  return bad;
}

AnyRange WordAccesses::with_one_reason(AnyRange range) {
  const auto reason_at = [&](WordStates::Run& run) -> std::tuple<WordState, Cause, CopyPair*> {
    if (!run.state.load_matters()) return {};
    const CopyPairs::Found found = pair_at(run.range.begin, run.state.on_device());
    run.range = run.range.intersection(found.range);
    if (run.state.value() == Value::unset) return {run.state, 0, found.pair};
    const AnyRange home = home_of(run.range, run.state.on_device());
    run.range.size = states_.with_same_cause(home, run.state);
    return {run.state, states_.cause(home.begin, run.state), found.pair};
  };
  WordStates::Run run = states_.first_run(range);
  const auto first = reason_at(run);
  while (run.range.end() < range.end()) {
    run = states_.first_run(after(run.range, range));
    if (reason_at(run) != first) return AnyRange::between(range.begin, run.range.begin);
  }
  return range;
}

void WordAccesses::keep_hosts_pointers(AnyRange range) {
  const auto pointer_in = [](const std::byte* bytes) {
    AnyAddress value;
    std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
    return value;
  };
  const auto keep_in = [&](AnyRange part, AnyRange copy) {
    const std::byte* hosts = words_.values_at(part);
    const std::byte* devices = words_.values_at(copy);
    for (std::size_t at = -part.begin.value() % sizeof(void*); at + sizeof(void*) <= part.size;
         at += sizeof(void*)) {
      const AnyAddress attached = pointer_in(devices + at);
      if (!looks_like_address(HostAddress(attached.value()))) continue;
      const AnyAddress own = pointer_in(hosts + at);
      if ((own && !looks_like_address(HostAddress(own.value()))) ||
          !words_.is_device_address(attached) || words_.is_device_address(own))
        continue;
      states_.set({part.begin + at, sizeof(void*)}, WordState());
      states_.set({copy.begin + at, sizeof(void*)}, on_device(Value::current));
    }
  };
  states_.for_each_run(range, [&](AnyRange run, WordState state) {
    for (AnyRange rest = state == on_host(Value::stale) ? run : AnyRange(); !rest.empty();) {
      const CopyPairs::Found found = pair_at(rest.begin, false);
      AnyRange part = rest.intersection(found.range);
      if (found.pair) {
        part = first_in_pages(part, found.pair->other_side(part, false).begin);
        keep_in(part, found.pair->other_side(part, false));
      }
      rest = after(part, rest);
    }
  });
}

AnyRange WordAccesses::stretch_of(const BadBytes& bad, AnyRange within) const {
  AnyAddress begin = within.begin;
  AnyAddress end = within.end();
  states_.for_each_run(within, [&](AnyRange run, WordState state) {
    if (state == bad.state) return;
    run.begin < bad.range.begin ? begin = run.end() : end = std::min(end, run.begin);
  });
  return AnyRange::between(begin, std::max(begin, end));
}

bool WordAccesses::excuse(const BadBytes& bad) {
  constexpr std::size_t kAround = 4096;
  const WordState state = bad.state;
  const bool side = state.on_device();
  // No library writes the poison by chance, and all stores to a closed page are seen.
  if (state.is_unset() || words_.values_at(bad.range) != bad.range.begin.pointer()) return false;
  const CopyPairs::Found found = pair_at(bad.range.begin, side);
  // Freed blocks and the frames of functions that have returned keep their states, and are written unseen.
  const AnyRange array = found.pair ? found.range : words_.block_holding(bad.range.begin);
  const AnyRange around =
      found.range.intersection(array.empty() ? found.range : array)
          .intersection({bad.range.begin - (bad.range.begin.value() % kAround), kAround});
  const AnyRange stretch = array.empty() ? stretch_of(bad, around) : around;
  const auto is_of_same_array = [&](AnyRange word) {
    return stretch.contains(word) ||
           (!state.is_copy() && states_.cause(word.begin, state) == bad.cause);
  };
  const auto for_each_alike = [&](const auto& visit) {
    states_.for_each_run(around, [&](AnyRange run, WordState of_run) {
      for (AnyRange rest = of_run == state ? run : AnyRange(); !rest.empty();) {
        const AnyRange word = first_piece(rest, WordStates::kWord);
        rest = after(word, rest);
        if (is_of_same_array(word)) visit(word);
      }
    });
  };
  // A rebuilt store changes the state before the value.
  const auto was_written = [&](AnyRange word) {
    const bool has_changed = !is_unchanged(word, state);
    std::atomic_thread_fence(std::memory_order_acquire);
    return has_changed && states_.at(word.begin) == state;
  };
  bool any = false;
  for_each_alike([&](AnyRange word) { any = any || was_written(word); });
  if (!any) return false;
  for_each_alike([&](AnyRange word) {
    if (was_written(word) || !found.pair) return store(word, state, 0);
    const AnyRange other = found.pair->other_side(word, side);
    if (states_.at(other.begin).value() == Value::current)
      states_.set(other, WordState(Value::unsure, !side));
    states_.set(word, state.with(Value::unsure));
  });
  return true;
}

bool WordAccesses::put_back(AnyRange range, Cause first_copy, const std::byte* values,
                            unsigned harmless) {
  const CopyPairs::Found found = pair_at(range.begin, false);
  if (!found.pair || found.pair->is_exchanged || !found.range.contains(range)) return false;
  const AnyRange other = found.pair->other_side(range, false);
  const WordState superseded = on_device(Value::superseded);
  bool are_old_values = true;
  bool is_from_here = false;
  states_.for_each_run(other, [&](AnyRange run, WordState state) {
    const std::size_t offset = run.begin - other.begin;
    const AnyRange own{range.begin + offset, run.size};
    if (state != superseded) {
      are_old_values &= std::cmp_greater_equal(std::countr_one(harmless >> offset), run.size);
      return;
    }
    are_old_values &= states_.has_kept_values(own, values + offset);
    for (std::size_t index = 0; index < own.size && !is_from_here; ++index) {
      is_from_here = words_.is_copy_from(first_copy, *found.pair,
                                         states_.cause(own.begin + index, on_host(Value::stale)));
    }
  });
  if (!are_old_values || !is_from_here) return false;
  states_.for_each_run(other, [&](AnyRange run, WordState state) {
    if (state != superseded) return;
    states_.set(run, on_device(Value::current));
    states_.set(found.pair->other_side(run, true), on_host(Value::stale));
  });
  return true;
}

void WordAccesses::carry(AnyRange range, WordState copy, Cause first_copy, const std::byte* values,
                         unsigned harmless) {
  const AnyRange home = home_of(range, copy.on_device());
  states_.keep_values(home, values);
  if (copy.value() == Value::copy_of_stale) states_.set_harmless(home, harmless);
  set_with_cause(range, home.begin, copy, first_copy);
}

}  // namespace mapsan
