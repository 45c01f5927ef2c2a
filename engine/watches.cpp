#include "engine/watches.h"

#include <algorithm>

#include "shadow/caps.h"

namespace mapsan {
namespace {

// The first byte and, of a longer pointee, two more, in case the kernel starts further in.
std::vector<HostAddress> samples_of(HostRange pointee) {
  if (pointee.size < 64) return {pointee.begin};
  return {pointee.begin, pointee.begin + (pointee.size / 2), pointee.end() - 1};
}

// Of the marked bytes that closing the array's own pages does not cover: the first, the last, and one
// in the middle.
std::optional<HostAddress> sample_of(const StaleHostData::Array& array, std::size_t rank) {
  const std::vector<HostRange> parts = without(array.mapped.storage, {array.own_pages});
  std::optional<HostAddress> first;
  std::optional<HostAddress> last;
  for (const HostRange part : parts) {
    if (!first) first = array.marks->first_in(part);
    if (const auto found = array.marks->last_in(part)) last = found;
  }
  if (rank == 0 || !first || !last) return first;
  const std::size_t span = *last - *first;
  if (span < sizeof(double)) return {};
  if (rank == 1) return last;
  return array.own_pages.empty() ? array.marks->first_in({*first + (span / 2), span / 4})
                                 : std::nullopt;
}

Watch watch_on(const StaleHostData::Array& array, HostAddress byte) {
  constexpr std::size_t kOverRead = 64;
  return {.address = byte.value(),
          .in_libraries = array.mapped.storage.contains(HostRange{byte - kOverRead, 2 * kOverRead}),
          .return_slot = array.frame ? array.frame->slot().value() : 0,
          .return_address = array.frame ? array.frame->return_address : 0,
          .word = array.marks->word_of(byte),
          .state = array.marks->state_at(byte)};
}

}  // namespace

std::vector<Watch> choose_watches(std::span<const Watch> stale_globals,
                                  std::span<const SuspectPointer> suspects,
                                  const StaleHostData& stale_host) {
  std::vector<Watch> watches(stale_globals.begin(), stale_globals.end());
  for (std::size_t rank = 0; rank < caps::kWatchedBytesOfArray; ++rank) {
    for (const SuspectPointer& each : suspects) {
      const std::vector<HostAddress> bytes = samples_of(each.pointee);
      if (rank < bytes.size())
        watches.push_back({.address = bytes[rank].value(), .by_kernel = true, .reads_only = false});
    }
  }
  std::vector<const StaleHostData::Array*> arrays;
  for (const auto& [begin, array] : stale_host.all()) {
    // A watchpoint cannot tell a harmless copy of unset bytes from a use of them.
    if (!array.copied_unset && !array.is_exchanged &&
        !array.own_pages.contains(array.mapped.storage))
      arrays.push_back(&array);
  }
  // What stays on the device is often scratch space, so what was asked for or is gone comes first.
  std::ranges::sort(arrays, std::greater(), [](const StaleHostData::Array* array) {
    return std::pair(array->missing.skip || array->missing.unmapped, array->serial);
  });
  for (std::size_t rank = 0; rank < caps::kWatchedBytesOfArray; ++rank) {
    for (const StaleHostData::Array* array : arrays) {
      if (watches.size() >= caps::kWatchpoints) break;
      if (const std::optional<HostAddress> byte = sample_of(*array, rank))
        watches.push_back(watch_on(*array, *byte));
    }
  }
  watches.resize(std::min(watches.size(), caps::kWatchpoints));
  return watches;
}

}  // namespace mapsan
