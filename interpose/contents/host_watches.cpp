#include "interpose/contents/host_watches.h"

#include <algorithm>

#include "plugins/reading.h"

namespace mapsan {
namespace {

bool is_of(const HostWatches::Stale& stale, const Mapping& mapping) {
  return stale.serial == mapping.serial && stale.mapped.storage == mapping.storage();
}

std::byte value_at(HostAddress address) {
  std::byte value{};
  read_own_memory(address.value(), {&value, 1});
  return value;
}

}  // namespace

void HostWatches::choose(Sides& sides, Program& program, const Mapping& mapping, int device,
                         const std::vector<HostRange>& returning) {
  constexpr std::size_t kRemembered = 32;
  const Contents& contents = *mapping.contents;
  const bool fine = contents.granule() == Contents::kFine;
  const Sides::Selection selection{Contents::kDeviceLast,
                                   fine ? Contents::Flags{0} : Contents::kHostChanged,
                                   contents.granule()};
  std::vector<HostAddress> bytes;
  const HostRange hull = sides.differing(mapping, mapping.storage(), selection, returning);
  std::erase_if(stale_, [&](const Stale& old) { return is_of(old, mapping); });
  if (hull.empty()) return;
  drop(hull);
  bytes.push_back(hull.begin);
  if (hull.size > sizeof(double)) bytes.push_back(hull.end() - 1);
  for (const HostRange& part : without(mapping.storage(), returning)) {
    if (bytes.size() != 2) break;
    sides.differences(mapping, part.intersection({hull.begin + (hull.size / 2), hull.size / 4}),
                      selection, [&](HostRange run) {
                        bytes.push_back(run.begin);
                        return false;
                      });
  }
  stale_.push_front({{mapping, device},
                     mapping.serial,
                     {contents.writer},
                     bytes,
                     program.frame_holding(hull.begin)});
  for (const HostAddress byte : bytes) stale_.front().values[byte] = value_at(byte);
  if (stale_.size() > kRemembered) stale_.pop_back();
}

HostWatches::Stale* HostWatches::of(const Mapping& mapping) {
  const auto found =
      std::ranges::find_if(stale_, [&](const Stale& each) { return is_of(each, mapping); });
  return found == stale_.end() ? nullptr : &*found;
}

std::vector<HostAddress> HostWatches::lacking(HostRange range, const Site* kernel) const {
  std::vector<HostAddress> found;
  for (const Stale& each : stale_) {
    // A kernel in a loop may well work on a copy of its input each time.
    if (!each.withheld.unmapped || each.withheld.writer == kernel) continue;
    if (each.frame &&
        value_at(each.frame->slot()) != static_cast<std::byte>(each.frame->return_address))
      continue;
    const bool untouched = std::ranges::all_of(
        each.values, [](const auto& pair) { return value_at(pair.first) == pair.second; });
    for (const HostAddress byte : each.bytes) {
      if (untouched && range.contains(byte)) found.push_back(byte);
    }
  }
  return found;
}

bool HostWatches::drop(HostRange range, bool keep_dropped_changes) {
  std::size_t dropped = 0;
  for (Stale& each : stale_) {
    if (keep_dropped_changes && each.withheld.unmapped) continue;
    dropped += std::erase_if(each.bytes, [&](HostAddress byte) { return range.contains(byte); });
  }
  std::erase_if(stale_, [](const Stale& each) { return each.bytes.empty(); });
  return dropped > 0;
}

std::optional<HostWatches::Stale> HostWatches::take(HostAddress byte) {
  const auto found = std::ranges::find_if(
      stale_, [&](const Stale& each) { return std::ranges::count(each.bytes, byte) > 0; });
  if (found == stale_.end()) return {};
  Stale taken = *found;
  drop({byte, 1});
  return taken;
}

void HostWatches::complete(std::vector<Watch>& watches) const {
  constexpr std::size_t kOverRead = 64;
  constexpr std::size_t kRanks = 3;
  for (std::size_t rank = 0; rank < kRanks; ++rank) {
    // What stays on the device is often scratch space; what was asked for, or is gone, comes first.
    for (const bool urgent : {true, false}) {
      for (const Stale& each : stale_) {
        if (watches.size() == Traps::kWatches) return;
        if (rank >= each.bytes.size() || urgent != (each.withheld.skip || each.withheld.unmapped))
          continue;
        const HostAddress byte = each.bytes[rank];
        watches.push_back({.address = byte.value(),
                           .in_libraries = each.mapped.storage.contains(
                               HostRange{byte - kOverRead, 2 * kOverRead}),
                           .return_slot = each.frame ? each.frame->slot().value() : 0,
                           .return_address = each.frame ? each.frame->return_address : 0});
      }
    }
  }
}

}  // namespace mapsan
