#include "shadow/word_transfers.h"

#include <cstring>

namespace mapsan {
namespace {

void widen(AnyRange& span, AnyRange more) {
  if (!more.empty()) span = span.empty() ? more : span.hull(more);
}

bool is_newer(WordState state) { return state.value() == Value::current || state.is_copy(); }

// Calls `visit` for each stretch of `unit`s of the range in which the two differ. A unit has at most 8 bytes.
template <typename Visit>
void for_each_differing(AnyRange range, const std::byte* one, const std::byte* other,
                        std::size_t unit, const Visit& visit) {
  if (std::memcmp(one, other, range.size) == 0) return;
  AnyRange stretch;
  for (std::size_t at = 0; at < range.size;) {
    const std::size_t size = first_piece({range.begin + at, range.size - at}, unit).size;
    // With a size that is known here, it needs no call.
    const bool differs = size == 8   ? std::memcmp(one + at, other + at, 8) != 0
                         : size == 4 ? std::memcmp(one + at, other + at, 4) != 0
                                     : std::memcmp(one + at, other + at, size) != 0;
    if (differs)
      stretch = {stretch.empty() ? range.begin + at : stretch.begin, stretch.size + size};
    at += size;
    if (!stretch.empty() && (!differs || at == range.size)) visit(std::exchange(stretch, {}));
  }
}

constexpr std::size_t kWordsAtOnce = 64;

struct Glance {
  bool has_equal_words = false;
  // An equal word has another value now, or some word must not be loaded.
  bool needs_closer_look = false;
};

// For so many words, however their states alternate. It has no branch, so that it is vectorised.
Glance glance_at(const WordState* states, WordState equal, const std::byte* now,
                 const std::byte* kept) {
  std::uint32_t equals = 0;
  std::uint32_t doubts = 0;
  for (std::size_t index = 0; index < kWordsAtOnce; ++index) {
    std::uint32_t value = 0;
    std::uint32_t old = 0;
    std::memcpy(&value, now + (index * sizeof value), sizeof value);
    std::memcpy(&old, kept + (index * sizeof old), sizeof old);
    const std::uint32_t state = states[index].bits();
    const std::uint32_t is_equal = state == equal.bits() ? ~0U : 0U;
    equals |= is_equal;
    doubts |= (is_equal & (value ^ old)) | (state & WordState::kLoadMatters);
  }
  return {equals != 0, doubts != 0};
}

}  // namespace

template <typename Visit>
void WordTransfers::for_each_run(AnyRange range, const Visit& visit) {
  states_.for_each_run(range.intersection(pair_.range(false)), [&](AnyRange run, WordState host) {
    states_.for_each_run(device_side(run), [&](AnyRange part, WordState device) {
      visit(pair_.other_side(part, true), host, device);
    });
  });
}

template <typename Visit>
void WordTransfers::for_each_difference(AnyRange host, std::size_t unit, const Visit& visit) {
  while (!host.empty()) {
    const AnyRange part = first_in_pages(host, device_side(host).begin);
    host = after(part, host);
    for_each_differing(part, words_.values_at(part), words_.values_at(device_side(part)), unit,
                       visit);
  }
}

void WordTransfers::make_equal(AnyRange host, bool is_device_source) {
  if (words_.keeps_equal_values && !pair_.is_copied_back)
    words_.keep_values(host.begin, is_device_source ? device_side(host) : host);
  states_.set(host, on_host(Value::equal));
  states_.set(device_side(host), on_device(Value::equal));
}

AnyRange WordTransfers::pass_on(AnyRange run, WordState state, Copied how) {
  const bool side = state.on_device();
  const WordState copy(state.is_unset() ? Value::copy_of_unset : Value::copy_of_stale, !side);
  const auto is_fine = [&](AnyRange part) {
    if (part.empty()) return;
    if (words_.keeps_equal_values)
      words_.keep_values((side ? pair_.other_side(part, side) : part).begin, part);
    states_.set(pair_.other_side(part, side), copy.with(Value::equal));
    states_.for_each_run(part, [&](AnyRange each, WordState now) {
      if (!now.load_matters()) states_.set(each, now.with(Value::equal));
    });
  };
  AnyRange span;
  std::optional<std::pair<Cause, Cause>> numbered;
  for (AnyRange rest = run; !rest.empty();) {
    const std::optional<BadBytes> bad = accesses_.first_bad(rest, state);
    is_fine(AnyRange::between(rest.begin, bad ? bad->range.begin : rest.end()));
    if (!bad) break;
    rest = after(bad->range, rest);
    widen(span, bad->range);
    if (!numbered || numbered->first != bad->cause)
      numbered = {bad->cause, state.is_copy() ? bad->cause : number_copy_(how, *bad)};
    const AnyRange target = pair_.other_side(bad->range, side);
    if (copy.is_unset()) {
      accesses_.carry(target, copy, numbered->second, words_.values_at(bad->range), 0);
      continue;
    }
    for (AnyRange left = bad->range; !left.empty();) {
      const AnyRange piece = first_piece(left, sizeof(double));
      left = after(piece, left);
      const std::optional<BadBytes> part = accesses_.first_bad(piece, state);
      const unsigned harmless = part ? part->harmless : ~0U;
      accesses_.carry(pair_.other_side(piece, side), copy, numbered->second,
                      words_.values_at(piece), harmless);
      // The newer value is about to go, so this side has nothing left to be compared with.
      if (how == Copied::over_host_write || how == Copied::over_device_write) {
        accesses_.carry(piece, state.with(Value::copy_of_stale), numbered->second,
                        words_.values_at(piece), harmless);
      }
    }
  }
  return span;
}

AnyRange WordTransfers::drop(AnyRange host) {
  AnyRange span;
  AnyAddress done = host.begin;
  for_each_difference(host, WordStates::kWord, [&](AnyRange lost) {
    states_.set(AnyRange::between(std::exchange(done, lost.end()), lost.begin),
                on_host(Value::equal));
    for (AnyRange rest = lost; !rest.empty();) {
      const AnyRange piece = first_piece(rest, kLongestScalar);
      rest = after(piece, rest);
      states_.set_harmless(piece, words_.same_bytes(piece, device_side(piece).begin));
    }
    states_.set(lost, on_host(Value::dropped));
    widen(span, lost);
  });
  states_.set(AnyRange::between(done, host.end()), on_host(Value::equal));
  return span;
}

bool WordTransfers::host_has_changes(AnyRange range) {
  bool found = false;
  for_each_run(range, [&](AnyRange run, WordState /*host*/, WordState device) {
    for (AnyRange rest = device.is_stale() ? run : AnyRange(); !found && !rest.empty();) {
      const AnyRange part = first_in_pages(rest, device_side(rest).begin);
      rest = after(part, rest);
      found =
          std::memcmp(words_.values_at(part), words_.values_at(device_side(part)), part.size) != 0;
    }
  });
  return found;
}

AnyRange WordTransfers::to_device(AnyRange range, bool is_reset) {
  AnyRange lost;
  for_each_run(range, [&](AnyRange run, WordState host, WordState device) {
    const bool overwrites = host.is_stale() && is_newer(device);
    if (overwrites && !is_reset) {
      widen(lost, pass_on(run, host, Copied::over_device_write));
    } else if (overwrites) {
      widen(lost, drop(run));
      states_.set(device_side(run), on_device(Value::equal));
    } else if (host.value() == Value::not_awaited || (host.value() == Value::dropped && is_reset)) {
      states_.set(device_side(run), on_device(Value::equal));
    } else if (host.load_matters()) {
      pass_on(run, host, Copied::to_device);
    } else {
      make_equal(run, false);
    }
  });
  return lost;
}

AnyRange WordTransfers::to_host(AnyRange range, Cause transfer) {
  AnyRange lost;
  for (CopyPair* other : words_.pairs.overlapping(range, false)) {
    const AnyRange copy = other->other_side(range.intersection(other->range(false)), false);
    if (other == &pair_) continue;
    states_.for_each_run(copy, [&](AnyRange run, WordState state) {
      if (!is_newer(state)) accesses_.make_stale(run, run.begin, transfer);
    });
  }
  // Programs wipe a result on the host, or compute a reference there, before they fetch the device's.
  std::size_t replaced = 0;
  std::size_t left = 0;
  for_each_run(range, [&](AnyRange run, WordState host, WordState device) {
    replaced += device.value() == Value::superseded ? run.size : 0;
    left += host.is_stale() ? run.size : 0;
  });
  const bool was_wiped = replaced >= left && pair_.may_be_wiped;
  for_each_run(range, [&](AnyRange run, WordState host, WordState device) {
    const bool is_older = device.value() == Value::stale || (device.is_stale() && !was_wiped);
    if (is_older && host.value() == Value::copy_of_stale) {
      // The host's wrong value is replaced by an older one, and the first mistake is the cause of both.
      words_.keep_values(run.begin, device_side(run));
    } else if (is_older) {
      widen(lost, pass_on(device_side(run), device, Copied::over_host_write));
    } else if (device.is_unset() || device.is_copy()) {
      pass_on(device_side(run), device, Copied::to_host);
    } else {
      make_equal(run, true);
    }
  });
  return lost.empty() ? lost : pair_.other_side(lost, true);
}

AnyRange WordTransfers::newer_on_device(AnyRange range) {
  accesses_.keep_hosts_pointers(range);
  AnyRange span;
  for_each_run(range, [&](AnyRange run, WordState host, WordState device) {
    if (!host.is_stale() || !is_newer(device)) return;
    for_each_difference(run, WordStates::kWord, [&](AnyRange part) { widen(span, part); });
  });
  return span;
}

AnyRange WordTransfers::unmap(bool block_stays) {
  AnyRange lost;
  const bool is_last = words_.pairs.overlapping(pair_.range(false), false).size() == 1;
  accesses_.keep_hosts_pointers(pair_.range(false));
  for_each_run(pair_.range(false), [&](AnyRange run, WordState host, WordState device) {
    if (host.is_stale() && (is_last || is_newer(device))) widen(lost, drop(run));
    if (device.is_unset() || device.is_copy()) return;
    const bool is_known = host.is_stale() || device.is_stale() || device.value() == Value::equal;
    const AnyRange copy = device_side(run);
    if (!block_stays || !is_known) return states_.set(copy, on_device(Value::unsure));
    words_.keep_values(copy.begin, copy);
    states_.set(copy, kLeftInBlock);
  });
  states_.for_each_run(is_last ? pair_.range(false) : AnyRange(),
                       [&](AnyRange run, WordState host) {
                         if (!host.load_matters() && host.store_matters())
                           states_.set(run, WordState());
                       });
  return lost;
}

void WordTransfers::start_variable() {
  for_each_run(pair_.range(false), [&](AnyRange run, WordState host, WordState device) {
    // A kernel's own constructor has run, or pointers have been relocated for each side.
    const auto may_differ = [&](AnyRange part) {
      std::uintptr_t value = 0;
      std::memcpy(&value, words_.values_at(device_side(part)), std::min(part.size, sizeof value));
      return device.on_device() || (host.store_matters() && looks_like_address(HostAddress(value)));
    };
    // The values that are kept for a wrong copy are not the variable's first ones.
    if (host.load_matters())
      return states_.set(device_side(run),
                         on_device(host.is_copy() ? Value::unsure : Value::equal));
    make_equal(run, true);
    for_each_difference(run, sizeof(void*), [&](AnyRange part) {
      if (!may_differ(part))
        return accesses_.store(part, on_host(Value::equal),
                               host.store_matters() ? 0 : states_.cause(part.begin, host));
      states_.set(part, on_host(Value::unsure));
      states_.set(device_side(part), on_device(Value::unsure));
    });
  });
}

void WordTransfers::resume(AnyRange run, WordState host) {
  if (host.value() == Value::dropped) {
    states_.set(run, on_host(Value::stale));
    return states_.set(device_side(run), on_device(Value::current));
  }
  states_.set(device_side(run), on_device(Value::equal));
  if (!host.load_matters()) make_equal(run, true);
  // Only the host can have changed its side in between, maybe to wipe it before it fetches the device's values.
  for_each_difference(run, WordStates::kWord, [&](AnyRange part) {
    states_.set(device_side(part), on_device(Value::current));
    accesses_.make_stale(device_side(part), device_side(part).begin, 0);
    if (!host.load_matters()) states_.set(part, on_host(Value::current));
  });
}

void WordTransfers::start_association(const EarlierAssociations& earlier) {
  for_each_run(pair_.range(false), [&](AnyRange run, WordState host, WordState device) {
    const AnyRange copy = device_side(run);
    if (device.is_unset() || device.is_copy()) return;
    const auto is_unsure = [&](AnyRange part) {
      states_.set(device_side(part), on_device(Value::unsure));
      if (!host.load_matters()) states_.set(part, on_host(Value::unsure));
    };
    // A library that is not rebuilt may have filled the block.
    if (device != kLeftInBlock || !accesses_.is_unchanged(copy, device)) return is_unsure(run);
    const std::vector<AnyRange> own = earlier.same_on_device(copy, run.begin);
    for (const AnyRange part : own) {
      // Programs fill and fetch several blocks through one buffer.
      const AnyRange buffer = pair_.other_side(part, true);
      const std::vector<AnyRange> resumed = earlier.same_on_host(part, buffer.begin);
      std::ranges::for_each(without(buffer, resumed), is_unsure);
      for (const AnyRange each : resumed) resume(each, host);
    }
    const WordState left = on_device(Value::copy_of_unset);
    for (const AnyRange part : without(copy, own)) {
      accesses_.carry(part, left,
                      number_copy_(Copied::left_in_pool, {part, left, 0, part.begin, &pair_}),
                      words_.values_at(part), 0);
    }
  });
}

void WordTransfers::watch_host_stores() {
  pair_.sees_host_stores = true;
  states_.for_each_run(pair_.range(false), [&](AnyRange run, WordState state) {
    if (!state.store_matters()) states_.set(run, on_host(Value::unsure));
  });
}

void WordTransfers::let_kernel_store() {
  states_.for_each_run(pair_.range(true), [&](AnyRange run, WordState state) {
    if (state.value() == Value::equal) states_.set(run, on_device(Value::current));
  });
}

void WordTransfers::leave_alone(AnyRange range) {
  range = range.intersection(pair_.range(false));
  states_.set(range, WordState());
  states_.set(device_side(range), on_device(Value::current));
}

// Kernels often change some members of each struct, and the runs of equal words are then short.
bool WordTransfers::find_unseen_stores(AnyRange range, bool on_device, std::optional<Cause> cause) {
  constexpr std::size_t kAtOnce = kWordsAtOnce * WordStates::kWord;
  if (!words_.keeps_equal_values || !states_.in_one_array() ||
      states_.first_run(range).range == range)
    return compare_runs(range, on_device, cause);
  bool is_worth_it = false;
  for (AnyRange rest = range; !rest.empty();) {
    const AnyRange part = first_piece(rest, kAtOnce);
    rest = after(part, rest);
    const AnyAddress host = (on_device ? pair_.other_side(part, true) : part).begin;
    const std::byte* kept = states_.kept_values(host);
    const bool is_in_one_piece =
        part.size == kAtOnce && states_.kept_values(host + (kAtOnce - 1)) == kept + (kAtOnce - 1);
    const Glance glance =
        is_in_one_piece
            ? glance_at(states_.in_one_array() + (part.begin.value() / WordStates::kWord),
                        WordState(Value::equal, on_device), words_.values_at(part), kept)
            : Glance{.needs_closer_look = true};
    is_worth_it |=
        glance.needs_closer_look ? compare_runs(part, on_device, cause) : glance.has_equal_words;
  }
  return is_worth_it;
}

bool WordTransfers::compare_runs(AnyRange range, bool on_device, std::optional<Cause> cause) {
  bool is_worth_it = false;
  const auto store_to_equal = [&](AnyRange part, WordState state) {
    const AnyRange twin = pair_.other_side(part, on_device);
    if (!words_.keeps_equal_values && states_.at(twin.begin).value() != Value::equal) return;
    if (cause) return accesses_.store(part, state, *cause);
    states_.set(part, state.with(Value::unsure));
    states_.set(twin, WordState(Value::unsure, !on_device));
  };
  // A byte that has kept its stale value may be an element of its own, or a part of the new number. Neither
  // side can then be said to be newer in it.
  const auto store_to_bad = [&](AnyRange words, WordState state, Cause by) {
    if (state.is_unset() || !words_.keeps_equal_values) return accesses_.store(words, state, by);
    for_each_differing(words, words_.values_at(words), states_.kept_values(words.begin), 1,
                       [&](AnyRange bytes) { accesses_.store(bytes, state, by); });
    accesses_.doubt(words);
  };
  states_.for_each_run(range, [&](AnyRange run, WordState state) {
    const bool is_equal = state.value() == Value::equal;
    if (!is_equal && !(state.load_matters() && (on_device || words_.keeps_equal_values))) return;
    is_worth_it = true;
    while (!run.empty() && (is_equal || cause)) {
      const AnyRange part = first_in_pages(run, pair_.other_side(run, on_device).begin);
      const AnyRange twin = pair_.other_side(part, on_device);
      run = after(part, run);
      const std::byte* before = state.value() == Value::unset ? poison_from(part.begin)
                                : !is_equal                   ? states_.kept_values(part.begin)
                                : words_.keeps_equal_values
                                    ? states_.kept_values((on_device ? twin : part).begin)
                                    : words_.values_at(twin);
      // A new number often has half of its bytes in common with the old one. An equal word that is taken
      // for stored to does no harm, since a load compares it with the other side.
      for_each_differing(part, words_.values_at(part), before,
                         is_equal && words_.keeps_equal_values ? sizeof(double) : WordStates::kWord,
                         [&](AnyRange stored) {
                           is_equal ? store_to_equal(stored, state)
                                    : store_to_bad(stored, state, cause.value_or(0));
                         });
    }
  });
  return is_worth_it;
}

}  // namespace mapsan
