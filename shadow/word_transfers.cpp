#include "shadow/word_transfers.h"

#include <cstring>

namespace mapsan {
namespace {

void widen(AnyRange& span, AnyRange more) {
  if (!more.empty()) span = span.empty() ? more : span.hull(more);
}

bool is_newer(WordState state) { return state.value() == Value::current || state.is_copy(); }

// Calls `visit` for each stretch of `unit`s in which the two differ.
template <typename Visit>
void for_each_difference(AnyRange one, AnyAddress other, std::size_t unit, const Visit& visit) {
  constexpr std::size_t kStep = 1024;
  const auto differs = [&](AnyRange part) {
    return std::memcmp(part.begin.pointer(), (other + (part.begin - one.begin)).pointer(),
                       part.size) != 0;
  };
  for (AnyRange rest = one; !rest.empty();) {
    const AnyRange step = first_piece(rest, kStep);
    rest = after(step, rest);
    AnyRange stretch;
    for (AnyRange left = differs(step) ? step : AnyRange(); !left.empty();) {
      const AnyRange piece = first_piece(left, unit);
      left = after(piece, left);
      const bool is_different = differs(piece);
      if (is_different) widen(stretch, piece);
      if (!stretch.empty() && (!is_different || left.empty())) visit(std::exchange(stretch, {}));
    }
  }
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

void WordTransfers::make_equal(AnyRange host) {
  states_.set(host, on_host(Value::equal));
  states_.set(device_side(host), on_device(Value::equal));
}

AnyRange WordTransfers::pass_on(AnyRange run, WordState state, Copied how) {
  const bool side = state.on_device();
  const WordState copy(state.is_unset() ? Value::copy_of_unset : Value::copy_of_stale, !side);
  const auto is_fine = [&](AnyRange part) {
    if (part.empty()) return;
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
      accesses_.carry(target, copy, numbered->second, values_at(bad->range.begin), 0);
      continue;
    }
    for (AnyRange left = bad->range; !left.empty();) {
      const AnyRange piece = first_piece(left, sizeof(double));
      left = after(piece, left);
      const std::optional<BadBytes> part = accesses_.first_bad(piece, state);
      const unsigned harmless = part ? part->harmless : ~0U;
      accesses_.carry(pair_.other_side(piece, side), copy, numbered->second, values_at(piece.begin),
                      harmless);
      // The newer value is about to go, so this side has nothing left to be compared with.
      if (how == Copied::over_host_write || how == Copied::over_device_write) {
        accesses_.carry(piece, state.with(Value::copy_of_stale), numbered->second,
                        values_at(piece.begin), harmless);
      }
    }
  }
  return span;
}

AnyRange WordTransfers::drop(AnyRange host) {
  AnyRange span;
  AnyAddress done = host.begin;
  for_each_difference(host, device_side(host).begin, WordStates::kWord, [&](AnyRange lost) {
    states_.set(AnyRange::between(std::exchange(done, lost.end()), lost.begin),
                on_host(Value::equal));
    for (AnyRange rest = lost; !rest.empty();) {
      const AnyRange piece = first_piece(rest, kLongestScalar);
      rest = after(piece, rest);
      states_.set_harmless(piece, same_bytes(piece, device_side(piece).begin));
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
    found = found ||
            (device.is_stale() &&
             std::memcmp(run.begin.pointer(), device_side(run).begin.pointer(), run.size) != 0);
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
      make_equal(run);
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
      states_.keep_values(run, values_at(device_side(run).begin));
    } else if (is_older) {
      widen(lost, pass_on(device_side(run), device, Copied::over_host_write));
    } else if (device.is_unset() || device.is_copy()) {
      pass_on(device_side(run), device, Copied::to_host);
    } else {
      make_equal(run);
    }
  });
  return lost.empty() ? lost : pair_.other_side(lost, true);
}

AnyRange WordTransfers::newer_on_device(AnyRange range) {
  accesses_.keep_hosts_pointers(range);
  AnyRange span;
  for_each_run(range, [&](AnyRange run, WordState host, WordState device) {
    if (!host.is_stale() || !is_newer(device)) return;
    for_each_difference(run, device_side(run).begin, WordStates::kWord,
                        [&](AnyRange part) { widen(span, part); });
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
    states_.keep_values(copy, values_at(copy.begin));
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
      std::memcpy(&value, device_side(part).begin.pointer(), std::min(part.size, sizeof value));
      return device.on_device() || (host.store_matters() && looks_like_address(HostAddress(value)));
    };
    if (host.load_matters()) return states_.set(device_side(run), on_device(Value::equal));
    make_equal(run);
    for_each_difference(run, device_side(run).begin, sizeof(void*), [&](AnyRange part) {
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
  if (!host.load_matters()) states_.set(run, on_host(Value::equal));
  // Only the host can have changed its side in between, maybe to wipe it before it fetches the device's values.
  for_each_difference(run, device_side(run).begin, WordStates::kWord, [&](AnyRange part) {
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
    if (device != kLeftInBlock || !states_.has_kept_values(copy, values_at(copy.begin)))
      return is_unsure(run);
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
                      values_at(part.begin), 0);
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

void WordTransfers::find_unseen_stores(bool on_device, std::optional<Cause> cause) {
  states_.for_each_run(pair_.range(on_device), [&](AnyRange run, WordState state) {
    const AnyAddress other = pair_.other_side(run, on_device).begin;
    if (state.value() == Value::equal) {
      for_each_difference(run, other, WordStates::kWord, [&](AnyRange part) {
        const AnyRange twin = pair_.other_side(part, on_device);
        if (states_.at(twin.begin).value() != Value::equal) return;
        if (cause) return accesses_.store(part, state, *cause);
        states_.set(part, state.with(Value::unsure));
        states_.set(twin, WordState(Value::unsure, !on_device));
      });
    } else if (cause && on_device && state.load_matters()) {
      for (AnyRange rest = run; !rest.empty();) {
        const AnyRange word = first_piece(rest, WordStates::kWord);
        rest = after(word, rest);
        if (!accesses_.is_unchanged(word, state)) accesses_.store(word, state, *cause);
      }
    }
  });
}

}  // namespace mapsan
