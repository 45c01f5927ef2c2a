#include "shadow/copy_pairs.h"

#include <mutex>
#include <span>

namespace mapsan {

CopyPairs::Found CopyPairs::find(AnyAddress address, bool on_device, std::size_t skipped) const {
  const std::scoped_lock held(lock_);
  Found found{AnyRange::between(AnyAddress(), AnyAddress(UINTPTR_MAX))};
  for (const Index& index : on_device ? std::span(indexes_).first(1)
                                      : std::span(indexes_).subspan(1, indexes_used_ - 1)) {
    const auto after = index.upper_bound(address);
    CopyPair* before = after == index.begin() ? nullptr : std::prev(after)->second;
    const AnyRange nearest = before ? before->range(on_device) : AnyRange();
    if (!nearest.contains(address)) {
      found.range = found.range.intersection(AnyRange::between(
          nearest.end(), after == index.end() ? found.range.end() : after->first));
      continue;
    }
    found.range = found.range.intersection(nearest);
    if (found.pair) {
      found.has_more = true;
    } else if (skipped-- == 0) {
      found.pair = before;
    }
  }
  return found;
}

CopyPairs::Nodes CopyPairs::take_out(const CopyPair& pair) {
  const std::scoped_lock held(lock_);
  generation_ += 2;
  return {index_of(pair, false).extract(pair.places[0]),
          index_of(pair, true).extract(pair.places[1])};
}

void CopyPairs::put_in(CopyPair& pair, Nodes nodes) {
  const std::scoped_lock held(lock_);
  indexes_used_ = std::max(indexes_used_, static_cast<std::size_t>(pair.device) + 2);
  for (const bool on_device : {false, true}) {
    nodes[on_device].key() = pair.places[on_device];
    index_of(pair, on_device).insert(std::move(nodes[on_device]));
  }
  generation_ += 2;
}

CopyPair& CopyPairs::add(AnyRange host, AnyAddress copy, int device, std::uintptr_t item) {
  if (unused_.empty()) unused_.push_back(&all_.emplace_back());
  CopyPair& pair = *unused_.back();
  unused_.pop_back();
  pair.places = {host.begin, copy};
  pair.size = host.size;
  pair.device = device;
  pair.item = item;
  pair.is_exchanged = pair.is_copied_back = pair.sees_host_stores = false;
  pair.has_stored[0] = pair.has_stored[1] = pair.may_be_wiped = false;
  pair.has_changed = pair.is_scalar = pair.got_bad_values = pair.has_unguarded_copy =
      pair.missed_comparison = false;
  pair.uses = nullptr;
  const auto node = [&] { return Index{{AnyAddress(), &pair}}.extract(AnyAddress()); };
  put_in(pair, {node(), node()});
  return pair;
}

void CopyPairs::remove(CopyPair& pair) {
  take_out(pair);
  unused_.push_back(&pair);
}

void CopyPairs::exchange(CopyPair& pair) {
  Nodes nodes = take_out(pair);
  std::swap(pair.places[0], pair.places[1]);
  pair.is_exchanged = !pair.is_exchanged;
  put_in(pair, std::move(nodes));
}

std::vector<CopyPair*> CopyPairs::overlapping(AnyRange range, bool on_device) const {
  std::vector<CopyPair*> pairs;
  for (AnyAddress at = range.begin; at < range.end();) {
    Found found = find(at, on_device);
    at = found.range.end();
    for (std::size_t skipped = 1; found.pair; ++skipped) {
      if (found.pair->places[on_device] >= found.range.begin || found.range.begin <= range.begin)
        pairs.push_back(found.pair);
      found = found.has_more ? find(found.range.begin, on_device, skipped) : Found();
    }
  }
  return pairs;
}

}  // namespace mapsan
