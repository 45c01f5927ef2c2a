#include "shadow/stale_host_data.h"

#include <array>

namespace mapsan {
namespace {

bool has_returned(const Frame& frame, MemoryReader& reader) {
  std::uintptr_t in_slot = 0;
  return !reader.read_host(frame.slot, std::as_writable_bytes(std::span(&in_slot, 1))) ||
         in_slot != frame.in_slot;
}

}  // namespace

MissingCopy missing_copy_of(const Mapping& mapping) {
  const Site* seen = mapping.contents->writer;
  return {seen ? seen : mapping.last_user, seen != nullptr, mapping.contents->skipped_from};
}

StaleHostData::Array* StaleHostData::of(const Mapping& mapping) {
  const auto found = arrays_.find(mapping.storage().begin);
  const bool same = found != arrays_.end() && found->second.serial == mapping.serial &&
                    found->second.mapped.device == mapping.device_number;
  return same ? &found->second : nullptr;
}

std::vector<StaleHostData::Array*> StaleHostData::overlapping(HostRange range) {
  std::vector<Array*> found;
  auto next = arrays_.upper_bound(range.begin);
  if (next != arrays_.begin()) --next;
  for (; next != arrays_.end() && next->first < range.end(); ++next) {
    if (next->second.mapped.storage.overlaps(range)) found.push_back(&next->second);
  }
  return found;
}

std::optional<HostAddress> first_still_stale(const StaleHostData::Array& array, HostRange range,
                                             MemoryReader& reader) {
  const std::optional<HostAddress> byte = array.marks.first_in(range);
  if (!byte || !array.contents || (array.frame && has_returned(*array.frame, reader))) return {};
  const HostRange granule = array.contents->widen({*byte, 1});
  std::array<std::byte, Contents::kGranule> buffer;
  const std::span bytes = std::span(buffer).first(granule.size);
  const bool untouched =
      reader.read_host(granule.begin, bytes) && array.contents->host_had(granule.begin, bytes);
  return untouched ? byte : std::nullopt;
}

}  // namespace mapsan
