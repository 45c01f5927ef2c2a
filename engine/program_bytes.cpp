#include "engine/program_bytes.h"

#include <algorithm>

#include "engine/state.h"
#include "observe/contents/comparer.h"
#include "process/heap.h"
#include "process/own_memory.h"
#include "shadow/caps.h"

namespace mapsan {

// Memory from malloc that nothing has touched holds zeros. Reading it would make the program's first
// write to each page a second, slower fault.
bool ProgramBytes::is_untouched(HostRange range) {
  constexpr std::size_t kWorthAsking = std::size_t{64} << 10;
  return range.size >= kWorthAsking && page_map_.is_untouched(range);
}

// Opening pages and closing them again interrupts all threads, so that comes last. Some systems do not let
// a process read its closed pages.
bool ProgramBytes::read_closed(HostAddress address, std::span<std::byte> into) {
  HostTraps* traps = state_.trapping.host();
  if (!traps) return false;
  if (memory_.read(address.value(), into)) return true;
  traps->suspend({address, into.size()});
  return read_own_memory(address.value(), into);
}

bool ProgramBytes::read_host(HostAddress address, std::span<std::byte> into) {
  const auto is_allocated = [&] {
    const std::optional<heap::Block> block = heap::block_holding(address);
    return block && !block->pages;
  };
  if (!is_untouched({address, into.size()}) || !is_allocated())
    return read_own_memory(address.value(), into) || read_closed(address, into);
  std::ranges::fill(into, std::byte());
  return true;
}

bool ProgramBytes::read_device(const Mapping& mapping, HostAddress address,
                               std::span<std::byte> into) {
  const DeviceAddress wanted = mapping.on_device(address);
  if (state_.devices.is_in_process(mapping.device_number)) {
    if (mapping.origin != Origin::clause || state_.trapping.is_on() ||
        !is_untouched({HostAddress(wanted.value()), into.size()}))
      return state_.devices.cpu()->read(wanted, into);
    std::ranges::fill(into, std::byte());
    return true;
  }
  const auto after = pieces_.upper_bound({mapping.device_number, wanted});
  if (after == pieces_.begin()) return false;
  const auto& [place, piece] = *std::prev(after);
  const auto& [device, begin] = place;
  if (device != mapping.device_number || piece.stamp != mapping.stamp ||
      !DeviceRange{begin, piece.bytes.size()}.contains(DeviceRange{wanted, into.size()}))
    return false;
  std::ranges::copy(std::span(piece.bytes).subspan(wanted - begin, into.size()), into.begin());
  return true;
}

std::size_t ProgramBytes::most_read(int device) {
  if (state_.options.exhaustive || !state_.devices.driver_of(device)) return SIZE_MAX;
  return state_.options.level == Level::access ? caps::kGpuBytesReadAtLevelAccess
                                               : caps::kGpuBytesReadAtLevelData;
}

void ProgramBytes::want(const Mapping& mapping, HostRange range, bool whole) {
  const int device = mapping.device_number;
  if (state_.devices.is_in_process(device) || !mapping.device || !mapping.certain() ||
      (mapping.lifetime && mapping.lifetime->device_freed))
    return;
  for (const HostRange part :
       Comparer::samples(mapping, range, whole ? SIZE_MAX : most_read(device))) {
    const DeviceAddress address = mapping.on_device(part.begin);
    Piece& piece = pieces_[{device, address}];
    if (!piece.bytes.empty() && piece.stamp == mapping.stamp) continue;
    piece = {mapping.stamp, std::vector<std::byte>(part.size)};
    wishes_.push_back({device, state_.devices.driver_of(device), address, &piece});
  }
}

void ProgramBytes::fetch() {
  for (const auto& [device, driver, address, piece] : std::exchange(wishes_, {})) {
    const bool read = driver ? driver->read(address, piece->bytes)
                             : state_.runtime.read(device, address, piece->bytes);
    if (!read) piece->bytes.clear();
  }
}

}  // namespace mapsan
