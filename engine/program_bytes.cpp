#include "engine/program_bytes.h"

#include <dlfcn.h>

#include <algorithm>

#include "engine/state.h"
#include "observe/contents/comparer.h"
#include "process/heap.h"
#include "process/modules.h"
#include "process/own_memory.h"

namespace mapsan {
namespace {

// `is_there` if the range is sure to be readable, which saves a system call.
bool read_here(AnyRange range, std::span<std::byte> into, bool is_there) {
  // Either would take a plain copy for an access of the program's.
  static const bool kHasSanitizer =
      look_up(RTLD_DEFAULT, "__tsan_acquire") || look_up(RTLD_DEFAULT, "__msan_init");
  if (is_there && !kHasSanitizer) return pages::move_bytes(AnyAddress(into.data()), range), true;
  if (!pages::are_in_use() || !pages::any_is_closed(range))
    return read_own_memory(range.begin.value(), into);
  bool is_read = true;
  pages::for_each_page(range, [&](AnyRange part) {
    is_read &= read_own_memory(AnyAddress(pages::place_of(part)).value(),
                               into.subspan(part.begin - range.begin, part.size));
  });
  return is_read;
}

}  // namespace

// Memory from malloc that nothing has touched holds zeros. Reading it would make the program's first
// write to each page a second, slower fault.
bool ProgramBytes::is_untouched(HostRange range) {
  constexpr std::size_t kWorthAsking = std::size_t{64} << 10;
  return range.size >= kWorthAsking && !pages::are_in_use() && page_map_.is_untouched(range);
}

bool ProgramBytes::read_host(HostAddress address, std::span<std::byte> into) {
  const HostRange range{address, into.size()};
  const std::optional<heap::Block> block = heap::block_holding(address);
  const bool is_allocated = block && !block->pages && block->range.contains(range);
  if (!is_allocated || !is_untouched(range)) return read_here(any_side(range), into, is_allocated);
  std::ranges::fill(into, std::byte());
  return true;
}

bool ProgramBytes::read_device(const Mapping& mapping, HostAddress address,
                               std::span<std::byte> into) {
  const DeviceAddress wanted = mapping.on_device(address);
  if (state_.devices.is_in_process(mapping.device_number)) {
    const HostRange range{HostAddress(wanted.value()), into.size()};
    const bool is_runtimes = mapping.origin == Origin::clause;
    if (!is_runtimes || !is_untouched(range)) {
      return read_here(any_side(range), into,
                       is_runtimes && mapping.device && mapping.certain() && mapping.users > 0 &&
                           !mapping.removed);
    }
    std::ranges::fill(into, std::byte());
    return true;
  }
  // A short piece may lie inside a longer one that begins before it.
  for (auto each = pieces_.upper_bound({mapping.device_number, wanted}); each != pieces_.begin();) {
    const auto& [place, piece] = *--each;
    const auto& [device, begin] = place;
    if (device != mapping.device_number || wanted - begin >= Comparer::kPiece) break;
    if (piece.stamp != mapping.stamp ||
        !DeviceRange{begin, piece.bytes.size()}.contains(DeviceRange{wanted, into.size()}))
      continue;
    std::ranges::copy(std::span(piece.bytes).subspan(wanted - begin, into.size()), into.begin());
    return true;
  }
  return false;
}

void ProgramBytes::want(const Mapping& mapping, HostRange range) {
  const int device = mapping.device_number;
  if (state_.devices.is_in_process(device) || !mapping.device || !mapping.certain() ||
      (mapping.lifetime && mapping.lifetime->device_freed))
    return;
  for (const HostRange part : Comparer::pieces(mapping, range)) {
    const DeviceAddress address = mapping.on_device(part.begin);
    Piece& piece = pieces_[{device, address}];
    if (piece.bytes.size() >= part.size && piece.stamp == mapping.stamp) continue;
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
